/* What the layouts in this folder share: walking through operands, and elements of any type. */
#ifndef MPK_ELEMENTS_H
#define MPK_ELEMENTS_H

#include "../fixed_point.h"
#include "../float_math.h"
#include "params.h"

/* Goes through a step in runs of consecutive outputs:

       for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) ...

   Each array has the output's entry, then the inputs'. An input broadcasts by staying where it is. */
typedef struct {
    void *at[3];         /* the run's first element */
    uint32_t count;      /* of its elements */
    uint32_t stride[3];  /* in bytes, within the run: 0 for an input that repeats */
    uint32_t advance[3]; /* in bytes, to the next pixel */
    uint32_t pixels_left, next_row, rows_at_once;
} mpk_walk;

/* A run is a pixel. With MPK_LONG_RUNS, it is the whole step where that is unbroken in every operand. */
#define MPK_LONG_RUNS true
#define MPK_PIXEL_RUNS false

void mpk_begin_walk(const mpk_step *step, mpk_walk *walk, bool join);
bool mpk_next_run(const mpk_step *step, mpk_walk *walk);

/* Whether a walk is safe: one input must have the output's shape, and two must broadcast to it. */
bool mpk_can_walk(const mpk_step *step, uint32_t inputs, uint32_t param_count);

/* The same, where every operand must have this type and the block at least these bytes. */
bool mpk_can_walk_as(const mpk_step *step, uint32_t inputs, uint32_t param_count, uint32_t type, uint32_t block_bytes);

/* A float gives its bits, and an int64 its low word. */
MPK_INLINE int32_t mpk_load(const void *at, uint32_t type) {
    if (type == MPK_TYPE_INT8) return *(const int8_t *)at;
    if (type == MPK_TYPE_INT16) return *(const mpk_half *)at;
    return mpk_is_byte_type(type) ? *(const uint8_t *)at : (int32_t)*(const mpk_word *)at;
}

/* Keeps the bits that fit. Of an int64, it sets the low word only. */
MPK_INLINE void mpk_store(void *at, uint32_t type, int32_t value) {
    if (mpk_is_byte_type(type))
        *(uint8_t *)at = (uint8_t)value;
    else if (type == MPK_TYPE_INT16)
        *(mpk_half *)at = (int16_t)value;
    else
        *(mpk_word *)at = (uint32_t)value;
}

/* The product's low word. */
MPK_INLINE int32_t mpk_times(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a * (uint32_t)b);
}

MPK_INLINE int32_t mpk_limited(int32_t steps, const mpk_output_limits *limits) {
    return mpk_add(mpk_clamp(steps, limits->lowest, limits->highest), limits->zero);
}

/* mpk_rescale for a factor in memory; in half the time where it is below 1. */
int32_t mpk_scaled(int32_t value, const mpk_factor *factor);

/* How far `value` must go left to have its highest one in bit 30; 31 for 0, and 0 where it is negative. */
uint32_t mpk_headroom(int32_t value);

#endif
