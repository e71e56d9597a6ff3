/* Depthwise convolution. It notes where each tap of four pixels lies, then runs every channel over those places, so
   that a weight is loaded once for four products.

   The scratch holds a slot of four offsets for each tap, the tile's sums, and a pixel of zero points for the taps in
   the padding. */
#include "tile.h"

#ifdef MPK_HAS_SCALAR_LAYOUTS

MPK_INLINE const mpk_scalar_depthwise_params *params_of(const mpk_tile *tile) {
    return (const void *)tile->params;
}

/* In mpk_sum_taps. */
#ifdef MPK_ON_RV32
#define LANES_AT_ONCE 4
#else
#define LANES_AT_ONCE 1
#endif

MPK_SMALL bool mpk_check_scalar_depthwise(const mpk_step *step) {
    const mpk_layer *layer = step->layer;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    uint32_t weight_bytes = mpk_window_elements(step, MPK_TILE_LANES);
    if (weight_bytes == MPK_TOO_BIG ||
        !mpk_is_filter(step, MPK_PARAM_COUNT(scalar_depthwise), MPK_TILE_LANES, sizeof(mpk_tile_block) + weight_bytes))
        return false;
    /* The slots take twice the bytes of a block's weights. */
    return mpk_scratch_is_apart_from_output(step) && !input->constant &&
           mpk_product(input->channels, MPK_PARAMS(step, scalar_depthwise)->depth_multiplier) == output->channels &&
           layer->scratch_bytes / 4 >= (2 * weight_bytes + MPK_TILE_SUM_BYTES + input->channels + 3) / 4;
}

/* Fills one lane's sums, from that lane's input. `zero` is the weights' zero point. */
#ifdef MPK_ON_ARMV6M
void mpk_sum_lane(const mpk_tile *tile, const int8_t *input, uint32_t lane, uint32_t zero);
#else
static MPK_NOINLINE void mpk_sum_lane(const mpk_tile *tile, const int8_t *input, uint32_t lane, uint32_t zero) {
    const int8_t *weights = tile->block->weights[0];
    uint32_t bias = tile->block->bias[lane];
    uint32_t sum0 = bias, sum1 = bias, sum2 = bias, sum3 = bias;
    mpk_word *sums = tile->sums;
    MPK_NO_UNROLL
    for (const mpk_word *slot = tile->inputs; slot != sums; slot += 4, weights += MPK_TILE_LANES) {
        uint32_t weight = (uint32_t)weights[lane] - zero;
        sum0 += (uint32_t)input[slot[0]] * weight;
        sum1 += (uint32_t)input[slot[1]] * weight;
        sum2 += (uint32_t)input[slot[2]] * weight;
        sum3 += (uint32_t)input[slot[3]] * weight;
    }
    sums += MPK_TILE_PIXELS * lane;
    sums[0] = sum0;
    sums[1] = sum1;
    sums[2] = sum2;
    sums[3] = sum3;
}
#endif

/* For any depth multiplier and weight zero point. */
MPK_INLINE void sum_lanes(const mpk_tile *tile, const int8_t *input, uint32_t first_lane) {
    uint32_t multiplier = params_of(tile)->depth_multiplier;
    uint32_t channel = tile->channel + first_lane;
    uint32_t source = channel / multiplier;
    uint32_t uses = channel - source * multiplier; /* the lanes that this input channel has served so far */
    for (uint32_t lane = first_lane; lane < tile->lanes; lane++) {
        mpk_sum_lane(tile, input + source, lane, (uint32_t)params_of(tile)->weight_zero);
        if (++uses == multiplier) {
            uses = 0;
            source++;
        }
    }
}

/* The assembly takes as many lanes as it can, and the C above takes the rest. */
MPK_INLINE void sum_block(const mpk_tile *tile, const int8_t *input) {
    uint32_t done = 0;
#ifndef MPK_ON_ANY
    if (params_of(tile)->depth_multiplier == 1 && !params_of(tile)->weight_zero)
        done = tile->lanes / LANES_AT_ONCE * LANES_AT_ONCE;
    if (done) mpk_sum_taps(tile, input + tile->channel);
#endif
    if (done != tile->lanes) sum_lanes(tile, input, done);
}

static MPK_NOINLINE void note_row(mpk_word *slot, const mpk_step *step, uint32_t offset, uint32_t column) {
    const uint32_t dilation = step->layer->window.dilation_x;
    const uint32_t tap_bytes = dilation * step->operands[1].channels;
    const uint32_t width = step->operands[1].width;
    const mpk_word *end = slot + 4 * step->layer->window.width;
    MPK_NO_UNROLL
    do {
        if (column < width) *slot = offset;
        column += dilation;
        offset += tap_bytes;
        slot += 4;
    } while (slot != end);
}

/* Offsets count from the arena. Taps in the padding are left as they are. */
static MPK_NOINLINE void note_taps(const mpk_pixel_walk *walk, mpk_word *slot) {
    const mpk_step *step = walk->step;
    mpk_corner corner = walk->corner;
    uint32_t start = step->operands[1].offset + corner.column * step->operands[1].channels;
    for (uint32_t rows = step->layer->window.height; rows--; slot += 4 * step->layer->window.width) {
        uint32_t offset = start + corner.row_offset;
        if (mpk_leave_window_row(walk, &corner)) note_row(slot, step, offset, corner.column);
    }
}

void mpk_run_scalar_depthwise(const mpk_step *step) {
    mpk_pixel_walk walk;
    mpk_tile tile;
    mpk_start_pixel_walk(&walk, step);
    mpk_start_tile(&tile, step, mpk_tap_count(&step->layer->window));
    mpk_word *zeros = tile.sums + MPK_TILE_SUM_BYTES / 4;
    uint32_t padding = (uint32_t)((uint8_t *)zeros - step->arena);
    uint32_t four_zeros = mpk_in_every_byte(MPK_PARAMS(step, filter)->input_zero);
    MPK_NO_UNROLL
    for (uint32_t left = (step->operands[1].channels + 3) / 4; left--;) zeros[left] = four_zeros;
    const int8_t *input = NULL;
    bool was_inside = false;
    while (walk.pixels_left) {
        /* Away from the edges, a tile's taps lie as those of the tile before, only further on. */
        bool inside = mpk_is_inside(&walk, MPK_TILE_PIXELS);
        bool slides = inside && was_inside;
        was_inside = inside && walk.columns_left > MPK_TILE_PIXELS;
        if (slides) {
            input += MPK_TILE_PIXELS * step->layer->window.stride_x * step->operands[1].channels;
        } else {
            input = (const int8_t *)step->arena;
            MPK_NO_UNROLL
            for (mpk_word *slot = tile.inputs; slot != tile.sums; slot += 4)
                slot[0] = slot[1] = slot[2] = slot[3] = padding;
        }
        MPK_NO_UNROLL
        for (tile.pixels = 0; tile.pixels < MPK_TILE_PIXELS && walk.pixels_left; tile.pixels++) {
            if (!slides) note_taps(&walk, tile.inputs + tile.pixels);
            tile.outputs[tile.pixels] = mpk_leave_pixel(&walk);
        }
        for (uint32_t end = mpk_first_block(&tile, step); mpk_has_block(&tile, end); mpk_leave_block(&tile, step))
            sum_block(&tile, input);
    }
}

#endif
