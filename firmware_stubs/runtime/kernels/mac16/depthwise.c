/* Depthwise convolution by MAC16, with nine weights in registers while the inputs stream past.

   For each tile:
   1. It notes where the input pixels of its windows lie, a slot for each. They go column by column, so a window's slots
      follow one another, and neighbours in a row share theirs.
   2. For each block, it spreads those pixels' four channels over two strips of words: lanes 0 and 2 in the halves of
      one, and lanes 1 and 3 in the other. They have 128 added, which saves extending their signs.
   3. For each lane, it passes over the tile's windows with nine weights at a time.

   The scratch holds the slots, the two strips, eight words that the last pass may multiply by zero, and a pixel of zero
   points for the taps in the padding. */
#include "tile.h"

#ifdef MPK_HAS_MAC16_LAYOUTS

enum { PASS_TAPS = 9, SPARE_WORDS = PASS_TAPS - 1 };

MPK_SMALL bool mpk_check_mac16_depthwise(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(mac16_depthwise))) return false;
    const mpk_mac16_depthwise_params *params = step->params;
    const mpk_layer *layer = step->layer;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    uint32_t taps = mpk_tap_count(&layer->window);
    if (params->tile_pixels < 1 || params->tile_pixels > MPK_MAC16_PIXELS) return false;
    if (params->slots < taps || params->slots >= MPK_TOO_BIG / MPK_MAC16_PIXELS) return false;
    uint32_t weight_bytes = MPK_MAC16_LANES * ((taps + PASS_TAPS - 1) / PASS_TAPS * PASS_TAPS);
    return mpk_is_filter(step, MPK_PARAM_COUNT(mac16_depthwise), MPK_MAC16_LANES,
                         weight_bytes + sizeof(mpk_mac16_scales)) &&
           mpk_scratch_is_apart_from_output(step) && !input->constant &&
           mpk_product(input->channels, params->depth_multiplier) == output->channels &&
           layer->scratch_bytes / 4 >= 3 * params->slots + SPARE_WORDS + (input->channels + 3) / 4;
}

/* Fills the strips, which follow the `count` slots, from the word at each slot's offset from `input`. */
void mpk_mac16_spread_words(mpk_word *slots, uint32_t count, const uint8_t *input);

/* One pass, over the lower or the upper halves of a strip. The first sets the sums, and the second adds to them. */
void mpk_mac16_first_pass(mpk_mac16_tile *tile, const int8_t *weights, const mpk_word *strip, uint32_t is_upper);
void mpk_mac16_later_pass(mpk_mac16_tile *tile, const int8_t *weights, const mpk_word *strip, uint32_t is_upper);

#ifndef MPK_ON_XTENSA_MAC16
MPK_NOINLINE void mpk_mac16_later_pass(mpk_mac16_tile *tile, const int8_t *weights, const mpk_word *strip,
                                       uint32_t is_upper) {
    for (mpk_mac16_pixel *pixel = tile->pixels; pixel != tile->pixels + tile->count; pixel++) {
        const mpk_word *window = strip + pixel->of.window / 4;
        MPK_NO_UNROLL
        for (uint32_t tap = 0; tap < PASS_TAPS; tap++)
            pixel->sum += (uint32_t)((int16_t)(is_upper ? window[tap] >> 16 : window[tap]) * weights[tap]);
    }
}

void mpk_mac16_first_pass(mpk_mac16_tile *tile, const int8_t *weights, const mpk_word *strip, uint32_t is_upper) {
    for (uint32_t index = 0; index < tile->count; index++) tile->pixels[index].sum = 0;
    mpk_mac16_later_pass(tile, weights, strip, is_upper);
}
#endif

/* The same for any channels and depth multiplier. Lanes past the last channel repeat it. */
static MPK_NOINLINE void spread_bytes(const mpk_step *step, uint32_t count, uint32_t channel) {
    const uint8_t *lanes[MPK_MAC16_LANES];
    for (uint32_t lane = 0; lane < MPK_MAC16_LANES; lane++) {
        uint32_t output = mpk_min(channel + lane, step->operands->channels - 1);
        lanes[lane] = step->arena + output / MPK_PARAMS(step, mac16_depthwise)->depth_multiplier;
    }
    mpk_word *slots = mpk_scratch(step);
    MPK_NO_UNROLL
    for (mpk_word *slot = slots; slot != slots + count; slot++) {
        uint32_t offset = *slot;
        slot[count] = (lanes[0][offset] | (uint32_t)lanes[2][offset] << 16) ^ 0x00800080u;
        slot[2 * count] = (lanes[1][offset] | (uint32_t)lanes[3][offset] << 16) ^ 0x00800080u;
    }
}

MPK_INLINE void spread(const mpk_step *step, uint32_t count, uint32_t channel) {
#ifdef MPK_ON_XTENSA_MAC16
    if (step->operands[1].channels % 4 == 0 && MPK_PARAMS(step, mac16_depthwise)->depth_multiplier == 1) {
        mpk_mac16_spread_words(mpk_scratch(step), count, step->arena + channel);
        return;
    }
#endif
    spread_bytes(step, count, channel);
}

