/* What these layouts share. Their innermost routines exist twice: in a .S file and, for other cores, in portable.c. */
#ifndef MPK_ARMV7EM_DSP_H
#define MPK_ARMV7EM_DSP_H

#include "../int8/filter.h"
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
    uint32_t later_groups;
    int32_t zero_point;
    uint32_t shifts; /* a byte for each channel of a block, or 0 where each block has its own rescales */
    int32_t multiplier; /* doubled; it goes with those shifts */
    uint32_t even_start; /* of the sums of even channels */
    uint32_t odd_start;  /* of those of odd channels, or of the mixed sums */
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

void mpk_armv7em_add_row(const mpk_armv7em_add_params *params, const int8_t *a, const int8_t *b, int8_t *output,
                         uint32_t count);

/* Those routines only saturate to int8. This narrows these channels of the step's rows to the layer's range. */
void mpk_armv7em_clamp(const mpk_step *step, uint32_t first_channel, uint32_t channels);

MPK_INLINE void mpk_armv7em_finish(const mpk_step *step, uint32_t first_channel, uint32_t channels) {
    if (MPK_PARAMS(step, filter)->low > INT8_MIN || MPK_PARAMS(step, filter)->high < INT8_MAX)
        mpk_armv7em_clamp(step, first_channel, channels);
}

/* A word with the value's low halfword in each of its two. */
MPK_INLINE uint32_t mpk_in_both_halves(uint32_t value) {
    return (uint16_t)value * 0x00010001u;
}

#endif
#endif
