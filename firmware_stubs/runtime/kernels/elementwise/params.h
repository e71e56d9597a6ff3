/* Generated from packager/plan/layouts/elementwise.py by tools/generate_layouts.py. */
/* Functions of single elements and of single pixels, and reductions.

   A layout with one input has it in the output's shape, unless it is a reduction. Where there are two, a and b, the
   height, width and channels of each are the output's or 1. Only reductions use scratch. */
#ifndef MPK_ELEMENTWISE_PARAMS_H
#define MPK_ELEMENTWISE_PARAMS_H

#include "../../config.h"
#include "../params.h"

/* A result is clamped, and then the output's zero point is added. */
typedef struct __attribute__((may_alias)) {
    int32_t lowest; /* counted from the zero point */
    int32_t highest;
    int32_t zero;
} mpk_output_limits;

/* Layout 16, lookup.
   Any function between types of one byte. The block holds its 256 results, by the input's bits. */
/* It has no params. */

/* Layout 17, requantize.
   Between integer types, with a slope on each side of the input's zero point. */
typedef struct __attribute__((may_alias)) {
    mpk_output_limits limits;
    int32_t input_zero;
    mpk_factor upper_factor; /* for inputs from the zero point up */
    mpk_factor lower_factor;
    int32_t lower_sign; /* what a result of the lower factor is multiplied by */
} mpk_requantize_params;

typedef struct __attribute__((may_alias)) {
    uint32_t left_shift;
    mpk_small_factor then;
} mpk_any_factor;

/* Layout 84, slopes_int16.
   As requantize, from int16 with a zero point of 0, to all of the range of int16 or int8. */
typedef struct __attribute__((may_alias)) {
    mpk_any_factor upper_factor; /* for inputs from 0 up */
    mpk_any_factor lower_factor;
    int32_t output_zero; /* for int8 */
} mpk_slopes_int16_params;

/* Layout 18, quantize.
   From float32 to a type of one or two bytes, with ties going away from zero. */
typedef struct __attribute__((may_alias)) {
    mpk_output_limits limits;
    float scale;
} mpk_quantize_params;

/* Layout 19, dequantize.
   From an integer type to float32. */
typedef struct __attribute__((may_alias)) {
    int32_t input_zero;
    float scale;
} mpk_dequantize_params;

/* Layout 20, cast.
   Between any types but int64. A float is cut towards zero and saturates at 32 bits; an integer wraps. */
/* It has no params. */

/* Layout 39, cast_int64.
   To or from int64. A float is cut towards zero and saturates at 64 bits; an integer wraps. */
/* It has no params. */

enum {
    MPK_ALGEBRAIC_CLAMP = 0, /* to [p, q] */
    MPK_ALGEBRAIC_LEAK = 1, /* multiplies what is not positive by p */
    MPK_ALGEBRAIC_ABSOLUTE = 2,
    MPK_ALGEBRAIC_NEGATE = 3,
    MPK_ALGEBRAIC_SQUARE = 4,
    MPK_ALGEBRAIC_FLOOR = 5,
    MPK_ALGEBRAIC_CEILING = 6,
    MPK_ALGEBRAIC_ROUND = 7, /* to the even number on a tie */
    MPK_ALGEBRAIC_HARD_SWISH = 8,
    MPK_ALGEBRAIC_ROOT = 9,
    MPK_ALGEBRAIC_INVERSE_ROOT = 10,
};

/* Layout 21, algebraic_float.
   A function of one float32 that needs no series. */
typedef struct __attribute__((may_alias)) {
    int32_t function; /* MPK_ALGEBRAIC_... */
    float p;
    float q;
} mpk_algebraic_float_params;

enum {
    MPK_TRANSCENDENTAL_EXP = 0,
    MPK_TRANSCENDENTAL_LOG = 1,
    MPK_TRANSCENDENTAL_LOGISTIC = 2,
    MPK_TRANSCENDENTAL_TANH = 3,
    MPK_TRANSCENDENTAL_ELU = 4,
    MPK_TRANSCENDENTAL_GELU = 5,
    MPK_TRANSCENDENTAL_GELU_BY_TANH = 6,
};

