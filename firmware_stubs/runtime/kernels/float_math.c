#include "float_math.h"

/* ln 2 in two parts, of which the first has so few digits that its product with an exponent is exact. */
#define LN2_HEAD 0.693359375f
#define LN2_TAIL -2.12194440e-4f
#define LOG2_OF_E 1.44269504f
#define LEADING_ONE (1u << MPK_FLOAT_FRACTION_BITS) /* of a significand */
#define EXPONENT(bits) ((bits) >> MPK_FLOAT_FRACTION_BITS) /* of a positive float; 0 if it is subnormal */

MPK_NOINLINE float mpk_clampf(float x, float low, float high) {
    int32_t order = mpk_float_order(mpk_bits_of(x));
    if (mpk_is_nan(mpk_bits_of(x))) return x;
    if (order < mpk_float_order(mpk_bits_of(low))) return low;
    return order > mpk_float_order(mpk_bits_of(high)) ? high : x;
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

/* Cody and Waite's range reduction: 2^n * exp(r), with r within ln 2 / 2 of 0, where a Taylor series is enough. */
MPK_NOINLINE float mpk_expf(float x) {
    if (mpk_is_nan(mpk_bits_of(x))) return x;
    x = mpk_clampf(x, -105.0f, 90.0f); /* beyond these, the result is 0 or infinite anyway */
    int32_t n = (int32_t)(x * LOG2_OF_E + 160.5f) - 160; /* made positive for the cast, so that it rounds */
    float r = x + (float)n * -LN2_HEAD + (float)n * -LN2_TAIL;
    float series = 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720))))));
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
    return (float)n * LN2_HEAD + (series + (float)n * LN2_TAIL);
}

MPK_NOINLINE float mpk_tanhf(float x) {
    /* Near 0, the difference below would lose digits, and the Taylor series is short. */
    if (MPK_FLOAT_SIZE(mpk_bits_of(x)) < MPK_FLOAT_SIZE(mpk_bits_of(0.25f))) {
        float square = x * x;
        return x * (1 + square * (-1.0f / 3 + square * (2.0f / 15 + square * (-17.0f / 315))));
    }
    /* (1 - exp(-2|x|)) / (1 + exp(-2|x|)), with the sign of x. */
    float power = mpk_expf(mpk_float_of(mpk_bits_of(x) | MPK_FLOAT_SIGN) * 2);
    return mpk_float_of(mpk_bits_of((1 - power) / (1 + power)) | (mpk_bits_of(x) & MPK_FLOAT_SIGN));
}

MPK_NOINLINE float mpk_logisticf(float x) {
    return 1 / (1 + mpk_expf(-x));
}
