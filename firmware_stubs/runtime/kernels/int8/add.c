/* The sum of two int8 tensors of one shape, in plain C. */
#include "add.h"

MPK_SMALL bool mpk_is_addition(const mpk_step *step, uint32_t param_count) {
    if (!mpk_has_counts(step, 1, 2, param_count)) return false;
    for (uint32_t operand = 0; operand < 3; operand++)
        if (!mpk_is_like_output(step, operand, MPK_TYPE_INT8) || step->operands[operand].width != step->operands->width)
            return false;
    return MPK_PARAMS(step, addition)->left_shift < 32;
}

MPK_INLINE int32_t scaled(int32_t value, const mpk_factor *factor) {
    return mpk_rescale(value, factor->multiplier, factor->shift);
}

/* The left shift makes room for the fractions that arise when both inputs are brought to one scale. */
int8_t mpk_add_element(const mpk_addition_params *params, int32_t first, int32_t second) {
    uint32_t a = (uint32_t)mpk_subtract(first, params->first_zero) << params->left_shift;
    uint32_t b = (uint32_t)mpk_subtract(second, params->second_zero) << params->left_shift;
    int32_t sum = mpk_add(scaled((int32_t)a, &params->first_factor), scaled((int32_t)b, &params->second_factor));
    int32_t steps = scaled(sum, &params->sum_factor);
    return (int8_t)mpk_clamp(mpk_add(steps, params->output_zero), params->low, params->high);
}

MPK_SMALL bool mpk_check_add(const mpk_step *step) {
    return mpk_is_addition(step, MPK_PARAM_COUNT(add));
}

void mpk_run_add(const mpk_step *step) {
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        int8_t *output = mpk_row(step, 0, y);
        int8_t *end = output + mpk_row_bytes(step->operands);
        const int8_t *first = mpk_row(step, 1, y);
        const int8_t *second = mpk_row(step, 2, y);
        while (output < end) *output++ = mpk_add_element(&MPK_PARAMS(step, add)->add, *first++, *second++);
    }
}
