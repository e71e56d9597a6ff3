/* Takes a step's output pixels in order, and finds the taps of each that lie inside the input. */
#ifndef MPK_PATCH_H
#define MPK_PATCH_H

#include "../../kernel.h"
#include "params.h"

/* Along one axis: where the first tap lies in the input and in the weights, and the steps to the next, in bytes. */
typedef struct {
    uint32_t count, input, input_step, weights, weight_step;
} mpk_taps;

typedef struct {
    mpk_taps rows, columns;
    const uint8_t *ring; /* the input's first stored row */
    uint32_t ring_bytes;
    uint8_t *output; /* the pixel */
    uint32_t y, next_x, tap_bytes;
    bool transposed;
} mpk_patch;

/* What every filter's blocks start with. */
typedef struct {
    uint32_t input, output; /* the first channel of each */
    uint32_t lanes;
} mpk_channels;

/* `tap_bytes` is what one tap takes in a block's weights. */
void mpk_begin_patches(const mpk_step *step, mpk_patch *patch, uint32_t tap_bytes, bool transposed);

/* Moves on to the next pixel, which at first is the step's first. Returns false after the last. */
bool mpk_next_patch(const mpk_step *step, mpk_patch *patch);

/* Runs the statement after it for each tap, with `at` as its pixel's offset in the ring and `tap` in the weights. */
#define MPK_EACH_TAP(patch, at, tap)                                                                                  \
    MPK_NO_UNROLL                                                                                                     \
    for (uint32_t rows_left = (patch)->rows.count, row = (patch)->rows.input, row_tap = (patch)->rows.weights;        \
         rows_left--; row = mpk_row_below(patch, row), row_tap += (patch)->rows.weight_step)                          \
        MPK_NO_UNROLL                                                                                                 \
    for (uint32_t left = (patch)->columns.count, at = row + (patch)->columns.input,                                   \
                  tap = row_tap + (patch)->columns.weights;                                                           \
         left--; at += (patch)->columns.input_step, tap += (patch)->columns.weight_step, (void)tap)

MPK_INLINE uint32_t mpk_row_below(const mpk_patch *patch, uint32_t row) {
    MPK_ASSERT(row < patch->ring_bytes && patch->rows.input_step < patch->ring_bytes);
    row += patch->rows.input_step;
    return row < patch->ring_bytes ? row : row - patch->ring_bytes;
}

/* Makes one tap of a row's taps where nothing lies between them. Returns the input elements that a tap then has. */
MPK_INLINE uint32_t mpk_join_columns(mpk_patch *patch, uint32_t depth, uint32_t element_bytes) {
    mpk_taps *columns = &patch->columns;
    if (columns->input_step != depth * element_bytes || columns->weight_step != patch->tap_bytes || !columns->count)
        return depth;
    depth *= columns->count;
    columns->count = 1;
    return depth;
}

/* Whether a filter has one input of its output's type, these params, and blocks with this much before the weights. */
bool mpk_is_wide_filter(const mpk_step *step, uint32_t param_count, uint32_t header_bytes, uint32_t weight_bytes);

/* The validator does not read blocks, so a filter skips one whose channels are not all there. */
MPK_INLINE bool mpk_has_channels(const mpk_step *step, const mpk_channels *channels) {
    uint32_t depth = MPK_PARAMS(step, wide_filter)->depth;
    uint32_t outputs = step->operands->channels;
    return channels->input <= step->operands[1].channels - (depth ? depth : 4) && channels->output < outputs &&
           channels->lanes <= 4 && channels->output + channels->lanes <= outputs;
}

#endif
