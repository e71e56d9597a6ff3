/* Functions of one float. Those that need a series are a layout of their own, for the code that they bring. */
#include "elements.h"

MPK_INLINE float absolute(float x) {
    return mpk_float_of(mpk_bits_of(x) & ~MPK_FLOAT_SIGN);
}

MPK_INLINE int32_t order(float x) {
    return mpk_float_order(mpk_bits_of(x));
}

static MPK_SMALL float whole_number(float x, int32_t function) {
    uint32_t sign = mpk_bits_of(x) & MPK_FLOAT_SIGN;
    if (order(absolute(x)) >= order(0x1p23f)) return x;
    /* From 2^23 on, a float has no digits for a fraction. So adding that rounds to a whole number. */
    float nearest = mpk_float_of(mpk_bits_of(absolute(x) + 0x1p23f - 0x1p23f) | sign);
    if (function == MPK_ALGEBRAIC_FLOOR && order(nearest) > order(x)) nearest -= 1;
    if (function == MPK_ALGEBRAIC_CEILING && order(nearest) < order(x)) nearest += 1;
    return mpk_float_of(mpk_bits_of(nearest) | sign); /* a zero keeps the sign of x */
}

/* Any but a clamp. */
MPK_INLINE float algebraic(float x, int32_t function, float p) {
    switch (function) {
    case MPK_ALGEBRAIC_LEAK: return order(x) > 0 ? x : x * p;
    case MPK_ALGEBRAIC_ABSOLUTE: return absolute(x);
    case MPK_ALGEBRAIC_NEGATE: return -x;
    case MPK_ALGEBRAIC_SQUARE: return x * x;
    case MPK_ALGEBRAIC_HARD_SWISH: return x * mpk_clampf(x + 3, 0, 6) / 6;
    case MPK_ALGEBRAIC_ROOT: return mpk_sqrtf(x);
    case MPK_ALGEBRAIC_INVERSE_ROOT: return 1 / mpk_sqrtf(x);
    default: return whole_number(x, function);
    }
}

MPK_SMALL bool mpk_check_algebraic_float(const mpk_step *step) {
    return mpk_can_walk_as(step, 1, MPK_PARAM_COUNT(algebraic_float), MPK_TYPE_FLOAT32, 0) &&
           (uint32_t)MPK_PARAMS(step, algebraic_float)->function <= MPK_ALGEBRAIC_INVERSE_ROOT;
}

MPK_SMALL void mpk_run_algebraic_float(const mpk_step *step) {
    const mpk_algebraic_float_params *params = step->params;
    int32_t function = params->function;
    float p = params->p;
    float q = params->q;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        mpk_float *output = walk.at[0];
        const mpk_float *input = walk.at[1];
        const mpk_float *end = output + walk.count;
        if (function == MPK_ALGEBRAIC_CLAMP)
            mpk_clamp_floats(output, input, walk.count, p, q);
        else
            while (output != end) *output++ = algebraic(*input++, function, p);
    }
}

/* The normal distribution's share below x, within 1e-7: formula 26.2.17 of Abramowitz and Stegun. */
MPK_INLINE float normal_share(float x) {
    float t = 1 / (1 + 0.2316419f * absolute(x));
    float series = t * (0.31938153f + t * (-0.35656378f + t * (1.78147794f + t * (-1.82125598f + t * 1.33027443f))));
    float tail = series * 0.39894228f * mpk_expf(x * x * -0.5f);
    return order(x) < 0 ? tail : 1 - tail;
}

MPK_INLINE float transcendental(float x, int32_t function) {
    switch (function) {
    case MPK_TRANSCENDENTAL_EXP: return mpk_expf(x);
    case MPK_TRANSCENDENTAL_LOG: return mpk_logf(x);
    case MPK_TRANSCENDENTAL_LOGISTIC: return mpk_logisticf(x);
    case MPK_TRANSCENDENTAL_TANH: return mpk_tanhf(x);
    case MPK_TRANSCENDENTAL_ELU: return order(x) < 0 ? mpk_expf(x) - 1 : x;
    case MPK_TRANSCENDENTAL_GELU: return x * normal_share(x);
    /* GELU by way of (1 + tanh y) / 2, which is the logistic function at 2y. */
    default: return x * mpk_logisticf(1.59576912f * x * (1 + 0.044715f * x * x));
    }
}

MPK_SMALL bool mpk_check_transcendental_float(const mpk_step *step) {
    return mpk_can_walk_as(step, 1, MPK_PARAM_COUNT(transcendental_float), MPK_TYPE_FLOAT32, 0) &&
           (uint32_t)MPK_PARAMS(step, transcendental_float)->function <= MPK_TRANSCENDENTAL_GELU_BY_TANH;
}

MPK_SMALL void mpk_run_transcendental_float(const mpk_step *step) {
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        mpk_float *output = walk.at[0];
        const mpk_float *input = walk.at[1];
        const mpk_float *end = output + walk.count;
        while (output != end) *output++ = transcendental(*input++, MPK_PARAMS(step, transcendental_float)->function);
    }
}
