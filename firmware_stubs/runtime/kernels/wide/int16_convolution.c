/* An int16 convolution as a matrix product on a small part of the im2col matrix. The windows of up to three output
   pixels, a *tile*, are copied to the scratch, with zeros for the padding. Each block then runs over that tile. */
#include "int16_tiles.h"
#include "patch.h"
#include "products.h"
#include "quick_outputs.h"

enum { LANES = MPK_INT16_LANES, SAFE_PAIRS = MPK_SAFE_TERMS / 2 };

typedef struct {
    uint32_t bias[LANES][2]; /* int64s */
    int32_t multiplier[LANES];
    int8_t shift[LANES];
    uint16_t is_quick;
    mpk_word weights[];
} block;

typedef struct {
    const mpk_word *inputs; /* as int16_tiles.h has them */
    uint32_t pixels, pairs;
    mpk_half *outputs[MPK_MOST_INT16_PIXELS]; /* the pixels, which may lie apart in a ring */
} tile;

MPK_SMALL bool mpk_check_int16_convolution(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(int16_convolution))) return false;
    const mpk_int16_convolution_params *params = step->params;
    const mpk_layer *layer = step->layer;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    uint32_t depth = mpk_product(mpk_tap_count(&layer->window), input->channels);
    uint32_t pixel_bytes = 4 * ((depth + 1) / 2); /* in a tile; and as many of weights in a block */
    if (output->type != MPK_TYPE_INT16 || input->type != MPK_TYPE_INT16 || depth >= MPK_TOO_BIG / 8) return false;
    if (layer->block_bytes != sizeof(block) + pixel_bytes || layer->block_count != (output->channels + 1) / LANES)
        return false;
    if (params->in_place) return params->tile == 1 && depth == input->channels && depth % 2 == 0;
    return params->tile - 1 < MPK_MOST_INT16_PIXELS && params->tile * pixel_bytes <= layer->scratch_bytes;
}

/* Copying windows. `to` is the first word of a pixel in the tile, and its next lies `pixels` further on. */

MPK_INLINE void copy_pairs(mpk_word *to, const mpk_word *from, uint32_t pairs, uint32_t pixels) {
    if (pairs % 2) {
        *to = *from++;
        to += pixels;
    }
    MPK_NO_UNROLL
    for (pairs /= 2; pairs; pairs--) {
        to[0] = *from++;
        to[pixels] = *from++;
        to += 2 * pixels;
    }
}

/* With an even number of channels, every tap starts a pair, and lies on a word. */
static MPK_NOINLINE void gather_pairs(const mpk_patch *patch, uint32_t run, mpk_word *to, uint32_t pixels) {
    MPK_EACH_TAP(patch, tap) {
        copy_pairs(to + tap.weights / 4 * pixels, (const void *)(patch->ring + tap.input), run / 2, pixels);
    }
}

static MPK_NOINLINE void gather_singly(const mpk_patch *patch, uint32_t run, mpk_word *to, uint32_t pixels) {
    MPK_EACH_TAP(patch, tap) {
        const mpk_half *from = (const void *)(patch->ring + tap.input);
        mpk_half *pair = (mpk_half *)(to + tap.weights / 4 * pixels);
        uint32_t inputs = run;
        if (tap.weights % 4) { /* it starts in the middle of a pair */
            pair[1] = *from++;
            pair += 2 * pixels;
            inputs--;
        }
        MPK_NO_UNROLL
        for (; inputs >= 2; inputs -= 2, pair += 2 * pixels) {
            pair[0] = *from++;
            pair[1] = *from++;
        }
        if (inputs) pair[0] = *from;
    }
}

/* After an odd depth, the last pair's second half keeps whatever it held. Its weights are zero. */
MPK_INLINE void gather(const mpk_step *step, mpk_patch *patch, const tile *into, uint32_t pixel) {
    const mpk_window *window = &step->layer->window;
    uint32_t channels = step->operands[1].channels;
    mpk_word *to = (mpk_word *)mpk_scratch(step) + pixel;
    if (patch->rows.count < window->height || patch->columns.count < window->width) {
        MPK_NO_UNROLL
        for (uint32_t pair = 0; pair < into->pairs; pair++) to[pair * into->pixels] = 0;
    }
    uint32_t run = mpk_join_columns(patch, channels, sizeof(int16_t));
    if (channels % 2)
        gather_singly(patch, run, to, into->pixels);
    else
        gather_pairs(patch, run, to, into->pixels);
}

/* Running blocks. */

MPK_INLINE void sum_tile(const mpk_word *weights, const mpk_word *inputs, uint32_t pairs, mpk_int16_sums sums,
                         uint32_t pixels) {
    if (pixels == 3)
        mpk_sum_int16_tile_of_3(weights, inputs, pairs, sums);
    else if (pixels == 2)
        mpk_sum_int16_tile_of_2(weights, inputs, pairs, sums);
    else
        mpk_sum_int16_tile_of_1(weights, inputs, pairs, sums);
}