/* Layout 22, transcendental_float.
   A function of one float32 that needs a series. These have a layout of their own for the code that they bring. */
typedef struct __attribute__((may_alias)) {
    int32_t function; /* MPK_TRANSCENDENTAL_... */
} mpk_transcendental_float_params;

/* (x * multiplier) >> right_shift, with ties going up, takes an int16 to steps of 1 / (3 * 4096). */
typedef struct __attribute__((may_alias)) {
    int32_t multiplier;
    uint32_t right_shift;
} mpk_sigmoid_input;

/* Layout 23, sigmoid_int16.
   The logistic function or tanh in int16. The block holds the former as uint16[256], in steps of 1 / 24. */
typedef struct __attribute__((may_alias)) {
    int32_t is_tanh;
    mpk_sigmoid_input input;
} mpk_sigmoid_int16_params;

/* Layout 24, rsqrt_int16.
   1 / sqrt(x) in int16. */
typedef struct __attribute__((may_alias)) {
    mpk_factor factor; /* from a result with 20 fraction bits to the output */
} mpk_rsqrt_int16_params;

/* Layout 25, softmax_int16.
   Over the channels of each pixel.

   The block holds two tables of int16[513]: exp(x) on [-10, 0] and 1 / (1 + x) on [0, 1]. */
typedef struct __attribute__((may_alias)) {
    mpk_factor factor; /* from a difference to the pixel's maximum, to steps of 10 / 65535 */
} mpk_softmax_int16_params;

/* Layout 85, tabled_softmax.
   Over the channels of each pixel, from int8 to int8.

   The block holds int32[256]: the exponential, in Q0.31, of an input that lies so many steps below the maximum. */
/* It has no params. */

/* Layout 26, softmax_float.
   The softmax or its logarithm, over the channels of each pixel. */
typedef struct __attribute__((may_alias)) {
    int32_t logarithmic;
    float beta;
} mpk_softmax_float_params;

/* Layout 27, log_softmax_int8.
   Over the channels of each pixel. */
typedef struct __attribute__((may_alias)) {
    mpk_factor factor; /* from a difference to the pixel's maximum, to Q5.26 */
    int32_t lowest_difference; /* any lower one counts as nothing */
    mpk_factor inverse_factor;
} mpk_log_softmax_int8_params;

/* Layout 28, normalize_int8.
   Divides the channels of each pixel by their Euclidean length. */
typedef struct __attribute__((may_alias)) {
    int32_t input_zero;
} mpk_normalize_int8_params;

/* Layout 29, normalize_float.
   Divides the channels of each pixel by their Euclidean length. */
/* It has no params. */

enum {
    MPK_OPERATION_ADD = 0,
    MPK_OPERATION_SUBTRACT = 1,
    MPK_OPERATION_SQUARED_DIFFERENCE = 2,
    MPK_OPERATION_MULTIPLY = 3,
    MPK_OPERATION_DIVIDE = 4,
    MPK_OPERATION_PRELU = 5, /* a * b where a is negative, and else a */
    MPK_OPERATION_MINIMUM = 6,
    MPK_OPERATION_MAXIMUM = 7,
};

/* What every integer operation on a and b needs. */
typedef struct __attribute__((may_alias)) {
    mpk_output_limits limits;
    int32_t first_zero;
    int32_t second_zero;
    mpk_factor result_factor;
} mpk_binary_params;

/* Sums and differences shift and scale each input first. PRELU scales a by its factor where it leaves a. */
typedef struct __attribute__((may_alias)) {
    mpk_binary_params binary;
    int32_t operation; /* MPK_OPERATION_... */
    int32_t left_shift;
    mpk_factor first_factor;
    mpk_factor second_factor;
} mpk_operation_params;

