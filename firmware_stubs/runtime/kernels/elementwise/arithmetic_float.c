/* Float arithmetic on two operands that broadcast. */
#include "elements.h"

MPK_SMALL bool mpk_check_arithmetic_float(const mpk_step *step) {
    return mpk_can_walk_as(step, 2, MPK_PARAM_COUNT(arithmetic_float), MPK_TYPE_FLOAT32, 0) &&
           (uint32_t)MPK_PARAMS(step, arithmetic_float)->operation <= MPK_OPERATION_MAXIMUM;
}

MPK_INLINE float combined(float a, float b, int32_t operation) {
    uint32_t first = mpk_bits_of(a);
    uint32_t second = mpk_bits_of(b);
    switch (operation) {
    case MPK_OPERATION_ADD: return a + b;
    case MPK_OPERATION_SUBTRACT: return a - b;
    case MPK_OPERATION_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case MPK_OPERATION_MULTIPLY: return a * b;
    case MPK_OPERATION_DIVIDE: return a / b;
    case MPK_OPERATION_PRELU: return mpk_float_order(first) >= 0 ? a : a * b;
    default: {
        if (mpk_is_nan(first) || mpk_is_nan(second)) return mpk_float_of(MPK_FLOAT_NAN);
        bool first_is_lower = mpk_float_order(first) < mpk_float_order(second);
        return first_is_lower == (operation == MPK_OPERATION_MINIMUM) ? a : b;
    }
    }
}

MPK_INLINE void combine_run(const mpk_walk *walk, int32_t operation) {
    const uint8_t *first = walk->at[1];
    const uint8_t *second = walk->at[2];
    uint32_t first_stride = walk->stride[1];
    uint32_t second_stride = walk->stride[2];
    mpk_float *output = walk->at[0];
    const mpk_float *end = output + walk->count;
    MPK_NO_UNROLL
    do {
        *output++ = combined(*(const mpk_float *)first, *(const mpk_float *)second, operation);
        first += first_stride;
        second += second_stride;
    } while (output != end);
}

static MPK_NOINLINE MPK_SMALL void combine_any_run(const mpk_walk *walk, int32_t operation) {
    combine_run(walk, operation);
}

void mpk_run_arithmetic_float(const mpk_step *step) {
    const mpk_arithmetic_float_params *params = step->params;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        /* The commonest operations have loops of their own. */
        if (params->operation == MPK_OPERATION_ADD)
            combine_run(&walk, MPK_OPERATION_ADD);
        else if (params->operation == MPK_OPERATION_SUBTRACT)
            combine_run(&walk, MPK_OPERATION_SUBTRACT);
        else if (params->operation == MPK_OPERATION_MULTIPLY)
            combine_run(&walk, MPK_OPERATION_MULTIPLY);
        else
            combine_any_run(&walk, params->operation);
        if (mpk_are_bounds(mpk_bits_at(&params->low), mpk_bits_at(&params->high)))
            mpk_clamp_floats(walk.at[0], walk.at[0], walk.count, params->low, params->high);
    }
}
