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

/* ln 2 in two parts, of which the first has so few digits that its product with an exponent is exact. */
#define MPK_LN2_HEAD 0.693359375f
#define MPK_LN2_TAIL -2.12194440e-4f
#define MPK_LOG2_OF_E 1.44269504f

/* Cody and Waite's range reduction: exp(x) is 2^n * exp(r), with r within ln 2 / 2 of 0, where a Taylor series is
   enough. This gives exp(r) and n, for x from -105 to 90. */
MPK_INLINE float mpk_exp_in_parts(float x, int32_t *exponent) {
    int32_t n = (int32_t)(x * MPK_LOG2_OF_E + 160.5f) - 160; /* made positive for the cast, so that it rounds */
    float r = x + (float)n * -MPK_LN2_HEAD + (float)n * -MPK_LN2_TAIL;
    *exponent = n;
    return 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720))))));
}

/* value * 2^exponent, where both that and the value are normal floats. It only adds to the value's exponent. */
MPK_INLINE float mpk_times_power_of_two(float value, int32_t exponent) {
    return mpk_float_of(mpk_bits_of(value) + ((uint32_t)exponent << MPK_FLOAT_FRACTION_BITS));
}

/* Below this, tanh takes a short Taylor series, since the difference in its usual formula would lose digits. */
#define MPK_SMALL_TANH 0.25f

MPK_INLINE float mpk_small_tanh(float x) {
    float square = x * x;
    return x * (1 + square * (-1.0f / 3 + square * (2.0f / 15 + square * (-17.0f / 315))));
}

/* tanh(x) from exp(-2|x|): (1 - that) / (1 + that), with the sign of x. */
MPK_INLINE float mpk_tanh_from(float power, float x) {
    return mpk_float_of(mpk_bits_of((1 - power) / (1 + power)) | (mpk_bits_of(x) & MPK_FLOAT_SIGN));
}

/* NaN passes through. */
float mpk_clampf(float x, float low, float high);

/* The same for at least one value. The two arrays may be the same. */
void mpk_clamp_floats(mpk_float *results, const mpk_float *values, uint32_t count, float low, float high);

/* Whether a clamp between these could change any value. */
MPK_INLINE bool mpk_are_bounds(uint32_t low_bits, uint32_t high_bits) {
    return low_bits != (MPK_FLOAT_SIGN | MPK_FLOAT_INFINITY) || high_bits != MPK_FLOAT_INFINITY;
}

/* Correctly rounded. */
float mpk_sqrtf(float x);

/* Each is within a millionth of its result, where that is not subnormal. */
float mpk_expf(float x);
float mpk_logf(float x);
float mpk_tanhf(float x);
float mpk_logisticf(float x);

#endif
