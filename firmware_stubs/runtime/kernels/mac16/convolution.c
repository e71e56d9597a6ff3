/* Convolution by MAC16, on tiles of pixels. products.h has the method.

   The scratch holds each pixel's widened patch, the spare words, and for a large tile one channel's masked weights. */
#include "products.h"
#include "tile.h"

#ifdef MPK_HAS_MAC16_LAYOUTS

enum { MOST_DIRECT_PIXELS = 2 };

MPK_SMALL bool mpk_check_mac16_convolution(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(mac16_convolution))) return false;
    uint32_t pixels = MPK_PARAMS(step, mac16_convolution)->tile_pixels;
    uint32_t words = mpk_mac16_weight_words(step);
    if (pixels < 1 || pixels > MPK_MAC16_PIXELS || words >= MPK_TOO_BIG / 16) return false;
    uint32_t block_bytes = 4 * words * MPK_MAC16_LANES + sizeof(mpk_mac16_scales);
    uint32_t masked_words = pixels > MOST_DIRECT_PIXELS ? words : 0;
    uint32_t scratch_words = 2 * words * pixels + MPK_MAC16_SPARE_WORDS + masked_words;
    return mpk_is_filter(step, MPK_PARAM_COUNT(mac16_convolution), MPK_MAC16_LANES, block_bytes) &&
           step->layer->scratch_bytes / 4 >= scratch_words;
}

/* Both fill the tile's sums for one channel. The first masks its weights for each pixel, and the second once. */
void mpk_mac16_sum_directly(mpk_mac16_tile *tile, const mpk_word *weights, uint32_t count, const mpk_word *patches);
void mpk_mac16_sum_masked(mpk_mac16_tile *tile, const mpk_word *weights, uint32_t count, const mpk_word *patches,
                          mpk_word *masked);

#ifndef MPK_ON_XTENSA_MAC16
#define EVEN_BYTES 0x00FF00FFu

MPK_NOINLINE uint32_t mpk_mac16_widen(mpk_word *patch, const mpk_word *inputs, uint32_t count) {
    uint32_t total = 0;
    MPK_NO_UNROLL
    while (count--) {
        uint32_t raised = *inputs++ ^ 0x80808080u;
        uint32_t even = raised & EVEN_BYTES;
        uint32_t odd = raised >> 8 & EVEN_BYTES;
        total += (even & 0xFFFF) + (even >> 16);
        *patch++ = odd;
        *patch++ = (even << 8 | odd) ^ 0x80FF80FFu; /* the upper bytes signed again, and the lower ones 255 - a */
    }
    return total;
}

MPK_INLINE int64_t products_of_halves(uint32_t first, uint32_t second) {
    return (int64_t)((int16_t)first * (int16_t)second) + (int16_t)(first >> 16) * (int16_t)(second >> 16);
}

MPK_NOINLINE int64_t mpk_mac16_accumulate(const mpk_word *weights, uint32_t count, const mpk_word *patch) {
    int64_t total = 0;
    MPK_NO_UNROLL
    for (uint32_t index = 0; index < count; index++, patch += 2) {
        total += products_of_halves(patch[0], weights[index]);
        total += products_of_halves(patch[1], weights[index] & EVEN_BYTES);
    }
    return total;
}

MPK_NOINLINE void mpk_mac16_sum_directly(mpk_mac16_tile *tile, const mpk_word *weights, uint32_t count,
                                         const mpk_word *patches) {
    for (mpk_mac16_pixel *pixel = tile->pixels; pixel != tile->pixels + tile->count; pixel++, patches += 2 * count)
        pixel->sum = (uint32_t)(mpk_mac16_accumulate(weights, count, patches) >> 8) - pixel->of.excess;
}

void mpk_mac16_sum_masked(mpk_mac16_tile *tile, const mpk_word *weights, uint32_t count, const mpk_word *patches,
                          mpk_word *masked) {
    (void)masked;
    mpk_mac16_sum_directly(tile, weights, count, patches);
}
#endif

