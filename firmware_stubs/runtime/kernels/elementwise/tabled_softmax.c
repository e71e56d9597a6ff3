/* Softmax from int8 to int8, with every power in a table. */
#include "../int8/softmax.h"
#include "elements.h"

enum { TABLE_BYTES = 256 * sizeof(uint32_t), OUTPUT_BITS = 8 };

MPK_SMALL bool mpk_check_tabled_softmax(const mpk_step *step) {
    return mpk_can_walk_as(step, 1, 0, MPK_TYPE_INT8, TABLE_BYTES);
}

/* mpk_shift_right for a value that is not negative, by 1 to 31 bits. */
MPK_INLINE uint32_t shifted_right(uint32_t value, uint32_t bits) {
    return ((value >> (bits - 1)) + 1) / 2;
}

static MPK_NOINLINE void softmax_pixel(int8_t *output, const int8_t *inputs, const int8_t *end,
                                       const mpk_word *powers) {
    int32_t most = INT8_MIN;
    MPK_NO_UNROLL
    for (const int8_t *input = inputs; input != end; input++) most = *input > most ? *input : most;

    uint32_t total = 0;
    MPK_NO_UNROLL
    for (const int8_t *input = inputs; input != end; input++)
        total += shifted_right(powers[most - *input], MPK_TOTAL_INTEGER_BITS);

    mpk_inverse inverse = mpk_inverse_of(total);
    uint32_t bits = inverse.exponent + MPK_TOTAL_INTEGER_BITS - OUTPUT_BITS;
    if (bits > 31) { /* the total is so large that no share reaches half a step */
        MPK_NO_UNROLL
        for (; inputs != end; inputs++) *output++ = INT8_MIN;
        return;
    }
    MPK_NO_UNROLL
    for (const int8_t *input = inputs; input != end; input++) {
        uint8_t difference = (uint8_t)(most - *input); /* a damaged image may have the output overwrite the inputs */
        int32_t share = mpk_multiply_by_large((int32_t)powers[difference], inverse.multiplier);
        *output++ = (int8_t)(mpk_min(shifted_right((uint32_t)share, bits), UINT8_MAX) + INT8_MIN);
    }
}

void mpk_run_tabled_softmax(const mpk_step *step) {
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_PIXEL_RUNS); mpk_next_run(step, &walk);) {
        const int8_t *inputs = walk.at[1];
        softmax_pixel(walk.at[0], inputs, inputs + walk.count, (const void *)step->blocks);
    }
}
