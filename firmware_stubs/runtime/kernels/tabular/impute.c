/* Fills in missing values. */
#include "../float_math.h"
#include "params.h"

enum { OUTPUT, INPUT };

MPK_SMALL bool mpk_check_impute(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(impute))) return false;
    const mpk_operand *output = step->operands + OUTPUT;
    return output->type == MPK_TYPE_FLOAT32 && mpk_is_like_output(step, INPUT, MPK_TYPE_FLOAT32) &&
           output->width == 1 && step->layer->block_count == 1 && step->layer->block_bytes >= 4 * output->channels;
}

MPK_INLINE bool are_equal(uint32_t first, uint32_t second) {
    bool both_are_zero = MPK_FLOAT_SIZE(first | second) == 0;
    return first == second || both_are_zero || (mpk_is_nan(first) && mpk_is_nan(second));
}

void mpk_run_impute(const mpk_step *step) {
    uint32_t missing = mpk_bits_at(&MPK_PARAMS(step, impute)->missing);
    const mpk_word *fillings = (const void *)step->blocks;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        mpk_word *output = mpk_row(step, OUTPUT, y);
        const mpk_word *input = mpk_row(step, INPUT, y);
        MPK_NO_UNROLL
        for (uint32_t channel = 0; channel < step->operands[OUTPUT].channels; channel++)
            output[channel] = are_equal(input[channel], missing) ? fillings[channel] : input[channel];
    }
}
