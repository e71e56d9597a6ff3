/* What the layouts of int8 convolutions share. Their params start with an mpk_filter_params. */
#ifndef MPK_FILTER_H
#define MPK_FILTER_H

#include "../fixed_point.h"
#include "params.h"

/* Whether the layer takes one int8 input to one int8 output, with this many params, and with just enough blocks of this
   size for its channels. `block_channels` is a power of two. */
bool mpk_is_filter(const mpk_step *step, uint32_t param_count, uint32_t block_channels, uint32_t block_bytes);

/* The window's taps times `depth`, or MPK_TOO_BIG. */
MPK_INLINE uint32_t mpk_window_elements(const mpk_step *step, uint32_t depth) {
    return mpk_product(mpk_tap_count(&step->layer->window), depth);
}

/* For a kernel that lists offsets in its scratch. It trusts those, so no output may reach them. */
MPK_INLINE bool mpk_scratch_is_apart_from_output(const mpk_step *step) {
    const mpk_layer *layer = step->layer;
    const mpk_operand *output = step->operands;
    return layer->scratch >= output->offset + mpk_stored(output) ||
           output->offset >= layer->scratch + layer->scratch_bytes;
}

/* Copies all that output pixel (y, x) reads, tap after tap, with the input's zero point for the padding. */
void mpk_gather_patch(const mpk_step *step, uint32_t y, uint32_t x, int8_t *patch);

/* From an accumulator to the output. */
int8_t mpk_requantize(const mpk_step *step, uint32_t sum, int32_t multiplier, int32_t shift);

#endif
