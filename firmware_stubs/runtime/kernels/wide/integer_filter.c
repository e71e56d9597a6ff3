/* As float_filter.c, for int16 and for transposed convolutions of int8. */
#include "patch.h"
#include "products.h"

typedef struct {
    mpk_channels channels;
    uint32_t bias[8]; /* four int64s */
    int32_t multiplier[4];
    int8_t shift[4];
    int8_t weights[];
} block;

MPK_SMALL bool mpk_check_integer_filter(const mpk_step *step) {
    return mpk_is_wide_filter(step, MPK_PARAM_COUNT(integer_filter), sizeof(block), 1) &&
           mpk_is_int8_or_int16(step->operands) &&
           (MPK_PARAMS(step, wide_filter)->depth || step->operands->type == MPK_TYPE_INT16);
}

static MPK_NOINLINE void sum_depthwise(uint64_t sums[4], const mpk_patch *patch, const block *it) {
    const uint8_t *input = patch->ring + sizeof(int16_t) * it->channels.input;
    MPK_EACH_TAP(patch, tap) {
        const mpk_half *x = (const void *)(input + tap.input);
        const int8_t *weights = it->weights + tap.weights;
        for (int lane = 0; lane < 4; lane++) sums[lane] += (uint64_t)(x[lane] * weights[lane]);
    }
}

static MPK_NOINLINE void sum_dense(uint64_t sums[4], const mpk_patch *patch, const block *it, const mpk_step *step,
                                   uint32_t run) {
    bool is_int16 = step->operands->type == MPK_TYPE_INT16;
    const uint8_t *input = patch->ring + mpk_integer_bytes(it->channels.input, is_int16);
    MPK_EACH_TAP(patch, tap) {
        if (is_int16)
            mpk_add_int16_products(sums, (const void *)(input + tap.input), it->weights + tap.weights, run);
        else
            mpk_add_int8_products(sums, (const int8_t *)input + tap.input, it->weights + tap.weights, run,
                                  MPK_PARAMS(step, integer_filter)->input_zero);
    }
}

static MPK_NOINLINE void store_block(const uint64_t sums[4], uint8_t *pixel, const block *it, const mpk_step *step) {
    const mpk_integer_filter_params *params = step->params;
    MPK_NO_UNROLL
    for (uint32_t lane = 0; lane < it->channels.lanes; lane++) {
        int32_t value = mpk_rescale_sum(sums[lane], it->multiplier[lane], it->shift[lane], params->wide_sums);
        value = mpk_add(mpk_clamp(value, params->filter.bounds.low, params->filter.bounds.high), params->output_zero);
        mpk_store_integer(pixel, it->channels.output + lane, step->operands->type == MPK_TYPE_INT16, value);
    }
}

void mpk_run_integer_filter(const mpk_step *step) {
    uint32_t depth = MPK_PARAMS(step, wide_filter)->depth;
    mpk_patch patch;
    mpk_begin_patches(step, &patch, 4 * (depth ? depth : 1), MPK_PARAMS(step, wide_filter)->transposed);
    while (mpk_next_patch(step, &patch)) {
        uint32_t run = depth ? mpk_join_columns(&patch, depth, mpk_type_bytes(step->operands->type)) : 0;
        const uint8_t *next = step->blocks;
        for (uint32_t blocks = step->end_block - step->first_block; blocks--; next += step->layer->block_bytes) {
            const block *it = (const void *)next;
            if (!mpk_has_channels(step, &it->channels, depth ? depth : 4)) continue;
            uint64_t sums[4];
            mpk_load_sums(sums, it->bias);
            if (run)
                sum_dense(sums, &patch, it, step, run);
            else
                sum_depthwise(sums, &patch, it);
            store_block(sums, patch.output, it, step);
        }
    }
}
