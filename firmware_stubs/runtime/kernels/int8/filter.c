#include "filter.h"

MPK_SMALL bool mpk_is_filter(const mpk_step *step, uint32_t param_count, uint32_t block_channels,
                             uint32_t block_bytes) {
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    /* With too few blocks, this wraps around to a large number. */
    uint32_t spare_lanes = mpk_product(step->layer->block_count, block_channels) - output->channels;
    return mpk_has_counts(step, 1, 1, param_count) && output->type == MPK_TYPE_INT8 && input->type == MPK_TYPE_INT8 &&
           spare_lanes < block_channels && step->layer->block_bytes == block_bytes;
}

void mpk_gather_patch(const mpk_step *step, uint32_t y, uint32_t x, int8_t *patch) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    uint32_t row = y * window->stride_y - window->pad_top;
    for (uint32_t rows = window->height; rows--; row += window->dilation_y) {
        const int8_t *pixels = row < input->height ? mpk_row(step, 1, row) : NULL;
        uint32_t column = x * window->stride_x - window->pad_left;
        MPK_NO_UNROLL
        for (uint32_t columns = window->width; columns--; column += window->dilation_x) {
            bool inside = pixels && column < input->width;
            for (uint32_t channel = 0; channel < input->channels; channel++)
                *patch++ = inside ? pixels[column * input->channels + channel]
                                  : (int8_t)MPK_PARAMS(step, filter)->input_zero;
        }
    }
}

int8_t mpk_requantize(const mpk_step *step, uint32_t sum, int32_t multiplier, int32_t shift) {
    int32_t steps = mpk_rescale((int32_t)sum, multiplier, shift);
    const mpk_filter_params *params = step->params;
    return (int8_t)mpk_clamp(mpk_add(steps, params->output_zero), params->low, params->high);
}
