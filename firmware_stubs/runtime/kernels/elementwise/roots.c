/* The layouts that divide by a square root. */
#include "elements.h"

/* 1 / sqrt(value) as a factor, times 2^extra_shift. Below 2, it is that of 1. */
static MPK_SMALL void inverse_root(int32_t value, int32_t extra_shift, mpk_factor *factor) {
    const int32_t three_halves = 3 << 27; /* in Q3.28 */
    const int32_t root_half = 1518500250; /* in Q0.31 */
    int32_t multiplier = INT32_MAX;
    int32_t shift = 0;
    if (value > 1) {
        /* Bring the value between 2^27 and 2^29 by factors of 4, each of which halves or doubles the result. */
        for (shift = -11; value >= 1 << 29; value >>= 2) shift--;
        for (; value < 1 << 27; value <<= 2) shift++;
        /* Five of Newton's steps, from 1: root = 3/2 * root - value/2 * root^3. */
        int32_t half = (value + 2) >> 2;
        int32_t root = 1 << 28;
        for (int round = 0; round < 5; round++) {
            int32_t cube = mpk_shift_left(mpk_multiply(mpk_multiply(root, root), root), 6);
            root = mpk_shift_left(mpk_subtract(mpk_multiply(three_halves, root), mpk_multiply(half, cube)), 3);
        }
        multiplier = mpk_multiply(root, root_half);
        for (; shift > 0; shift--) multiplier = mpk_add(multiplier, multiplier);
    }
    factor->multiplier = multiplier;
    factor->shift = shift + extra_shift;
}

MPK_SMALL bool mpk_check_rsqrt_int16(const mpk_step *step) {
    return mpk_can_walk_as(step, 1, MPK_PARAM_COUNT(rsqrt_int16), MPK_TYPE_INT16, 0);
}

MPK_SMALL void mpk_run_rsqrt_int16(const mpk_step *step) {
    enum { FRACTION_BITS = 20 };
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        mpk_half *output = walk.at[0];
        const mpk_half *input = walk.at[1];
        const mpk_half *end = output + walk.count;
        while (output != end) {
            int32_t x = *input++;
            mpk_factor root;
            inverse_root(x, FRACTION_BITS, &root);
            int32_t steps = INT16_MAX;
            if (x > 0) {
                int32_t result = mpk_scaled(1, &root);
                steps = mpk_scaled(result, &MPK_PARAMS(step, rsqrt_int16)->factor);
            }
            *output++ = (int16_t)mpk_clamp(steps, INT16_MIN, INT16_MAX);
        }
    }
}

MPK_SMALL bool mpk_check_normalize_int8(const mpk_step *step) {
    return mpk_can_walk_as(step, 1, MPK_PARAM_COUNT(normalize_int8), MPK_TYPE_INT8, 0);
}

MPK_SMALL void mpk_run_normalize_int8(const mpk_step *step) {
    enum { OUTPUT_FRACTION_BITS = 7 };
    int32_t zero = (int8_t)MPK_PARAMS(step, normalize_int8)->input_zero;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_PIXEL_RUNS); mpk_next_run(step, &walk);) {
        int8_t *output = walk.at[0];
        const int8_t *input = walk.at[1];
        const int8_t *end = input + walk.count;
        int32_t squares = 0;
        mpk_factor factor;
        for (const int8_t *x = input; x != end; x++) squares = mpk_add(squares, (*x - zero) * (*x - zero));
        inverse_root(squares, OUTPUT_FRACTION_BITS, &factor);
        while (input != end) *output++ = (int8_t)mpk_clamp(mpk_scaled(*input++ - zero, &factor), INT8_MIN, INT8_MAX);
    }
}

MPK_SMALL bool mpk_check_normalize_float(const mpk_step *step) {
    return mpk_can_walk_as(step, 1, 0, MPK_TYPE_FLOAT32, 0);
}

MPK_SMALL void mpk_run_normalize_float(const mpk_step *step) {
    const float shortest = 1e-6f; /* so that a pixel of zeros stays one */
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_PIXEL_RUNS); mpk_next_run(step, &walk);) {
        mpk_float *output = walk.at[0];
        const mpk_float *input = walk.at[1];
        const mpk_float *end = input + walk.count;
        float squares = 0;
        for (const mpk_float *x = input; x != end; x++) squares += *x * *x;
        float inverse = 1 / mpk_clampf(mpk_sqrtf(squares), shortest, mpk_float_of(MPK_FLOAT_INFINITY));
        while (input != end) *output++ = *input++ * inverse;
    }
}