/* Widens the next pixel's window into its patch, and returns the total that widening gives. */
static MPK_NOINLINE uint32_t gather(const mpk_pixel_walk *walk, mpk_word *patch, uint32_t words) {
    const mpk_step *step = walk->step;
    const mpk_window *window = &step->layer->window;
    const uint32_t channels = step->operands[1].channels;
    const uint32_t run = window->width * channels; /* the bytes in a row of the window */
    mpk_corner corner = walk->corner;
    bool is_one_run = (int32_t)corner.column >= 0 && corner.column + window->width <= step->operands[1].width &&
                      window->dilation_x == 1;
    /* With whole words in each pixel, each row is widened from where it lies. Otherwise the bytes are put together. */
    int8_t *bytes = (int8_t *)(patch + words);
    uint32_t total = 0;
    MPK_NO_UNROLL
    for (uint32_t rows = window->height; rows--; bytes += run) {
        const int8_t *row = walk->input + corner.row_offset;
        bool inside = mpk_leave_window_row(walk, &corner);
        const int8_t *taps = bytes;
        if (inside && is_one_run)
            taps = row + corner.column * channels;
        else
            mpk_copy_taps(step, inside ? row : NULL, corner.column, window->width, bytes);
        if (channels % 4 == 0) {
            total += mpk_mac16_widen(patch, (const mpk_word *)(const void *)taps, run / 4);
            patch += run / 2;
        } else if (taps != bytes) {
            MPK_NO_UNROLL
            for (uint32_t index = 0; index != run; index++) bytes[index] = taps[index];
        }
    }
    return channels % 4 == 0 ? total : mpk_mac16_widen(patch, patch + words, words);
}

static MPK_NOINLINE void run_tile(const mpk_step *step, mpk_mac16_tile *tile, uint32_t words) {
    mpk_word *patches = mpk_scratch(step);
    mpk_word *after_patches = patches + 2 * words * tile->count + MPK_MAC16_SPARE_WORDS;
    mpk_word *masked = tile->count > MOST_DIRECT_PIXELS ? after_patches : NULL;
    const mpk_word *weights = (const mpk_word *)(const void *)step->blocks;
    const uint32_t end = mpk_mac16_end_channel(step);
    for (uint32_t channel = MPK_MAC16_LANES * step->first_block; channel < end;) {
        const mpk_mac16_scales *scales = (const mpk_mac16_scales *)(const void *)(weights + MPK_MAC16_LANES * words);
        const uint32_t lanes = mpk_min(end - channel, MPK_MAC16_LANES);
        MPK_NO_UNROLL
        for (uint32_t lane = 0; lane != lanes; lane++, channel++, weights += words) {
            if (masked)
                mpk_mac16_sum_masked(tile, weights, words, patches, masked);
            else
                mpk_mac16_sum_directly(tile, weights, words, patches);
            mpk_mac16_finish(tile, channel, scales, lane);
        }
        weights = (const mpk_word *)(const void *)(scales + 1);
    }
}

void mpk_run_mac16_convolution(const mpk_step *step) {
    const uint32_t words = (step->layer->block_bytes - sizeof(mpk_mac16_scales)) / (4 * MPK_MAC16_LANES);
    mpk_pixel_walk walk;
    mpk_mac16_tile tile;
    mpk_start_pixel_walk(&walk, step);
    mpk_mac16_start_tile(&tile, step);
    while (walk.pixels_left) {
        mpk_word *patch = mpk_scratch(step);
        tile.count = mpk_min(walk.pixels_left, MPK_PARAMS(step, mac16_convolution)->tile_pixels);
        MPK_NO_UNROLL
        for (mpk_mac16_pixel *pixel = tile.pixels; pixel != tile.pixels + tile.count; pixel++, patch += 2 * words) {
            pixel->of.excess = 128 * gather(&walk, patch, words);
            pixel->output = mpk_leave_pixel(&walk);
        }
        run_tile(step, &tile, words);
    }
}

#endif
