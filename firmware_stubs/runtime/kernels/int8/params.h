/* Generated from packager/plan/layouts/int8.py by tools/generate_layouts.py. */
/* The plain int8 layouts, which serve every core and every shape. */
#ifndef MPK_INT8_PARAMS_H
#define MPK_INT8_PARAMS_H

#include "../../config.h"
#include "../params.h"

/* Layout 1, copy.
   Copies a run of bytes between tensors of any types. */
typedef struct __attribute__((may_alias)) {
    uint32_t byte_count;
    uint32_t offsets[2]; /* in bytes, by operand: in the output, then in the input */
} mpk_copy_params;

/* What the params of every int8 convolution start with. */
typedef struct __attribute__((may_alias)) {
    int32_t input_zero;
    int32_t output_zero;
    int32_t low; /* the lowest output */
    int32_t high;
} mpk_filter_params;

/* Layout 2, convolution.
   Convolution, grouped or not; with a 1x1 window, a fully connected layer.

   A block holds 4 channels: int32 bias[4], int32 multiplier[4], int8 shift[4], then
   int8 weights[window height][window width][group_inputs][4]. */
typedef struct __attribute__((may_alias)) {
    mpk_filter_params filter;
    int32_t weight_zero;
    uint32_t group_inputs; /* the channels of one group */
    uint32_t group_outputs;
} mpk_convolution_params;

/* Each input, less its zero point, is shifted left and scaled by its factor. Their sum is scaled again. */
typedef struct __attribute__((may_alias)) {
    int32_t first_zero;
    int32_t output_zero;
    int32_t low; /* the lowest output */
    int32_t high;
    uint32_t left_shift;
    mpk_factor first_factor;
    int32_t second_zero;
    mpk_factor second_factor;
    mpk_factor sum_factor;
} mpk_addition_params;

/* Layout 3, add.
   The sum of two int8 tensors of one shape. */
typedef struct __attribute__((may_alias)) {
    mpk_addition_params add;
} mpk_add_params;

enum {
    MPK_POOL_MODE_AVERAGE = 0,
    MPK_POOL_MODE_MAXIMUM = 1,
    MPK_POOL_MODE_RESCALED_SUM = 2, /* only for global_pool */
};

/* Layout 4, pool.
   The average or the maximum of each channel over a window. Taps in the padding do not count. */
typedef struct __attribute__((may_alias)) {
    int32_t mode; /* MPK_POOL_MODE_... */
    int32_t low; /* the lowest output */
    int32_t high;
} mpk_pool_params;

/* Layout 5, global_pool.
   Pools over all pixels. It steps through the input's rows, with one int32 for each channel in the scratch. */
typedef struct __attribute__((may_alias)) {
    int32_t mode; /* MPK_POOL_MODE_... */
    int32_t low; /* the lowest output */
    int32_t high;
    int32_t start; /* what each channel's total starts from */
    mpk_factor factor; /* for a rescaled sum; for an average, its multiplier is the divisor */
    int32_t output_zero;
} mpk_global_pool_params;

/* Layout 6, softmax.
   Over the channels of each pixel, from int8 to int8 or int16. */
typedef struct __attribute__((may_alias)) {
    mpk_factor factor; /* from a difference to the pixel's maximum, to Q5.26 */
    int32_t lowest_difference; /* any lower one counts as nothing */
} mpk_softmax_params;

#endif
