/* Float convolutions of any kind. For each output pixel and block, it adds the products of every tap that lies inside
   the input to the four lanes' biases. */
#include "patch.h"
#include "products.h"

typedef struct {
    mpk_channels channels;
    float bias[4];
    uint8_t weights[];
} block;

MPK_SMALL bool mpk_check_float_filter(const mpk_step *step) {
    return step->operands->type == MPK_TYPE_FLOAT32 &&
           mpk_is_wide_filter(step, MPK_PARAM_COUNT(float_filter), sizeof(block), sizeof(float));
}

MPK_NOINLINE static void sum_depthwise(float sums[4], const mpk_patch *patch, const uint8_t *input,
                                       const uint8_t *weights) {
    float a = sums[0], b = sums[1], c = sums[2], d = sums[3];
    MPK_EACH_TAP(patch, at, tap) {
        const mpk_float *x = (const void *)(input + at);
        const mpk_float *w = (const void *)(weights + tap);
        a += x[0] * w[0];
        b += x[1] * w[1];
        c += x[2] * w[2];
        d += x[3] * w[3];
    }
    sums[0] = a;
    sums[1] = b;
    sums[2] = c;
    sums[3] = d;
}

void mpk_run_float_filter(const mpk_step *step) {
    uint32_t depth = MPK_PARAMS(step, wide_filter)->depth;
    mpk_patch patch;
    uint32_t tap_bytes = 4 * sizeof(float) * (depth ? depth : 1);
    mpk_begin_patches(step, &patch, tap_bytes, MPK_PARAMS(step, wide_filter)->transposed);
    while (mpk_next_patch(step, &patch)) {
        uint32_t run = depth ? mpk_join_columns(&patch, depth, sizeof(float)) : 0; /* 0 if it is depthwise */
        const uint8_t *next = step->blocks;
        for (uint32_t blocks = step->end_block - step->first_block; blocks--; next += step->layer->block_bytes) {
            const block *it = (const void *)next;
            if (!mpk_has_channels(step, &it->channels)) continue;
            const uint8_t *input = patch.ring + sizeof(float) * it->channels.input;
            float sums[4] = {it->bias[0], it->bias[1], it->bias[2], it->bias[3]};
            if (run) {
                MPK_EACH_TAP(&patch, at, tap) {
                    mpk_add_float_products(sums, (const void *)(input + at), (const void *)(it->weights + tap), run);
                }
            } else {
                sum_depthwise(sums, &patch, input, it->weights);
            }
            mpk_word *output = (mpk_word *)(void *)patch.output + it->channels.output;
            uint32_t low = (uint32_t)MPK_PARAMS(step, wide_filter)->bounds.low;
            uint32_t high = (uint32_t)MPK_PARAMS(step, wide_filter)->bounds.high;
            MPK_NO_UNROLL
            for (uint32_t lane = it->channels.lanes; lane--;) output[lane] = mpk_bounded(sums[lane], low, high);
        }
    }
}