/* Notes this many columns, from the next pixel's first. Offsets count from the arena. */
static MPK_NOINLINE void note_columns(const mpk_pixel_walk *walk, mpk_word *slots, uint32_t columns, uint32_t padding) {
    const mpk_operand *input = walk->step->operands + 1;
    const uint32_t rows = walk->step->layer->window.height;
    const uint32_t dilation = walk->step->layer->window.dilation_x;
    const uint32_t tap_bytes = dilation * input->channels;
    mpk_corner corner = walk->corner;
    MPK_NO_UNROLL
    for (uint32_t row = 0; row != rows; row++) {
        uint32_t column = corner.column;
        uint32_t offset = input->offset + corner.row_offset + column * input->channels;
        uint32_t width = mpk_leave_window_row(walk, &corner) ? input->width : 0;
        MPK_NO_UNROLL
        for (uint32_t slot = row; slot < columns * rows; slot += rows, column += dilation, offset += tap_bytes)
            slots[slot] = column < width ? offset : padding;
    }
}

/* Takes up to `pixels` pixels into the tile, a run along one row at a time. Returns the slots that they fill. */
static MPK_NOINLINE uint32_t note_tile(mpk_pixel_walk *walk, mpk_mac16_tile *tile, uint32_t pixels, uint32_t padding) {
    const mpk_window *window = &walk->step->layer->window;
    const uint32_t slots = MPK_PARAMS(walk->step, mac16_depthwise)->slots;
    const uint32_t stride_slots = (uint32_t)window->stride_x * window->height;
    const bool windows_touch = window->dilation_x == 1 && window->stride_x <= window->width;
    uint32_t filled = 0;
    tile->count = 0;
    while (tile->count < pixels) {
        /* Take the longest run whose columns fit the slots that are left. */
        uint32_t run = windows_touch ? mpk_min(pixels - tile->count, walk->columns_left) : 1;
        uint32_t columns = (run - 1) * window->stride_x + window->width;
        for (; filled + columns * window->height > slots; columns -= window->stride_x)
            if (--run == 0) return filled;
        note_columns(walk, (mpk_word *)mpk_scratch(walk->step) + filled, columns, padding);
        mpk_mac16_pixel *pixel = tile->pixels + tile->count;
        tile->count += run;
        MPK_NO_UNROLL
        for (uint32_t first = filled; run--; pixel++, first += stride_slots) {
            pixel->of.window = 4 * first;
            pixel->output = mpk_leave_pixel(walk);
        }
        filled += columns * window->height;
    }
    return filled;
}

static MPK_NOINLINE void run_tile(const mpk_step *step, mpk_mac16_tile *tile, uint32_t filled) {
    const mpk_word *strips = (const mpk_word *)mpk_scratch(step) + filled;
    const uint32_t taps = (step->layer->block_bytes - sizeof(mpk_mac16_scales)) / MPK_MAC16_LANES;
    const int8_t *weights = (const int8_t *)step->blocks;
    const uint32_t end = mpk_mac16_end_channel(step);
    for (uint32_t channel = MPK_MAC16_LANES * step->first_block; channel < end;) {
        const mpk_mac16_scales *scales = (const mpk_mac16_scales *)(const void *)(weights + MPK_MAC16_LANES * taps);
        const uint32_t lanes = mpk_min(end - channel, MPK_MAC16_LANES);
        spread(step, filled, channel);
        MPK_NO_UNROLL
        for (uint32_t lane = 0; lane != lanes; lane++, channel++, weights += taps) {
            const mpk_word *strip = strips + lane % 2 * filled;
            mpk_mac16_first_pass(tile, weights, strip, lane / 2);
            MPK_NO_UNROLL
            for (uint32_t tap = PASS_TAPS; tap != taps; tap += PASS_TAPS)
                mpk_mac16_later_pass(tile, weights + tap, strip + tap, lane / 2);
            mpk_mac16_finish(tile, channel, scales, lane);
        }
        weights = (const int8_t *)(scales + 1);
    }
}

void mpk_run_mac16_depthwise(const mpk_step *step) {
    const mpk_mac16_depthwise_params *params = step->params;
    mpk_word *zeros = (mpk_word *)mpk_scratch(step) + 3 * params->slots + SPARE_WORDS;
    uint32_t four_zeros = mpk_in_every_byte(params->filter.input_zero);
    MPK_NO_UNROLL
    for (uint32_t left = (step->operands[1].channels + 3) / 4; left--;) zeros[left] = four_zeros;
    uint32_t padding = (uint32_t)((uint8_t *)zeros - step->arena);
    mpk_pixel_walk walk;
    mpk_mac16_tile tile;
    mpk_start_pixel_walk(&walk, step);
    mpk_mac16_start_tile(&tile, step);
    while (walk.pixels_left) {
        uint32_t filled = note_tile(&walk, &tile, mpk_min(walk.pixels_left, params->tile_pixels), padding);
        run_tile(step, &tile, filled);
    }
}

#endif
