/* Quick forms of the commonest operations that rescale: each has one loop, and holds its factors in registers.

   Any store might change the params, for all that the compiler knows. So each loop first copies them. */
#include "../small_factor.h"
#include "elements.h"

MPK_INLINE int16_t at_least(int32_t value, int32_t low) {
    value = mpk_to_int16(value);
    return (int16_t)(value < low ? low : value);
}

MPK_SMALL bool mpk_check_sum_int16(const mpk_step *step) {
    if (!mpk_can_walk_as(step, 2, MPK_PARAM_COUNT(sum_int16), MPK_TYPE_INT16, 0)) return false;
    uint32_t b = MPK_PARAMS(step, sum_int16)->b_operand;
    return b == 1 || b == 2;
}

static MPK_NOINLINE void sum_run(const mpk_walk *walk, const mpk_sum_int16_params *stored) {
    uint32_t b_operand = stored->b_operand;
    uint32_t a_operand = 3 - b_operand; /* the other input */
    const uint8_t *a = walk->at[a_operand];
    const uint8_t *b = walk->at[b_operand];
    uint32_t a_stride = walk->stride[a_operand];
    uint32_t b_stride = walk->stride[b_operand];
    mpk_sum_int16_params params = *stored;
    mpk_half *output = walk->at[0];
    const mpk_half *end = output + walk->count;
    MPK_NO_UNROLL
    do {
        int32_t b_scaled = mpk_scale_down_inline(*(const mpk_half *)b * (1 << 15), &params.b_factor);
        int32_t sum = mpk_add(mpk_times(*(const mpk_half *)a, params.a_weight), mpk_times(b_scaled, params.b_sign));
        *output++ = at_least(mpk_scale_down_inline(sum, &params.sum_factor), params.low);
        a += a_stride;
        b += b_stride;
    } while (output != end);
}

void mpk_run_sum_int16(const mpk_step *step) {
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) sum_run(&walk, step->params);
}

MPK_SMALL bool mpk_check_product_int16(const mpk_step *step) {
    return mpk_can_walk_as(step, 2, MPK_PARAM_COUNT(product_int16), MPK_TYPE_INT16, 0);
}

void mpk_run_product_int16(const mpk_step *step) {
    mpk_product_int16_params params = *MPK_PARAMS(step, product_int16);
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        const uint8_t *a = walk.at[1];
        const uint8_t *b = walk.at[2];
        uint32_t a_stride = walk.stride[1];
        uint32_t b_stride = walk.stride[2];
        mpk_half *output = walk.at[0];
        const mpk_half *end = output + walk.count;
        MPK_NO_UNROLL
        do {
            int32_t product = *(const mpk_half *)a * *(const mpk_half *)b;
            *output++ = at_least(mpk_scale_down_inline(product, &params.factor), params.low);
            a += a_stride;
            b += b_stride;
        } while (output != end);
    }
}

MPK_SMALL bool mpk_check_prelu_int8(const mpk_step *step) {
    return mpk_can_walk_as(step, 2, MPK_PARAM_COUNT(prelu_int8), MPK_TYPE_INT8, 0) && step->layer->block_bytes >= 256;
}

/* A value from its zero point up has one result whatever its slope, so the block has that ready. */
static MPK_NOINLINE void prelu_run(const mpk_walk *walk, const mpk_prelu_int8_params *stored, const int8_t *results) {
    mpk_prelu_int8_params params = *stored;
    const int8_t *input = walk->at[1];
    const int8_t *slope = walk->at[2];
    uint32_t input_stride = walk->stride[1];
    uint32_t slope_stride = walk->stride[2];
    int8_t *output = walk->at[0];
    const int8_t *end = output + walk->count;
    MPK_NO_UNROLL
    do {
        int32_t x = *input - (int8_t)params.input_zero;
        if (x >= 0) {
            *output++ = results[x];
        } else {
            int32_t steps = mpk_scale_down_inline(x * (*slope - (int8_t)params.slope_zero), &params.factor);
            *output++ = (int8_t)mpk_to_int8(mpk_add(steps, params.output_zero));
        }
        input += input_stride;
        slope += slope_stride;
    } while (output != end);
}

void mpk_run_prelu_int8(const mpk_step *step) {
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);)
        prelu_run(&walk, step->params, (const int8_t *)step->blocks);
}

MPK_INLINE int32_t scaled(int32_t value, const mpk_any_factor *factor) {
    return mpk_scale_down_inline((int32_t)((uint32_t)value << factor->left_shift % 32), &factor->then);
}

MPK_SMALL bool mpk_check_slopes_int16(const mpk_step *step) {
    uint32_t type = step->operands->type;
    return mpk_can_walk(step, 1, MPK_PARAM_COUNT(slopes_int16)) && step->operands[1].type == MPK_TYPE_INT16 &&
           (type == MPK_TYPE_INT16 || type == MPK_TYPE_INT8);
}

void mpk_run_slopes_int16(const mpk_step *step) {
    mpk_slopes_int16_params params = *MPK_PARAMS(step, slopes_int16);
    bool to_int16 = step->operands->type == MPK_TYPE_INT16;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        uint8_t *output = walk.at[0];
        const mpk_half *input = walk.at[1];
        const mpk_half *end = input + walk.count;
        MPK_NO_UNROLL
        do {
            int32_t x = *input++;
            int32_t steps = x < 0 ? scaled(x, &params.lower_factor) : scaled(x, &params.upper_factor);
            if (to_int16) {
                *(mpk_half *)(void *)output = (int16_t)mpk_to_int16(steps);
                output += sizeof(int16_t);
            } else {
                *output++ = (uint8_t)mpk_to_int8(mpk_add(steps, params.output_zero));
            }
        } while (input != end);
    }
}
