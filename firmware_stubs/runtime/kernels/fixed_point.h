/* The fixed-point arithmetic that defines integer results. Qm.n has m integer and n fraction bits.
   Every function is defined for all arguments; sums wrap. */
#ifndef MPK_FIXED_POINT_H
#define MPK_FIXED_POINT_H

#include "../kernel.h"

MPK_INLINE int32_t mpk_add(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

MPK_INLINE int32_t mpk_subtract(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a - (uint32_t)b);
}

/* The product's high half, with ties going up. Integer bits add up. */
int32_t mpk_multiply(int32_t a, int32_t b);

/* The same for a second factor below 2^30 in size, and for one from 2^30 up. Doubling that factor leaves the result in
   the product's high word. A large one wraps around to 2^32 less, which adding the first factor makes up for. */
#ifdef MPK_WITHOUT_WIDE_MULTIPLY
#define mpk_multiply_by_small mpk_multiply
#define mpk_multiply_by_large mpk_multiply
#else
MPK_INLINE int32_t mpk_multiply_by_small(int32_t a, int32_t b) {
    int32_t doubled = mpk_add(b, b);
#ifdef MPK_WITH_DSP
    __asm__("smmulr %0, %1, %2" : "=r"(a) : "r"(a), "r"(doubled));
    return a;
#else
    int64_t product = (int64_t)a * doubled;
    return mpk_add((int32_t)(product >> 32), (int32_t)((uint32_t)product >> 31));
#endif
}

MPK_INLINE int32_t mpk_multiply_by_large(int32_t a, int32_t b) {
    return mpk_add(a, mpk_multiply_by_small(a, b));
}
#endif

/* Ties go away from zero. Past 31 bits, the result is 0. */
int32_t mpk_shift_right(int32_t value, uint32_t bits);

/* Saturates. `bits` is taken modulo 32. */
int32_t mpk_shift_left(int32_t value, uint32_t bits);

/* These saturate. With the DSP extension, a clamp to a type's range is one instruction. */
MPK_INLINE int32_t mpk_to_int8(int32_t value) {
#ifdef MPK_WITH_DSP
    return mpk_clamp(value, INT8_MIN, INT8_MAX);
#else
    if (__builtin_expect((int8_t)value == value, 1)) return value;
    return value < 0 ? INT8_MIN : INT8_MAX;
#endif
}

MPK_INLINE int32_t mpk_to_int16(int32_t value) {
#ifdef MPK_WITH_DSP
    return mpk_clamp(value, INT16_MIN, INT16_MAX);
#else
    if (__builtin_expect((int16_t)value == value, 1)) return value;
    return value < 0 ? INT16_MIN : INT16_MAX;
#endif
}

/* value * multiplier * 2^(shift - 31), rounded twice. */
int32_t mpk_rescale(int32_t value, int32_t multiplier, int32_t shift);

/* exp(x) in Q0.31, for x <= 0 with 1 to 29 integer bits. */
int32_t mpk_exp_negative(int32_t x, uint32_t integer_bits);

/* 2 / (1 + x) in Q2.29, for x from 0 to 1 in Q0.31. */
int32_t mpk_two_over_one_plus(int32_t x);

#endif
