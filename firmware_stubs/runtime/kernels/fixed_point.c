/* These give the bits that gemmlowp's fixed-point functions give, on which TFLite's integer results rest. */
#include "fixed_point.h"

MPK_NOINLINE int32_t mpk_multiply(int32_t a, int32_t b) {
    /* Only (-1) * (-1) does not fit. */
    if (a == INT32_MIN && b == INT32_MIN) return INT32_MAX;
#ifdef MPK_WITHOUT_WIDE_MULTIPLY
    /* Long multiplication by halfwords, since these cores multiply 32 bits only. The product is
       whole * 2^32 + second * 2^16, and less than 2^16 more, which cannot change the rounding. */
    int32_t a_high = a >> 16;
    int32_t b_high = b >> 16;
    int32_t a_low = a & 0xFFFF;
    int32_t b_low = b & 0xFFFF;
    int32_t first = a_high * b_low + (int32_t)(((uint32_t)a_low * (uint32_t)b_low) >> 16);
    int32_t second = b_high * a_low + (first & 0xFFFF);
    uint32_t whole = (uint32_t)(a_high * b_high + (first >> 16));
    return (int32_t)(2 * whole + (uint32_t)(((second >> 14) + 1) >> 1));
#else
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
#endif
}

MPK_NOINLINE int32_t mpk_shift_right(int32_t value, uint32_t bits) {
    uint32_t half_bit = bits - 1; /* for no bits at all, this wraps around */
    if (half_bit > 30) return bits ? 0 : value;
    uint32_t magnitude = mpk_magnitude(value);
    uint32_t half = 1u << half_bit;
    int32_t rounded = (int32_t)((magnitude + half) >> bits);
    return value < 0 ? -rounded : rounded;
}

MPK_NOINLINE int32_t mpk_shift_left(int32_t value, uint32_t bits) {
    int32_t shifted = (int32_t)((uint32_t)value << (bits % 32));
    if (shifted >> (bits % 32) == value) return shifted;
    return value < 0 ? INT32_MIN : INT32_MAX;
}

MPK_NOINLINE int32_t mpk_rescale(int32_t value, int32_t multiplier, int32_t shift) {
    if (shift > 0) return mpk_multiply((int32_t)((uint32_t)value << (shift & 31)), multiplier);
    return mpk_shift_right(mpk_multiply(value, multiplier), -(uint32_t)shift);
}

/* Range reduction: x = last - quarters / 4, with `last` in [-1/4, 0). A Taylor series gives exp(last), and each bit of
   `quarters` multiplies that by a constant. */
int32_t mpk_exp_negative(int32_t x, uint32_t integer_bits) {
    const int32_t eighth = 1 << 28;
    const int32_t third = 715827883;
    const int32_t exp_of_minus_eighth = 1895147668;
    if (x == 0) return INT32_MAX;
    uint32_t quarter_bit = (29 - integer_bits) % 32;
    uint32_t last = (uint32_t)x | (UINT32_MAX << quarter_bit);
    uint32_t quarters = (last - (uint32_t)x) >> quarter_bit;

    /* With d = last + 1/8, exp(last) = exp(-1/8) * (1 + d + ((d^4 / 4 + d^3) / 3 + d^2) / 2). */
    int32_t offset = mpk_add((int32_t)(last << (integer_bits % 32)), eighth);
    int32_t square = mpk_multiply_by_small(offset, offset);
    int32_t fourth_power = mpk_multiply_by_small(square, square); /* it is not negative, so its ties go up */
    int32_t higher = mpk_add((fourth_power + 2) >> 2, mpk_multiply_by_small(square, offset));
    int32_t rest = mpk_add(mpk_multiply_by_small(higher, third), square);
    int32_t series = mpk_add(offset, mpk_shift_right(rest, 1));
    int32_t result = mpk_add(exp_of_minus_eighth, mpk_multiply_by_small(exp_of_minus_eighth, series));

    if (quarters & 1) result = mpk_multiply_by_large(result, 1672461947); /* exp(-1/4) */
    if (quarters & 2) result = mpk_multiply_by_large(result, 1302514674); /* exp(-1/2) */
    if (quarters & 4) result = mpk_multiply_by_small(result, 790015084);  /* exp(-1) */
    if (quarters & 8) result = mpk_multiply_by_small(result, 290630308);  /* exp(-2) */
    if (quarters & 16) result = mpk_multiply_by_small(result, 39332535);  /* exp(-4) */
    if (quarters & 32) result = mpk_multiply_by_small(result, 720401);    /* exp(-8) */
    if (quarters & 64) result = mpk_multiply_by_small(result, 242);       /* exp(-16) */
    return result;
}

/* Newton-Raphson division: three steps towards 1 / d, for d = (1 + x) / 2, from the line 48/17 - 32/17 * d. */
int32_t mpk_two_over_one_plus(int32_t x) {
    const int32_t one = 1 << 29; /* these three are in Q2.29 */
    const int32_t line_start = 1515870810;
    const int32_t line_slope = -1010580540;
    int32_t half_denominator = (int32_t)(((uint32_t)x + 0x80000000u) >> 1);
    int32_t estimate = mpk_add(line_start, mpk_multiply_by_small(half_denominator, line_slope));
    MPK_NO_UNROLL
    for (int round = 0; round < 3; round++) {
        int32_t error = mpk_subtract(one, mpk_multiply_by_large(estimate, half_denominator));
        estimate = mpk_add(estimate, mpk_shift_left(mpk_multiply_by_small(estimate, error), 2));
    }
    return estimate;
}
