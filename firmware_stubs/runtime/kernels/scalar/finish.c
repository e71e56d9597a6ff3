/* From sums to outputs, with the reference's two roundings.

   The exact way needs a 64-bit product, which is slow on these cores. So every sum first takes a quick way that knows
   when it may be wrong, and only those few take the exact one. */
#include "tile.h"

#ifdef MPK_HAS_SCALAR_LAYOUTS

void mpk_finish_doubts(const mpk_tile *tile, const uint32_t *multipliers, const int8_t *shifts, uint32_t doubts) {
    const mpk_filter_params *params = tile->params;
    MPK_NO_UNROLL
    for (uint32_t index = 0; doubts; index++, doubts >>= 1) {
        while (doubts % (1u << MPK_TILE_PIXELS) == 0) { /* skip a lane's worth of sums at a time */
            index += MPK_TILE_PIXELS;
            doubts >>= MPK_TILE_PIXELS;
        }
        uint32_t lane = index / MPK_TILE_PIXELS;
        uint32_t pixel = index % MPK_TILE_PIXELS;
        if (doubts % 2 == 0 || pixel >= tile->pixels) continue;
        int32_t steps = mpk_rescale((int32_t)tile->sums[index], (int32_t)(multipliers[lane] & INT32_MAX), shifts[lane]);
        int32_t value = mpk_clamp(mpk_add(steps, params->output_zero), params->low, params->high);
        tile->outputs[pixel][tile->channel + lane] = (int8_t)value;
    }
}

#ifdef MPK_ON_ANY
enum { FRACTION_BITS = 22 };

/* Negates the value where `sign` is -1, and leaves it where that is 0, with no branch. */
MPK_INLINE uint32_t with_sign(uint32_t value, uint32_t sign) {
    return (value ^ sign) - sign;
}

/* 1. Drop so many of the multiplier's low bits that its product with a sum has 22 fraction bits, and fits a word.
   2. Multiply the sum's size by that. The dropped bits are worth under 1, so it is short by less than the size.
   3. Add half a step to round, and a little more, since the first rounding moves the second's ties toward zero.
   4. The result is right unless adding the size, the most that can be missing, would change its whole part. */
uint32_t mpk_finish_quickly(const mpk_tile *tile, const uint32_t *multipliers, const int8_t *shifts) {
    const int32_t zero = tile->params->output_zero;
    const int32_t low = tile->params->low;
    const int32_t high = tile->params->high;
    const uint32_t pixels = tile->pixels;
    uint32_t doubts = 0;
    for (uint32_t lane = 0; lane < tile->lanes; lane++) {
        const mpk_word *sums = tile->sums + MPK_TILE_PIXELS * lane;
        uint32_t dropped = (uint32_t)(31 - FRACTION_BITS - shifts[lane]) % 32;
        uint32_t channel = tile->channel + lane;
        uint32_t factor = multipliers[lane] >> dropped;
        bool is_marked = multipliers[lane] > INT32_MAX;
        uint32_t limit = is_marked ? 0 : 1u << dropped; /* from this size on, the product may not fit */
        uint32_t rounding = (1u << (FRACTION_BITS - 1)) + ((1u << 30) >> dropped);
        MPK_NO_UNROLL
        for (uint32_t pixel = 0; pixel < pixels; pixel++) {
            uint32_t sign = -(sums[pixel] >> 31); /* 0, or -1 */
            uint32_t size = with_sign(sums[pixel], sign);
            uint32_t estimate = size * factor + rounding + sign;
            uint32_t steps = estimate >> FRACTION_BITS;
            if (size >= limit || (estimate + size) >> FRACTION_BITS != steps)
                doubts |= 1u << (MPK_TILE_PIXELS * lane + pixel);
            int32_t value = mpk_add(zero, (int32_t)with_sign(steps, sign));
            tile->outputs[pixel][channel] = (int8_t)mpk_clamp(value, low, high);
        }
    }
    return doubts;
}
#endif

#endif
