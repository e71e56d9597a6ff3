/* What these layouts share. Their innermost routines exist twice: in a .S file and, for other cores, in portable.c. */
#ifndef MPK_ARMV7EM_DSP_H
#define MPK_ARMV7EM_DSP_H

#include "../int8/filter.h"
#include "offsets.h"
#include "params.h"

#ifdef MPK_HAS_ARMV7EM_LAYOUTS

/* Whether a filter has its optional param, the weights' zero point; and how many params it must then have. */
#define MPK_HAS_WEIGHT_ZERO(step, name) ((step)->layer->param_count > MPK_REQUIRED_PARAM_COUNT(name))
#define MPK_DSP_PARAM_COUNT(step, name) (MPK_REQUIRED_PARAM_COUNT(name) + (MPK_HAS_WEIGHT_ZERO(step, name) ? 1 : 0))

/* A job is all that an assembly routine needs for a step. offsets.h has the places of their fields. */

typedef struct {
    const uint8_t *blocks;
    uint32_t channels;    /* to compute, at least 1 */
    uint32_t pixel_bytes; /* of the output */
    int32_t zero_point;
    mpk_word *tile; /* for each group, bytes 0 and 2 of each pixel as halfwords, then bytes 1 and 3 */
    uint32_t later_groups; /* all but the first */
} mpk_tile_job;

/* These fill consecutive output pixels. */
void mpk_armv7em_tile_of_1(const mpk_tile_job *job, int8_t *output);
void mpk_armv7em_tile_of_2(const mpk_tile_job *job, int8_t *output);
void mpk_armv7em_tile_of_3(const mpk_tile_job *job, int8_t *output);

typedef struct {
    const uint8_t *blocks;
    uint32_t channels;
    uint32_t second_group; /* its offset in the input */
    uint32_t shifts; /* a byte for each channel of a block, or 0 where each block has its own rescales */
    int32_t zero_point;
    int32_t multiplier; /* doubled; it goes with those shifts */
    uint32_t even_start; /* of the sums of even channels */
    uint32_t odd_start;  /* of those of odd channels, or of the mixed sums */
    uint32_t later_groups;
} mpk_dense_job;

void mpk_armv7em_dense_pairs(const mpk_dense_job *job, const int8_t *input, int8_t *output);
void mpk_armv7em_dense_bytes(const mpk_dense_job *job, const int8_t *input, int8_t *output);

typedef struct {
    const uint8_t *blocks;
    const mpk_word *taps; /* where each tap's channels lie, counted from `origin` */
    uint32_t tap_count;
    int32_t zero_point;
    uint32_t channels;                /* at least 4 */
    uint32_t output_step, input_step; /* from one pixel to the next */
    int32_t any_shift;
    uint32_t weight_offsets; /* with any_shift, added to the weights; the same in both halfwords */
} mpk_depthwise_job;

void mpk_armv7em_depthwise_pixels(const mpk_depthwise_job *job, const uint8_t *origin, int8_t *output, uint32_t pixels);

/* The block of armv7em_sliding. */
typedef struct __attribute__((may_alias)) {
    uint32_t multiplier;
    int16_t shift, last_weight;
    uint32_t bias;
    int8_t weights[8];
} mpk_dsp_sliding_block;

typedef struct {
    const int8_t *rows[3]; /* each just past the columns that the loop takes, which a negative offset counts up to */
    int32_t zero_point;
    uint32_t multiplier; /* room for the assembly */
    const mpk_dsp_sliding_block *blocks;
    uint32_t weight_offsets; /* added to the weights; the same in both halfwords */
    const mpk_dsp_sliding_block *blocks_end;
    int32_t column_rewind, output_rewind; /* from where one channel's loop ends to where the next channel starts */
    uint32_t edges;                       /* SLIDING_PADS_ROWS and SLIDING_PADS_LEFT */
    uint32_t padding;                     /* the input's zero point, in both halfwords */
    uint32_t pads_right;                  /* a last window follows the loop, with padding for its right column */
    uint32_t upper_padded;  /* all ones in the low halfword where the top row is padding; in the high, for the middle */
    uint32_t bottom_padded; /* any number but 0 where that row is */
    uint32_t steps;         /* from one pixel to the next: the input's in the high halfword, the output's in the low */
} mpk_sliding_job;

/* Each writes some channels of one row. `column` is the first input's offset from the job's rows. */
void mpk_armv7em_slide_by_1(const mpk_sliding_job *job, int32_t column, int8_t *output);
void mpk_armv7em_slide_by_1_rectified(const mpk_sliding_job *job, int32_t column, int8_t *output);
void mpk_armv7em_slide_by_2(const mpk_sliding_job *job, int32_t column, int8_t *output);

void mpk_armv7em_add_row(const mpk_armv7em_add_params *params, const int8_t *a, const int8_t *b, int8_t *output,
                         uint32_t count);

/* Those routines only saturate to int8. This narrows these channels of the step's rows to the layer's range. */
void mpk_armv7em_clamp(const mpk_step *step, uint32_t first_channel, uint32_t channels);

MPK_INLINE void mpk_armv7em_finish(const mpk_step *step, uint32_t first_channel, uint32_t channels) {
    if (MPK_PARAMS(step, filter)->low > INT8_MIN || MPK_PARAMS(step, filter)->high < INT8_MAX)
        mpk_armv7em_clamp(step, first_channel, channels);
}

/* Writes a pixel of padding, of at least four channels, at this offset in the arena. */
MPK_INLINE void mpk_fill_with_input_zero(const mpk_step *step, uint32_t offset, uint32_t channels) {
    uint32_t zero_points = mpk_in_every_byte(MPK_PARAMS(step, filter)->input_zero);
    uint8_t *at = step->arena + offset;
    uint8_t *stop = at + channels - 4;
    MPK_NO_UNROLL
    for (; at < stop; at += 4) mpk_store_loose(at, zero_points);
    mpk_store_loose(stop, zero_points); /* the last word may cover some bytes again */
}

/* Whether every negative sum ends as the lowest output, as after a ReLU. It then does not matter how those round. */
MPK_INLINE bool mpk_is_rectified(const mpk_filter_params *params) {
    return params->low >= params->output_zero;
}

/* A word with the value's low halfword in each of its two. */
MPK_INLINE uint32_t mpk_in_both_halves(uint32_t value) {
    return (uint16_t)value * 0x00010001u;
}

#endif
#endif
