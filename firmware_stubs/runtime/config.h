/* Which core this build is for, and which kernels it holds. */
#ifndef MPK_CONFIG_H
#define MPK_CONFIG_H

#ifndef __ASSEMBLER__
#include "image_format.h"
#endif

/* The compiler's flags decide. MCUPACK_PORTABLE asks for plain C, which runs images for every core. */
#if defined(MCUPACK_PORTABLE)
#define MPK_ON_ANY 1
#elif defined(__ARM_FEATURE_MVE)
#define MPK_ON_ARMV81M 1
#define MPK_CORE MPK_CORE_ARMV81M
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' && defined(__ARM_FEATURE_DSP)
#define MPK_ON_ARMV7EM 1
#define MPK_CORE MPK_CORE_ARMV7EM
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define MPK_ON_ARMV6M 1
#define MPK_CORE MPK_CORE_ARMV6M
#elif defined(__riscv) && __riscv_xlen == 32 && defined(__riscv_mul) && !defined(__riscv_32e)
#define MPK_ON_RV32 1
#define MPK_CORE MPK_CORE_RV32
#else
#define MPK_ON_ANY 1
#endif

/* What C outside the tuned folders may use in its inner loops. Assembly has kernels/assembly.inc instead. */
#if defined(MPK_ON_ARMV7EM) || defined(MPK_ON_ARMV81M)
#define MPK_WITH_DSP 1
#ifdef __ARM_FP
#define MPK_WITH_ARM_FPU 1
#endif
#endif

/* These cores give only the low 32 bits of a product. */
#if defined(MPK_ON_ARMV6M) || defined(__XTENSA__)
#define MPK_WITHOUT_WIDE_MULTIPLY 1
#endif

/* An Xtensa core with the options of the ESP32 and the ESP32-S3 takes plain C too, but for some inner loops. GCC names
   a core's options from version 13 on, and before that its SDK's header does. */
#if defined(__XTENSA_WINDOWED_ABI__) && !defined(MCUPACK_PORTABLE)
#ifdef __XCHAL_HAVE_MAC16
#if __XCHAL_HAVE_MAC16 && __XCHAL_HAVE_LOOPS && __XCHAL_HAVE_FP
#define MPK_ON_XTENSA_MAC16 1
#endif
#elif __has_include(<xtensa/config/core-isa.h>)
#include <xtensa/config/core-isa.h>
#if XCHAL_HAVE_MAC16 && XCHAL_HAVE_LOOPS && XCHAL_HAVE_FP
#define MPK_ON_XTENSA_MAC16 1
#endif
#endif
#endif

/* Only dispatch.c reads the rest. A *trimmed* build holds only some kernels: it defines these four words, with a bit
   for each layout as in Header.layouts. */
#ifndef MPK_LAYOUTS_0
#define MPK_LAYOUTS_0 0xFFFFFFFFu
#define MPK_LAYOUTS_1 0xFFFFFFFFu
#define MPK_LAYOUTS_2 0xFFFFFFFFu
#define MPK_LAYOUTS_3 0xFFFFFFFFu
#define MPK_TESTS_FRAMES 1
#endif

/* A trimmed build for a model that takes frames defines this too, so that its self-test covers their conversion. */
#ifndef MPK_TESTS_FRAMES
#define MPK_TESTS_FRAMES 0
#endif

/* A build for a model that has no use for optional fields defines this as 0, and then neither checks nor reads any. */
#ifndef MPK_READS_OPTIONAL_FIELDS
#define MPK_READS_OPTIONAL_FIELDS 1
#endif

#endif
