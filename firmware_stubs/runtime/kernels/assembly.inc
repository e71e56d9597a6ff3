/* What all assembly files start with. Each is compiled for every core, and is empty on all but its own. */
#include "../config.h"

/* Without this note, even an empty file makes a Linux program's stack executable. */
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif

/* As MPK_WITH_DSP, which config.h decides too early for an export that names its core to the assembler. */
#if defined(MPK_ON_ARMV7EM) || defined(MPK_ON_ARMV81M)
#define MPK_ASSEMBLY_WITH_DSP 1
#endif

#if defined(MPK_ON_ARMV6M) || defined(MPK_ASSEMBLY_WITH_DSP)
    .syntax unified
    .thumb
#endif

/* Any other core's assembler may not know these directives. Xtensa's functions begin in mac16/mac16.inc. */
#ifndef MPK_ON_ANY

/* Each function has a section of its own, so that the linker can drop it. */
.macro begin_function name
    .section .text.\name, "ax", %progbits
    .global \name
    .hidden \name
    .type \name, %function
#ifdef MPK_ASSEMBLY_WITH_DSP
    .balign 4
#else
    .balign 2
#endif
#ifndef MPK_ON_RV32
    .thumb_func
#endif
\name:
.endm

.macro end_function name
    .size \name, . - \name
.endm

/* The next two are for code that loads several fields of a C struct with one instruction, and they emit none. Each
   folder's offsets.h gives the offsets of the fields that its assembly reads, and its offsets.c asserts that they are
   right. */

/* Stops the build unless these offsets are those of consecutive words. */
.macro consecutive_fields first, rest:vararg
    .set .Lexpected, \first
    .irp offset, \rest
    .set .Lexpected, .Lexpected + 4
    .if \offset - .Lexpected
    .error "The fields of a struct are not in the order in which this code loads them."
    .endif
    .endr
.endm

/* The same, where the first must be the struct's first word. */
.macro fields_from_start offsets:vararg
    consecutive_fields -4, \offsets
.endm
#endif

#ifdef MPK_ON_ARMV6M
/* This core can push and pop only the low registers, so the high ones go by way of those. */
.macro save_registers
    push {r4-r7, lr}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    push {r4-r7}
.endm

.macro restore_and_return
    pop {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    pop {r4-r7, pc}
.endm
#endif

#ifdef MPK_ON_RV32
/* Stores or loads these registers, in the frame from `at` on. */
.macro each_register operation, at, registers:vararg
    .set .Lat, \at
    .irp register, \registers
    \operation \register, .Lat(sp)
    .set .Lat, .Lat + 4
    .endr
.endm
#endif
