/* Activations of a whole gate at once, so that their constants stay in registers. They give the very bits of
   mpk_logisticf and mpk_tanhf, which take over for the rare value that is huge or not a number. */
#include "float_gates.h"

#define MODERATE 40.0f /* up to twice this, exp(x) and exp(-x) are normal floats */

MPK_INLINE bool is_below(uint32_t bits, float size) {
    return MPK_FLOAT_SIZE(bits) < MPK_FLOAT_SIZE(mpk_bits_of(size));
}

MPK_INLINE float moderate_exp(float x) {
    int32_t n;
    float series = mpk_exp_in_parts(x, &n);
    return mpk_times_power_of_two(series, n);
}

MPK_INLINE float logistic(float x) {
    if (__builtin_expect(!is_below(mpk_bits_of(x), MODERATE), 0)) return mpk_logisticf(x);
    return 1 / (1 + moderate_exp(-x));
}

MPK_INLINE float tangent(float x) {
    if (is_below(mpk_bits_of(x), MPK_SMALL_TANH)) return mpk_small_tanh(x);
    if (__builtin_expect(!is_below(mpk_bits_of(x), MODERATE), 0)) return mpk_tanhf(x);
    return mpk_tanh_from(moderate_exp(__builtin_fabsf(x) * -2), x);
}

static MPK_SMALL float piecewise_linear(float x, int32_t function) {
    if (function == MPK_GATE_FUNCTION_RELU) return mpk_clampf(x, 0, mpk_float_of(MPK_FLOAT_INFINITY));
    if (function == MPK_GATE_FUNCTION_LINEAR) return x;
    /* Chosen as bits, since a choice between floats may become a table in read-only data. */
    uint32_t slope = function == MPK_GATE_FUNCTION_HARD_SIGMOID ? mpk_bits_of(1.0f / 6) : mpk_bits_of(0.2f);
    return mpk_clampf(x * mpk_float_of(slope) + 0.5f, 0, 1);
}

void mpk_activate_all(mpk_float *results, const mpk_float *values, uint32_t count, int32_t function) {
    const mpk_float *end = values + count;
    if (function == MPK_GATE_FUNCTION_SIGMOID) {
        MPK_NO_UNROLL
        do *results++ = logistic(*values++);
        while (values != end);
    } else if (function == MPK_GATE_FUNCTION_TANH) {
        MPK_NO_UNROLL
        do *results++ = tangent(*values++);
        while (values != end);
    } else {
        MPK_NO_UNROLL
        do *results++ = piecewise_linear(*values++, function);
        while (values != end);
    }
}
