#include "float_math.h"

#define LEADING_ONE (1u << MPK_FLOAT_FRACTION_BITS) /* of a significand */
#define EXPONENT(bits) ((bits) >> MPK_FLOAT_FRACTION_BITS) /* of a positive float; 0 if it is subnormal */

MPK_INLINE float clamped(float x, float low, float high) {
#ifdef MPK_WITH_ARM_FPU
    if (x < low) x = low;
    return x > high ? high : x;
#else
    int32_t order = mpk_float_order(mpk_bits_of(x));
    if (mpk_is_nan(mpk_bits_of(x))) return x;
    if (order < mpk_float_order(mpk_bits_of(low))) return low;
    return order > mpk_float_order(mpk_bits_of(high)) ? high : x;
#endif
}

MPK_NOINLINE float mpk_clampf(float x, float low, float high) {
    return clamped(x, low, high);
}

void mpk_clamp_floats(mpk_float *results, const mpk_float *values, uint32_t count, float low, float high) {
    MPK_ASSERT(count > 0);
    MPK_NO_UNROLL
    do {
        *results++ = clamped(*values++, low, high);
    } while (--count);
}

MPK_NOINLINE float mpk_sqrtf(float x) {
#if defined(__ARM_FP) && !defined(MPK_ON_ANY)
    __asm__("vsqrt.f32 %0, %0" : "+t"(x));
    return x;
#else
    uint32_t rest = mpk_bits_of(x);
    if (MPK_FLOAT_SIZE(rest) == 0 || rest == MPK_FLOAT_INFINITY) return x;
    if (rest > MPK_FLOAT_INFINITY) return mpk_float_of(MPK_FLOAT_NAN); /* it is negative, or NaN */

    /* Leave the significand in `rest`, with its leading one in place, even where x is subnormal. */
    uint32_t twice_exponent = MPK_FLOAT_EXPONENT_BIAS + (EXPONENT(rest) ? EXPONENT(rest) : 1); /* the root's, biased */
    if (EXPONENT(rest)) rest = (rest << 8 | 1u << 31) >> 8; /* the leading one takes the exponent's place */
    for (; EXPONENT(rest) == 0; rest <<= 1) twice_exponent--;
    rest <<= 1 + twice_exponent % 2;

    /* The digit-by-digit method, in base 2. It finds one more digit to round by: a root never lies halfway between two
       floats. The root's leading one then adds 1 to the exponent. */
    uint32_t root = 0;
    MPK_NO_UNROLL
    for (uint32_t digit = 2 * LEADING_ONE; digit; digit >>= 1, rest <<= 1) {
        if (rest >= 2 * root + digit) {
            rest -= 2 * root + digit;
            root += digit;
        }
    }
    return mpk_float_of(((twice_exponent / 2 - 1) << MPK_FLOAT_FRACTION_BITS) + (root + 1) / 2);
#endif
}

MPK_INLINE float power_of_two(int32_t exponent) {
    return mpk_float_of((uint32_t)(exponent + MPK_FLOAT_EXPONENT_BIAS) << MPK_FLOAT_FRACTION_BITS);
}

MPK_NOINLINE float mpk_expf(float x) {
    /* A moderate x has a normal result. */
    bool is_moderate = MPK_FLOAT_SIZE(mpk_bits_of(x)) < MPK_FLOAT_SIZE(mpk_bits_of(80.0f));
    if (__builtin_expect(!is_moderate, 0)) {
        if (mpk_is_nan(mpk_bits_of(x))) return x;
        x = mpk_clampf(x, -105.0f, 90.0f); /* beyond these, the result is 0 or infinite anyway */
    }
    int32_t n;
    float series = mpk_exp_in_parts(x, &n);
    if (is_moderate) return mpk_times_power_of_two(series, n);
    return series * power_of_two(n >> 1) * power_of_two(n - (n >> 1)); /* 2^n itself may not be a float */
}

/* For x = 2^n * m, with m within a factor of sqrt 2 of 1: n ln 2 + 2 artanh((m - 1) / (m + 1)), by its series. */
MPK_NOINLINE float mpk_logf(float x) {
    const uint32_t root_of_half = 0x3F3504F3;
    uint32_t bits = mpk_bits_of(x);
    if (MPK_FLOAT_SIZE(bits) == 0) return mpk_float_of(MPK_FLOAT_SIGN | MPK_FLOAT_INFINITY);
    if (bits >= MPK_FLOAT_INFINITY) return mpk_float_of(bits == MPK_FLOAT_INFINITY ? bits : MPK_FLOAT_NAN);
    int32_t n = 0;
    for (; bits < LEADING_ONE; bits <<= 1) n--; /* for a subnormal x */
    /* Counted from the bits of sqrt(1/2), the exponent is n and the fraction is m's. */
    n += (int32_t)(bits - root_of_half) >> MPK_FLOAT_FRACTION_BITS;
    float m = mpk_float_of(root_of_half + (bits - root_of_half) % LEADING_ONE);
    float s = (m - 1) / (m + 1);
    float square = s * s;
    float series = s * (2 + square * (2.0f / 3 + square * (2.0f / 5 + square * (2.0f / 7))));
    return (float)n * MPK_LN2_HEAD + (series + (float)n * MPK_LN2_TAIL);
}

MPK_NOINLINE float mpk_tanhf(float x) {
    if (MPK_FLOAT_SIZE(mpk_bits_of(x)) < MPK_FLOAT_SIZE(mpk_bits_of(MPK_SMALL_TANH))) return mpk_small_tanh(x);
    return mpk_tanh_from(mpk_expf(mpk_float_of(mpk_bits_of(x) | MPK_FLOAT_SIGN) * 2), x);
}

MPK_NOINLINE float mpk_logisticf(float x) {
    return 1 / (1 + mpk_expf(-x));
}
