/* The sum of two int8 tensors, of which the one with the larger scale needs no rounding. */
#include "dsp.h"

#ifdef MPK_HAS_ARMV7EM_LAYOUTS
/* mpk_armv7em_finish reads the range of every layout here as that of a filter. */
MPK_STATIC_ASSERT(low_as_in_a_filter, offsetof(mpk_armv7em_add_params, low) == offsetof(mpk_filter_params, low));
MPK_STATIC_ASSERT(high_as_in_a_filter, offsetof(mpk_armv7em_add_params, high) == offsetof(mpk_filter_params, high));

MPK_SMALL bool mpk_check_armv7em_add(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 2, MPK_PARAM_COUNT(armv7em_add))) return false;
    MPK_NO_UNROLL
    for (uint32_t operand = 0; operand < 3; operand++)
        if (!mpk_is_like_output(step, operand, MPK_TYPE_INT8) || step->operands[operand].width != step->operands->width)
            return false;
    uint32_t b = MPK_PARAMS(step, armv7em_add)->b_operand;
    return b == 1 || b == 2;
}

void mpk_run_armv7em_add(const mpk_step *step) {
    uint32_t b = MPK_PARAMS(step, armv7em_add)->b_operand;
    uint32_t count = step->operands->width * step->operands->channels;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        uint32_t a = 3 - b; /* the other input */
        mpk_armv7em_add_row(step->params, mpk_row(step, a, y), mpk_row(step, b, y), mpk_row(step, 0, y), count);
    }
    mpk_armv7em_finish(step, 0, step->operands->channels);
}
#endif
