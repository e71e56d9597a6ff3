/* What the layouts of int8 convolutions share. Their params start with an mpk_filter_params. */
#ifndef MPK_FILTER_H
#define MPK_FILTER_H

#include "../fixed_point.h"
#include "params.h"

/* Whether the layer takes one int8 input to one int8 output, with this many params, and with just enough blocks of this
   size for its channels. `block_channels` is a power of two. */
bool mpk_is_filter(const mpk_step *step, uint32_t param_count, uint32_t block_channels, uint32_t block_bytes);

MPK_INLINE uint32_t mpk_tap_count(const mpk_window *window) {
    return (uint32_t)window->height * window->width;
}

/* The window's taps times `depth`, or MPK_TOO_BIG. */
MPK_INLINE uint32_t mpk_window_elements(const mpk_step *step, uint32_t depth) {
    return mpk_product(mpk_tap_count(&step->layer->window), depth);
}

/* Copies all that output pixel (y, x) reads, tap after tap, with the input's zero point for the padding. */
void mpk_gather_patch(const mpk_step *step, uint32_t y, uint32_t x, int8_t *patch);

/* From an accumulator to the output. */
int8_t mpk_requantize(const mpk_step *step, uint32_t sum, int32_t multiplier, int32_t shift);

#endif
