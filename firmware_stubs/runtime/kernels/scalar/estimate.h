/* From sums to outputs, with the reference's two roundings.

   The exact way needs a 64-bit product, which is slow on these cores. So every sum first takes a quick way that knows
   when it may be wrong, and only those few take the exact one. The quick way is this estimate, except on RV32:

   1. Drop so many of the multiplier's low bits that its product with a sum has 22 fraction bits, and fits a word.
   2. Multiply the sum's size by that. The dropped bits are worth under 1, so it is short by less than the size.
   3. Add half a step to round, and a little more, since the first rounding moves the second's ties toward zero.
   4. The result is right unless adding the size, the most that can be missing, would change its whole part. */
#ifndef MPK_SCALAR_ESTIMATE_H
#define MPK_SCALAR_ESTIMATE_H

#include "../int8/filter.h"

/* The exact way. A multiplier's top bit may be set: that *marks* a channel which no quick way can take. */
int8_t mpk_finish_exactly(const mpk_filter_params *params, uint32_t sum, uint32_t multiplier, int32_t shift);

enum { MPK_ESTIMATE_FRACTION_BITS = 22 };

typedef struct {
    uint32_t factor, rounding;
    uint32_t limit; /* from this size on, the product may not fit */
} mpk_estimator;

MPK_INLINE mpk_estimator mpk_make_estimator(uint32_t multiplier, int32_t shift) {
    uint32_t dropped = (uint32_t)(31 - MPK_ESTIMATE_FRACTION_BITS - shift) % 32;
    bool is_marked = multiplier > INT32_MAX;
    return (mpk_estimator){
        .factor = multiplier >> dropped,
        .rounding = (1u << (MPK_ESTIMATE_FRACTION_BITS - 1)) + ((1u << 30) >> dropped),
        .limit = is_marked ? 0 : 1u << dropped,
    };
}

/* Negates the value where `sign` is -1, and leaves it where that is 0, with no branch. */
MPK_INLINE uint32_t mpk_with_sign(uint32_t value, uint32_t sign) {
    return (value ^ sign) - sign;
}

/* Gives the output's steps from its zero point, or returns false where they are in doubt. */
MPK_INLINE bool mpk_estimate(mpk_estimator estimator, uint32_t sum, int32_t *steps) {
#if defined(__x86_64__) && defined(__OPTIMIZE_SIZE__)
    return false; /* a PC has the 64-bit product, and its code has to cross an emulated board's line */
#endif
    uint32_t sign = -(sum >> 31); /* 0, or -1 */
    uint32_t size = mpk_with_sign(sum, sign);
    if (size >= estimator.limit) return false;
    uint32_t estimate = size * estimator.factor + estimator.rounding + sign;
    uint32_t whole = estimate >> MPK_ESTIMATE_FRACTION_BITS;
    if ((estimate + size) >> MPK_ESTIMATE_FRACTION_BITS != whole) return false;
    *steps = (int32_t)mpk_with_sign(whole, sign);
    return true;
}

#endif
