/* What the Helium layouts share. Their innermost routines exist twice: in a .S file and in portable.c. */
#ifndef MPK_HELIUM_H
#define MPK_HELIUM_H

#include "../int8/filter.h"
#include "params.h"

#ifdef MPK_HAS_ARMV81M_LAYOUTS

enum { MPK_HELIUM_VECTOR_BYTES = 16 };

/* For four channels, in a block or in the params. */
typedef struct {
    int32_t multiplier[4];
    int8_t shift[4];
} mpk_helium_rescale;

MPK_STATIC_ASSERT(shared_rescale_is_a_rescale, sizeof(mpk_helium_shared_rescale) == sizeof(mpk_helium_rescale));

/* A job is all that an assembly routine needs for a step. offsets.h has the places of their fields. No count that a
   routine is given may be 0. */

typedef struct {
    const mpk_helium_filter_params *params;
    const uint8_t *blocks;
    uint32_t channels; /* to compute */
    uint32_t depth;
    uint32_t output_step; /* from one pixel to the next */
} mpk_helium_product;

/* Takes consecutive inputs of `depth` bytes, two at a time, through the blocks. */
void mpk_helium_multiply(const mpk_helium_product *job, const int8_t *input, int8_t *output, uint32_t pixels);

typedef struct {
    uint32_t bytes, rows;
    uint32_t source_row_step, target_row_step;
    uint32_t source_pixel_step, target_pixel_step;
} mpk_helium_box;

/* Copies some rows of bytes for each pixel. */
void mpk_helium_copy(const mpk_helium_box *box, const int8_t *source, int8_t *target, uint32_t pixels);

void mpk_helium_fill(int8_t *target, int32_t value, uint32_t bytes);

typedef struct {
    const mpk_word *taps; /* where each tap's channels lie, counted from `origin` */
    uint32_t tap_count;
    const uint8_t *parts; /* the first block's part for this multiple */
    uint32_t channels;    /* of the input, to compute */
    uint32_t multiplier;
    uint32_t other_parts; /* their bytes in each block */
    uint32_t input_step, output_step; /* from one pixel to the next; a few narrow ones may count as one */
    const mpk_helium_filter_params *params;
} mpk_helium_taps;

void mpk_helium_weigh_taps(const mpk_helium_taps *job, const int8_t *origin, int8_t *output, uint32_t pixels);

typedef struct {
    const int8_t *first, *second;
    int8_t *output;
    uint32_t count;
} mpk_helium_sum;

void mpk_helium_sum_elements(const mpk_helium_sum *job, const mpk_addition_params *params);

/* Whether the layer's params and blocks suit mpk_helium_multiply at this depth. */
bool mpk_is_helium_product(const mpk_step *step, uint32_t depth);

/* A part of a depthwise block: the biases, weights and rescales of 16 channels. */
MPK_INLINE uint32_t mpk_helium_part_bytes(uint32_t taps) {
    return 4 * MPK_HELIUM_VECTOR_BYTES + MPK_HELIUM_VECTOR_BYTES * taps + 4 * sizeof(mpk_helium_rescale);
}

MPK_INLINE void mpk_helium_describe_product(mpk_helium_product *job, const mpk_step *step, uint32_t depth) {
    job->params = step->params;
    job->blocks = step->blocks;
    job->output_step = step->operands->channels;
    job->channels = mpk_min(4 * step->end_block, job->output_step) - 4 * step->first_block;
    job->depth = depth;
}

/* How many pixels in a row, from the one whose window starts at `column`, have no padding to their left or right. */
MPK_INLINE uint32_t mpk_helium_inner_pixels(const mpk_window *window, uint32_t width, uint32_t column) {
    uint32_t last = column + (window->width - 1u) * window->dilation_x;
    return column < width && last < width ? (width - 1 - last) / window->stride_x + 1 : 0;
}

#endif
#endif
