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

MPK_SMALL void mpk_run_arithmetic_float(const mpk_step *step) {
    const mpk_arithmetic_float_params *params = step->params;
    int32_t operation = params->operation;
    float low = mpk_float_of(mpk_bits_at(&params->low));
    float high = mpk_float_of(mpk_bits_at(&params->high));
    bool clamps = mpk_bits_of(-low) != MPK_FLOAT_INFINITY || mpk_bits_of(high) != MPK_FLOAT_INFINITY;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        mpk_float *output = walk.at[0];
        const mpk_float *first = walk.at[1];
        const mpk_float *second = walk.at[2];
        const mpk_float *end = output + walk.count;
        for (; output != end; first += walk.stride[1] / sizeof(float), second += walk.stride[2] / sizeof(float)) {
            float result = combined(*first, *second, operation);
            *output++ = clamps ? mpk_clampf(result, low, high) : result;
        }
    }
}
