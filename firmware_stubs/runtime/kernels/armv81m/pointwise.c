/* 1x1 convolutions and fully connected layers, straight from the input. */
#include "helium.h"

#ifdef MPK_HAS_ARMV81M_LAYOUTS
enum { LANES = 4, BIAS_BYTES = 4 * LANES };

MPK_SMALL bool mpk_is_helium_product(const mpk_step *step, uint32_t depth) {
    if (step->layer->param_count < MPK_REQUIRED_PARAM_COUNT(helium_filter)) return false;
    uint32_t mode = (uint32_t)MPK_PARAMS(step, helium_filter)->mode;
    /* The rescale is either in the params or in every block. */
    uint32_t rescale_bytes = sizeof(mpk_helium_rescale);
    uint32_t bytes_in_params = mode == MPK_HELIUM_MODE_ONE_RESCALE ? rescale_bytes : 0;
    uint32_t offset_words = mode == MPK_HELIUM_MODE_WEIGHT_ZERO ? 1 : 0;
    uint32_t param_count = MPK_REQUIRED_PARAM_COUNT(helium_filter) + bytes_in_params / 4 + offset_words;
    if (mode > MPK_HELIUM_MODE_WEIGHT_ZERO) return false;
    return mpk_is_filter(step, param_count, LANES, LANES * depth + BIAS_BYTES + rescale_bytes - bytes_in_params);
}

MPK_SMALL bool mpk_check_helium_pointwise(const mpk_step *step) {
    const mpk_operand *input = step->operands + 1;
    return step->layer->input_count && mpk_is_helium_product(step, input->channels) &&
           input->width == step->operands->width;
}

void mpk_run_helium_pointwise(const mpk_step *step) {
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    mpk_helium_product job;
    mpk_helium_describe_product(&job, step, input->channels);
    for (uint32_t y = step->first_row, rows;; y += rows) {
        rows = step->end_row - y;
        if (rows == 0) return;
        rows = mpk_unbroken_rows(output, y, rows);
        rows = mpk_unbroken_rows(input, y, rows);
        int8_t *pixels = (int8_t *)mpk_row(step, 0, y) + LANES * step->first_block;
        mpk_helium_multiply(&job, mpk_row(step, 1, y), pixels, rows * output->width);
    }
}
#endif