/* For any sums and rescales. It adds up parts of the window that are short enough for 32 bits. */
MPK_INLINE void run_slow_block(const mpk_step *step, const tile *over, const block *it, uint32_t channel) {
    const mpk_int16_convolution_params *params = step->params;
    uint64_t totals[MPK_MOST_INT16_PIXELS][LANES];
    for (uint32_t done = 0; done < over->pairs; done += SAFE_PAIRS) {
        mpk_int16_sums sums;
        uint32_t pairs = mpk_min(over->pairs - done, SAFE_PAIRS);
        sum_tile(it->weights + done, over->inputs + done * over->pixels, pairs, sums, over->pixels);
        for (uint32_t pixel = 0; pixel < over->pixels; pixel++) {
            for (uint32_t lane = 0; lane < LANES; lane++) {
                uint64_t before = done ? totals[pixel][lane] : mpk_load_sum(it->bias[lane]);
                totals[pixel][lane] = before + (uint64_t)(int32_t)sums[pixel][lane];
            }
        }
    }
    for (uint32_t lane = 0; lane < LANES && channel + lane < step->operands->channels; lane++) {
        for (uint32_t pixel = 0; pixel < over->pixels; pixel++) {
            uint64_t total = totals[pixel][lane];
            int32_t value = mpk_rescale_sum(total, it->multiplier[lane], it->shift[lane], params->wide_sums);
            over->outputs[pixel][channel + lane] = (int16_t)mpk_clamp(value, params->bounds.low, params->bounds.high);
        }
    }
}

static MPK_NOINLINE MPK_SMALL void run_slow_blocks(const mpk_step *step, const tile *over) {
    const block *it = (const void *)step->blocks;
    for (uint32_t index = step->first_block; index < step->end_block; index++) {
        if (!it->is_quick) run_slow_block(step, over, it, LANES * index);
        it = (const void *)(it->weights + over->pairs);
    }
}

MPK_INLINE void run_quick_block(const tile *over, const block *it, uint32_t channel, bool has_both_lanes,
                                mpk_paired_bounds bounds, uint32_t pixels) {
    mpk_int16_sums sums;
    sum_tile(it->weights, over->inputs, over->pairs, sums, pixels);
    mpk_factor first = {it->multiplier[0], it->shift[0]};
    mpk_factor second = {it->multiplier[1], it->shift[1]};
    uint32_t first_bias = it->bias[0][0];
    uint32_t second_bias = it->bias[1][0];
    for (uint32_t pixel = 0; pixel < pixels; pixel++) {
        int32_t a = mpk_rescale_quickly(sums[pixel][0] + first_bias, first.multiplier, first.shift);
        int32_t b = mpk_rescale_quickly(sums[pixel][1] + second_bias, second.multiplier, second.shift);
        mpk_store_bounded(over->outputs[pixel] + channel, a, b, bounds, has_both_lanes);
    }
}

/* Returns whether they were all that the step has. */
MPK_INLINE bool run_quick_blocks(const mpk_step *step, const tile *over, uint32_t pixels) {
    bool all_are_quick = true;
    mpk_paired_bounds bounds = mpk_pair_bounds(&MPK_PARAMS(step, int16_convolution)->bounds);
    uint32_t end_channel = mpk_min(LANES * step->end_block, step->operands->channels);
    const block *it = (const void *)step->blocks;
    MPK_NO_UNROLL
    for (uint32_t channel = LANES * step->first_block; channel < end_channel; channel += LANES) {
        if (it->is_quick)
            run_quick_block(over, it, channel, channel + 1 < end_channel, bounds, pixels);
        else
            all_are_quick = false;
        it = (const void *)(it->weights + over->pairs);
    }
    return all_are_quick;
}

/* The commonest size has a copy of its own, in which the loops over pixels are unrolled. */
static MPK_NOINLINE bool run_whole_tile(const mpk_step *step, const tile *over) {
    return run_quick_blocks(step, over, MPK_MOST_INT16_PIXELS);
}

static MPK_NOINLINE bool run_small_tile(const mpk_step *step, const tile *over) {
    return run_quick_blocks(step, over, over->pixels == 1 ? 1 : 2);
}

void mpk_run_int16_convolution(const mpk_step *step) {
    const mpk_int16_convolution_params *params = step->params;
    tile next;
    next.inputs = mpk_scratch(step);
    next.pairs = (step->layer->block_bytes - (uint32_t)sizeof(block)) / 4;
    mpk_patch patch;
    mpk_begin_patches(step, &patch, sizeof(int16_t) * step->operands[1].channels, false);
    for (uint32_t left = (step->end_row - step->first_row) * step->operands->width; left; left -= next.pixels) {
        /* Fill a tile, unless its one pixel can be read where it lies. */
        next.pixels = mpk_min(left, params->tile);
        MPK_NO_UNROLL
        for (uint32_t pixel = 0; pixel < next.pixels; pixel++) {
            mpk_next_patch(step, &patch);
            next.outputs[pixel] = (void *)patch.output;
            if (!params->in_place) gather(step, &patch, &next, pixel);
        }
        if (params->in_place) {
            if (!patch.columns.count) continue; /* no writer puts such a window in the padding */
            next.inputs = (const void *)(patch.ring + patch.rows.input + patch.columns.input);
        }

        /* Run the blocks whose sums fit 32 bits, and then any others. */
        bool is_done = next.pixels == MPK_MOST_INT16_PIXELS ? run_whole_tile(step, &next) : run_small_tile(step, &next);
        if (!is_done) run_slow_blocks(step, &next);
    }
}
