/* Up to 4 pixels by 8 channels, on their way from inputs through sums to outputs. */
#ifndef MPK_SCALAR_TILE_H
#define MPK_SCALAR_TILE_H

#include "walk.h"

enum { MPK_TILE_PIXELS = 4, MPK_TILE_LANES = 8, MPK_TILE_SUM_BYTES = 4 * MPK_TILE_PIXELS * MPK_TILE_LANES };

/* offsets.h has the places of the fields of these two structs. */
typedef struct {
    uint32_t bias[MPK_TILE_LANES];
    uint32_t multiplier[MPK_TILE_LANES];
    int8_t shift[MPK_TILE_LANES];
    int8_t weights[][MPK_TILE_LANES];
} mpk_tile_block;

typedef struct {
    mpk_word *inputs; /* in the scratch, 16 bytes to a slot; at least one slot */
    mpk_word *sums;   /* [lane][pixel], right after the last slot */
    const mpk_tile_block *block;
    uint32_t channel; /* of the first lane */
    uint32_t lanes;   /* at least 1 */
    uint32_t pixels;  /* at least 1; with 1 or 2, only the first two pixels' inputs are valid */
    int8_t *outputs[MPK_TILE_PIXELS];
    const mpk_filter_params *params;
} mpk_tile;

MPK_INLINE void mpk_start_tile(mpk_tile *tile, const mpk_step *step, uint32_t slots) {
    tile->params = step->params;
    tile->inputs = mpk_scratch(step);
    tile->sums = tile->inputs + 4 * slots;
}

/* Fills the sums, from slots that hold two elements of the first pair of pixels and then of the second. A word is one
   pixel's element plus 65536 times the next pixel's. */
void mpk_sum_pairs(const mpk_tile *tile);

/* Fills the sums, from slots that hold one tap's offset for each pixel. Lane i reads at that offset from input + i. */
void mpk_sum_taps(const mpk_tile *tile, const int8_t *input);

/* Requantizes the sums with one multiplication each, and writes the outputs. Returns a bit for each sum that needs
   more than that, in the order of the sums. */
uint32_t mpk_finish_quickly(const mpk_tile *tile, const uint32_t *multipliers, const int8_t *shifts);

/* Writes the outputs of those sums again, exactly. */
void mpk_finish_doubts(const mpk_tile *tile, const uint32_t *multipliers, const int8_t *shifts, uint32_t doubts);

MPK_INLINE void mpk_finish_tile(const mpk_tile *tile, const uint32_t *multipliers, const int8_t *shifts) {
    MPK_ASSERT(tile->lanes >= 1 && tile->lanes <= MPK_TILE_LANES);
    MPK_ASSERT(tile->pixels >= 1 && tile->pixels <= MPK_TILE_PIXELS);
    uint32_t doubts = mpk_finish_quickly(tile, multipliers, shifts);
    if (doubts) mpk_finish_doubts(tile, multipliers, shifts, doubts);
}

/* Points the tile at the step's first block. Returns the channel at which the step ends. */
MPK_INLINE uint32_t mpk_first_block(mpk_tile *tile, const mpk_step *step) {
    uint32_t end = MPK_TILE_LANES * step->end_block;
    tile->block = (const mpk_tile_block *)(const void *)step->blocks;
    tile->channel = MPK_TILE_LANES * step->first_block;
    return mpk_min(end, step->operands->channels);
}

/* Counts the block's lanes, if there is such a block. */
MPK_INLINE bool mpk_has_block(mpk_tile *tile, uint32_t end) {
    int32_t left = (int32_t)end - (int32_t)tile->channel;
    tile->lanes = (uint32_t)(left < MPK_TILE_LANES ? left : MPK_TILE_LANES);
    return left > 0;
}

/* Writes the block's outputs, and moves on. */
MPK_INLINE void mpk_leave_block(mpk_tile *tile, const mpk_step *step) {
    mpk_finish_tile(tile, tile->block->multiplier, tile->block->shift);
    tile->block = (const mpk_tile_block *)(const void *)((const uint8_t *)tile->block + step->layer->block_bytes);
    tile->channel += MPK_TILE_LANES;
}

#endif
