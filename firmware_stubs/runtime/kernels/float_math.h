/* The float functions that kernels need, without libm. Infinities and NaN behave as they do there. */
#ifndef MPK_FLOAT_MATH_H
#define MPK_FLOAT_MATH_H

#include "../kernel.h"

#define MPK_FLOAT_SIGN 0x80000000u
#define MPK_FLOAT_INFINITY 0x7F800000u
#define MPK_FLOAT_NAN 0x7FC00000u
#define MPK_FLOAT_FRACTION_BITS 23
#define MPK_FLOAT_EXPONENT_BIAS 127

/* For floats in the arena or a block, which other code reads as bytes or words. */
typedef float __attribute__((may_alias)) mpk_float;

typedef union {
    float value;
    uint32_t bits;
} mpk_float_or_bits;

MPK_INLINE uint32_t mpk_bits_of(float value) {
    return (mpk_float_or_bits){.value = value}.bits;
}

/* Of a float in memory, which so need not pass through the FPU. */
MPK_INLINE uint32_t mpk_bits_at(const float *value) {
    return *(const mpk_word *)(const void *)value;
}

MPK_INLINE float mpk_float_of(uint32_t bits) {
    return (mpk_float_or_bits){.bits = bits}.value;
}

/* The bits without their sign. These compare as the floats' absolute values do, with NaN above infinity. Kernels
   compare floats as integers, because a core without an FPU would call a function for it. */
#define MPK_FLOAT_SIZE(bits) ((bits) << 1)

MPK_INLINE bool mpk_is_nan(uint32_t bits) {
    return MPK_FLOAT_SIZE(bits) > MPK_FLOAT_SIZE(MPK_FLOAT_INFINITY);
}

/* An integer that compares as the float with these bits does, unless that is NaN. Both zeros give 0. */
MPK_INLINE int32_t mpk_float_order(uint32_t bits) {
    return (int32_t)(bits < MPK_FLOAT_SIGN ? bits : MPK_FLOAT_SIGN - bits);
}

/* NaN passes through. */
float mpk_clampf(float x, float low, float high);

/* Correctly rounded. */
float mpk_sqrtf(float x);

/* Each is within a millionth of its result, where that is not subnormal. */
float mpk_expf(float x);
float mpk_logf(float x);
float mpk_tanhf(float x);
float mpk_logisticf(float x);

#endif