/* Layout 30, arithmetic.
   Any operation on int8 or int16. */
typedef struct __attribute__((may_alias)) {
    mpk_operation_params exact;
} mpk_arithmetic_params;

/* Layout 31, sum_int8.
   Int8 a + b or a - b, from an estimate: (first_weight * a + second_weight * b + offset) >> fraction_bits.

   The output is that, within the limits, unless the bits shifted out are below `doubt`. Then it is the output of
   `arithmetic`. */
typedef struct __attribute__((may_alias)) {
    mpk_operation_params exact;
    int32_t first_weight;
    int32_t second_weight;
    int32_t offset;
    uint32_t fraction_bits;
    uint32_t doubt;
} mpk_sum_int8_params;

/* Layout 32, product_int8.
   Int8 a * b, where the result's factor has a shift from -22 to -1. */
typedef struct __attribute__((may_alias)) {
    mpk_binary_params binary;
} mpk_product_int8_params;

/* Layout 77, sum_int16.
   Int16 sum_factor(a_weight * a + b_sign * b_factor(2^15 * b)), for a sum or a difference with zero points of 0.

   The input a has the larger scale, whose factor is exactly one half and so needs no rounding. */
typedef struct __attribute__((may_alias)) {
    uint32_t b_operand; /* 1 or 2 */
    int32_t a_weight;
    int32_t b_sign;
    mpk_small_factor b_factor;
    mpk_small_factor sum_factor;
    int32_t low; /* the lowest output */
} mpk_sum_int16_params;

/* Layout 78, product_int16.
   Int16 a * b, with zero points of 0. */
typedef struct __attribute__((may_alias)) {
    mpk_small_factor factor;
    int32_t low; /* the lowest output */
} mpk_product_int16_params;

/* Layout 79, prelu_int8.
   Int8 a * b where a is below its zero point. The block's 256 bytes are the results for each a from there up. */
typedef struct __attribute__((may_alias)) {
    int32_t input_zero;
    int32_t slope_zero;
    int32_t output_zero;
    mpk_small_factor factor;
} mpk_prelu_int8_params;

/* Layout 33, arithmetic_float.
   Any operation on float32. */
typedef struct __attribute__((may_alias)) {
    int32_t operation; /* MPK_OPERATION_... */
    float low; /* the lowest output */
    float high;
} mpk_arithmetic_float_params;

typedef struct __attribute__((may_alias)) {
    uint32_t count;
    uint32_t stride; /* in elements */
} mpk_reduction_axis;

/* The axes within a row of the input, innermost first. Those that are not needed have a count of 1.

   A reduction steps through the input's rows. With no scratch, each row gives a row of the output. Otherwise the rows
   are reduced too, with one word for each output in the scratch. */
typedef struct __attribute__((may_alias)) {
    mpk_reduction_axis kept[3];
    mpk_reduction_axis reduced[3];
} mpk_reduction_axes;

enum {
    MPK_REDUCE_MODE_SUM = 0,
    MPK_REDUCE_MODE_MAXIMUM = 1,
    MPK_REDUCE_MODE_MINIMUM = 2,
    MPK_REDUCE_MODE_WHERE_MAXIMUM = 3, /* where it first occurs on the innermost reduced axis */
    MPK_REDUCE_MODE_WHERE_MINIMUM = 4,
};

/* Layout 34, reduce.
   A reduction of any type, except that a sum cannot take float32. */
typedef struct __attribute__((may_alias)) {
    mpk_reduction_axes axes;
    int32_t mode; /* MPK_REDUCE_MODE_... */
    mpk_output_limits limits; /* these three serve only a sum */
    int32_t start; /* what it starts from */
    mpk_factor factor;
} mpk_reduce_params;

/* Layout 35, reduce_float.
   The sum of float32 values, divided by a constant. */
typedef struct __attribute__((may_alias)) {
    mpk_reduction_axes axes;
    float divisor;
} mpk_reduce_float_params;

#endif
