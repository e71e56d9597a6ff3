/* The twin of the assembly, for other cores. */
#include "int16_tiles.h"

#if !defined(MPK_WITH_DSP) && !defined(MPK_ON_ARMV6M)
MPK_INLINE void add_products(uint32_t sums[MPK_INT16_LANES], int32_t input, const int8_t *weights) {
    sums[0] += (uint32_t)(input * weights[0]);
    sums[1] += (uint32_t)(input * weights[1]);
}

/* For one input of each pixel. */
MPK_INLINE void add_input(mpk_int16_sums sums, const mpk_half *inputs, const int8_t *weights, uint32_t pixels) {
    add_products(sums[0], inputs[0], weights);
    if (pixels > 1) add_products(sums[1], inputs[2], weights);
    if (pixels > 2) add_products(sums[2], inputs[4], weights);
}

MPK_INLINE void sum_tile(const mpk_word *weights, const mpk_word *tile, uint32_t pairs, mpk_int16_sums sums,
                         uint32_t pixels) {
    MPK_ASSERT(pairs > 0);
    mpk_int16_sums held; /* in registers */
    for (uint32_t pixel = 0; pixel < pixels; pixel++) held[pixel][0] = held[pixel][1] = 0;
    const mpk_word *end = weights + pairs;
    MPK_NO_UNROLL
    do {
        add_input(held, (const mpk_half *)tile, (const int8_t *)weights, pixels);
        add_input(held, (const mpk_half *)tile + 1, (const int8_t *)weights + MPK_INT16_LANES, pixels);
        tile += pixels;
    } while (++weights != end);
    for (uint32_t pixel = 0; pixel < pixels; pixel++) {
        sums[pixel][0] = held[pixel][0];
        sums[pixel][1] = held[pixel][1];
    }
}

void mpk_sum_int16_tile_of_1(const mpk_word *weights, const mpk_word *tile, uint32_t pairs, mpk_int16_sums sums) {
    sum_tile(weights, tile, pairs, sums, 1);
}

void mpk_sum_int16_tile_of_2(const mpk_word *weights, const mpk_word *tile, uint32_t pairs, mpk_int16_sums sums) {
    sum_tile(weights, tile, pairs, sums, 2);
}

void mpk_sum_int16_tile_of_3(const mpk_word *weights, const mpk_word *tile, uint32_t pairs, mpk_int16_sums sums) {
    sum_tile(weights, tile, pairs, sums, 3);
}
#endif
