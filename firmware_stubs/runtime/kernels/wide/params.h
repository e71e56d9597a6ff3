/* Generated from packager/plan/layouts/wide.py by tools/generate_layouts.py. */
/* The int16 and float32 layers, transposed convolutions and matrix products. */
#ifndef MPK_WIDE_PARAMS_H
#define MPK_WIDE_PARAMS_H

#include "../../config.h"
#include "../params.h"

/* The lowest and highest output, less its zero point; for float32, the bits of floats on either side of zero. */
typedef struct __attribute__((may_alias)) {
    int32_t low;
    int32_t high;
} mpk_wide_bounds;

/* What the params of both filters start with.

   A transposed window moves one pixel at a time over the input with stride - 1 zeros between its pixels. It starts at
   pad - (size - 1) from the output pixel, and has no dilation. */
typedef struct __attribute__((may_alias)) {
    mpk_wide_bounds bounds;
    uint32_t depth; /* the input channels of a group, or 0 for a depthwise layer */
    int32_t transposed;
} mpk_wide_filter_params;

/* Layout 52, float_filter.
   A float32 convolution of any kind; with a 1x1 window, a fully connected layer.

   A block holds up to 4 channels of one group: uint32 first input channel, first output channel and number of
   channels; float bias[4]; float weights[window height][window width][depth][4]. In a depthwise layer each of the 4
   channels reads its own input channel, and the weights are as for a depth of 1. */
typedef struct __attribute__((may_alias)) {
    mpk_wide_filter_params filter;
} mpk_float_filter_params;

/* Layout 53, integer_filter.
   As float_filter, from int16 to int16 or, unless it is depthwise, from int8 to int8.

   After its three words a block holds int64 bias[4], int32 multiplier[4], int8 shift[4] and int8 weights. */
typedef struct __attribute__((may_alias)) {
    mpk_wide_filter_params filter;
    int32_t input_zero; /* for int8 */
    int32_t output_zero;
    int32_t wide_sums; /* rescales 64 bits of each sum and not 32, with multipliers that are rounded to 16 bits */
} mpk_integer_filter_params;

/* Layout 74, int16_convolution.
   An int16 convolution without groups of channels, on a tile of pixels whose windows are copied to the scratch.

   A window's inputs form pairs, and weights of zero fill the last. The scratch has a word for each pair and pixel.

   A block holds 2 channels: int64 bias[2], int32 multiplier[2], int8 shift[2], uint16 is_quick, and then
   int8 weights[inputs][2]. A quick block has wide sums that fit 32 bits with their biases, and shifts from -31 to -2.
*/
typedef struct __attribute__((may_alias)) {
    mpk_wide_bounds bounds;
    int32_t wide_sums; /* as in integer_filter */
    uint32_t tile; /* pixels, from 1 to 3 */
    int32_t in_place; /* it needs no scratch: the tile is one input pixel, with an even number of channels */
} mpk_int16_convolution_params;

/* Layout 75, int16_depthwise.
   An int16 depthwise convolution of at least 4 channels, whose outputs are all quick as in int16_convolution.

   A block holds 4 channels, and the last one the last four: for each, int32 bias, int16 multiplier and int16 shift;
   then int8 weights[window height][window width][4].

   With a depth multiplier m, those are the input's channels, and each four have m blocks in a row. Block j of them
   gives the output channel c * m + j for each of its channels c. */
typedef struct __attribute__((may_alias)) {
    mpk_wide_bounds bounds;
    union {
        int32_t depth_multiplier;
    } optional;
} mpk_int16_depthwise_params;

/* One ordinary convolution, with strides of 1, among those that make up a transposed one. */
typedef struct __attribute__((may_alias)) {
    uint32_t layout;
    uint32_t first_param; /* counted from the first of the whole layer */
    uint32_t param_count;
    uint32_t constants; /* where its blocks start in the layer's one block */
    uint32_t block_bytes;
    uint32_t block_count;
    uint32_t height; /* these four are its window's */
    uint32_t width;
    uint32_t pad_top;
    uint32_t pad_left;
} mpk_phase;

/* Layout 76, phases.
   A transposed convolution, as an inner layer for each phase. Those may have any layout that runs no other.

   There is a phase for each output pixel (y, x) below the window's strides, in raster order. It reads the whole input,
   and gives that pixel and all that lie a whole number of strides from it. The program is a Phase for each, and then
   their params.

   The scratch starts with a band of the first phase's rows, in whole words. The rest is the inner layers' scratch. */
typedef struct __attribute__((may_alias)) {
    uint32_t band; /* the rows of a phase that are computed at a time */
    uint32_t program[];
} mpk_phases_params;

typedef struct __attribute__((may_alias)) {
    mpk_wide_bounds bounds;
    int32_t takes_maximum; /* and not the average */
} mpk_wide_pool_params;

/* Layout 54, float_pool.
   The average or the maximum of each channel over a window. Taps in the padding do not count. */
typedef struct __attribute__((may_alias)) {
    mpk_wide_pool_params pool;
} mpk_float_pool_params;

/* Layout 55, int16_pool.
   As float_pool, for int16. */
typedef struct __attribute__((may_alias)) {
    mpk_wide_pool_params pool;
} mpk_int16_pool_params;

/* Layout 56, float_matmul.
   Each output in turn is a sum of products of the two inputs' elements.

   There are 1 to 10 axes, with the stride in each input in elements. The first is summed over, and the others go
   through the output. */
/* Its params are a list of mpk_strided_axis. */

/* Layout 57, integer_matmul.
   As float_matmul, for int8 or int16. Int16 rescales 64 bits, with a multiplier that is rounded to 16. */
typedef struct __attribute__((may_alias)) {
    int32_t first_zero;
    int32_t second_zero;
    int32_t output_zero;
    mpk_factor factor;
    mpk_strided_axis axes[];
} mpk_integer_matmul_params;

#endif
