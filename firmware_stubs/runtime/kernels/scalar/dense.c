/* One pixel at a time, straight from its bytes: fully connected layers, and convolutions where RAM is short.

   The weights are stored unsigned, with 128 added. That, and their zero point, add the same excess to every channel's
   sum: their offset times the sum of the inputs. So it is worked out once for each pixel, and taken off. */
#include "tile.h"

#ifdef MPK_HAS_SCALAR_LAYOUTS

typedef struct {
    uint32_t bias[4];
    uint8_t weights[][4];
} block;

typedef struct {
    uint32_t multiplier[4];
    int8_t shift[4];
} block_scales;

MPK_SMALL bool mpk_check_scalar_dense(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(scalar_dense))) return false;
    const mpk_window *window = &step->layer->window;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    uint32_t depth = mpk_window_elements(step, input->channels);
    uint32_t scale_bytes = MPK_PARAMS(step, scalar_dense)->per_channel ? sizeof(block_scales) : 0;
    uint32_t bytes = sizeof(block) + 4 * depth + scale_bytes;
    if (depth == MPK_TOO_BIG || !mpk_is_filter(step, MPK_PARAM_COUNT(scalar_dense), 4, bytes)) return false;
    if (step->layer->scratch_bytes) return step->layer->scratch_bytes >= depth;
    /* With no scratch, the window must be one pixel that lies within its row. */
    return depth == input->channels && !window->pad_left && (output->width - 1u) * window->stride_x < input->width;
}

/* The products of an input with the weights of a block's four channels. */
void mpk_sum_dense(uint32_t sums[4], const int8_t *input, const int8_t *end, const uint8_t *weights);

#ifdef MPK_ON_ANY
MPK_NOINLINE void mpk_sum_dense(uint32_t sums[4], const int8_t *input, const int8_t *end, const uint8_t *weights) {
    uint32_t totals[4] = {0, 0, 0, 0};
    MPK_NO_UNROLL
    for (; input != end; input++, weights += 4)
        for (uint32_t lane = 0; lane < 4; lane++) totals[lane] += (uint32_t)(*input * weights[lane]);
    for (uint32_t lane = 0; lane < 4; lane++) sums[lane] = totals[lane];
}
#endif

MPK_NOINLINE static uint32_t sum_of(const int8_t *input, uint32_t count) {
    uint32_t sum = 0;
    MPK_NO_UNROLL
    for (; count % 4; count--) sum += (uint32_t)*input++;
    MPK_NO_UNROLL
    for (const int8_t *end = input + count; input != end; input += 4)
        sum += (uint32_t)(input[0] + input[1] + input[2] + input[3]);
    return sum;
}

/* A block is finished as four lanes of one pixel or, if its channels share a multiplier, as four pixels of a lane. */
MPK_INLINE void run_pixel(const mpk_step *step, const int8_t *input, uint32_t depth, int8_t *output) {
    const mpk_scalar_dense_params *params = step->params;
    const int8_t shift = (int8_t)params->shared_shift;
    uint32_t excess = sum_of(input, depth) * params->weight_offset;
    uint32_t sums[3 * MPK_TILE_PIXELS + 1]; /* a tile's, up to the first pixel of the fourth lane */
    mpk_tile tile;
    tile.params = &params->filter;
    tile.sums = sums;
    tile.lanes = tile.pixels = 1;
    for (uint32_t lane = 0; lane < 4; lane++)
        tile.outputs[lane] = output + (lane < step->operands->channels ? lane : 0);
    const uint8_t *next = step->blocks;
    for (tile.channel = 4 * step->first_block; tile.channel < 4 * step->end_block; tile.channel += 4) {
        const block *constants = (const block *)(const void *)next;
        next += step->layer->block_bytes;
        mpk_sum_dense(sums, input, input + depth, constants->weights[0]);
        uint32_t left = step->operands->channels - tile.channel;
        uint32_t count = mpk_min(left, 4);
        if (params->per_channel) {
            const block_scales *scales = (const block_scales *)(const void *)next - 1;
            for (uint32_t lane = 0; lane < 4; lane++)
                sums[MPK_TILE_PIXELS * lane] = sums[lane] + constants->bias[lane] - excess;
            tile.lanes = count;
            mpk_finish_tile(&tile, scales->multiplier, scales->shift);
        } else {
            for (uint32_t lane = 0; lane < 4; lane++) sums[lane] += constants->bias[lane] - excess;
            tile.pixels = count;
            mpk_finish_tile(&tile, &params->shared_multiplier, &shift);
        }
    }
}

void mpk_run_scalar_dense(const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    uint32_t channels = step->operands[1].channels;
    uint32_t run = window->width * channels;
    uint32_t depth = run * window->height;
    mpk_pixel_walk walk;
    mpk_start_pixel_walk(&walk, step);
    while (walk.pixels_left) {
        mpk_corner corner = walk.corner;
        const int8_t *input = mpk_scratch(step);
        if (step->layer->scratch_bytes) {
            for (int8_t *taps = mpk_scratch(step); taps != input + depth; taps += run) {
                const int8_t *row = walk.input + corner.row_offset;
                bool inside = mpk_leave_window_row(&walk, &corner);
                mpk_copy_taps(step, inside ? row : NULL, corner.column, window->width, taps);
            }
        } else {
            input = walk.input + corner.row_offset + corner.column * channels;
        }
        run_pixel(step, input, depth, mpk_leave_pixel(&walk));
    }
}

#endif
