/* The logistic function and tanh in int16, by linear interpolation in one table.

   The table holds the logistic function from 0 up. The rest follows from logistic(-x) = 1 - logistic(x) and
   tanh(x) = 2 logistic(2x) - 1. */
#include "elements.h"

enum { TABLE_LENGTH = 256, ONE = 32768 };

MPK_SMALL bool mpk_check_sigmoid_int16(const mpk_step *step) {
    if (!mpk_can_walk_as(step, 1, MPK_PARAM_COUNT(sigmoid_int16), MPK_TYPE_INT16, 2 * TABLE_LENGTH)) return false;
    const mpk_sigmoid_int16_params *params = step->params;
    return (uint32_t)params->is_tanh <= 1 && (uint32_t)params->input.multiplier <= UINT16_MAX &&
           params->input.right_shift < 32;
}

MPK_INLINE int32_t sigmoid(int32_t input, const mpk_sigmoid_int16_params *params, const uint16_t *table) {
    int32_t product = input * params->input.multiplier;
    int32_t half = (int32_t)((1u << params->input.right_shift) / 2);
    int32_t x = mpk_add(product, half) >> params->input.right_shift;
    uint32_t magnitude = mpk_magnitude(x);
    uint32_t bits = 9 - (uint32_t)params->is_tanh; /* between two entries; one fewer doubles x */
    uint32_t index = magnitude >> bits;
    int32_t upper = INT16_MAX; /* the result for |x| */
    if (index < TABLE_LENGTH - 1) {
        int32_t rise = (int32_t)(magnitude - (index << bits)) * (table[index + 1] - table[index]);
        int32_t value = (table[index] << bits) + rise;
        upper = params->is_tanh ? ((value + 128) >> 8) - ONE : (value + 512) >> 10;
    }
    if (x >= 0) return upper;
    return params->is_tanh ? -upper : ONE - upper;
}

MPK_SMALL void mpk_run_sigmoid_int16(const mpk_step *step) {
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        mpk_half *output = walk.at[0];
        const mpk_half *input = walk.at[1];
        const mpk_half *end = output + walk.count;
        while (output != end) *output++ = (int16_t)sigmoid(*input++, step->params, (const void *)step->blocks);
    }
}
