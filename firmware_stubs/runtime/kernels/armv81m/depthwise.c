/* Depthwise convolution, straight from the input, through a list of where each tap lies.

   The scratch holds the list, and then a pixel of zero points for the taps in the padding. Pixels whose taps are all
   inside the input share one list, since each tap only moves on by the stride. */
#include "helium.h"

#ifdef MPK_HAS_ARMV81M_LAYOUTS
#define MOST_MULTIPLES 16u /* a scattered store has a byte for each offset */
#define LANES 16u

MPK_SMALL bool mpk_check_helium_depthwise(const mpk_step *step) {
    const mpk_layer *layer = step->layer;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    uint32_t taps = mpk_window_elements(step, 1);
    uint32_t param_count = MPK_REQUIRED_PARAM_COUNT(helium_filter);
    if (!layer->input_count || input->constant || taps > UINT16_MAX || layer->param_count < param_count) return false;
    if (MPK_PARAMS(step, helium_filter)->mode == MPK_HELIUM_MODE_WEIGHT_ZERO) param_count++;
    uint32_t multiplier = output->channels / input->channels;
    return multiplier <= MOST_MULTIPLES && multiplier * input->channels == output->channels &&
           layer->scratch_bytes >= 4 * taps + input->channels && mpk_scratch_is_apart_from_output(step) &&
           mpk_is_filter(step, param_count, LANES * multiplier, multiplier * mpk_helium_part_bytes(taps));
}

/* Lists the taps of output pixel (y, x), from the arena's start. Returns how many pixels the list can serve. */
static MPK_NOINLINE uint32_t list_taps(const mpk_step *step, uint32_t y, uint32_t x) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    mpk_word *tap = mpk_scratch(step);
    mpk_word *end = tap + mpk_tap_count(window);
    uint32_t padding = (uint32_t)((uint8_t *)end - step->arena);
    uint32_t row = y * window->stride_y - window->pad_top;
    uint32_t left = x * window->stride_x - window->pad_left;
    uint32_t pixels = mpk_helium_inner_pixels(window, input->width, left);
    /* Copies, which the stores below cannot be suspected of changing. */
    const uint32_t height = input->height;
    const uint32_t width = input->width;
    const uint32_t ring_rows = input->ring_rows;
    const uint32_t columns = window->width;
    const uint32_t down = window->dilation_y;
    const uint32_t across = window->dilation_x;
    const uint32_t row_bytes = width * input->channels;
    const uint32_t tap_step = across * input->channels;
    const uint32_t start = input->offset + left * input->channels;
    MPK_NO_UNROLL
    do {
        uint32_t inside = width; /* the columns of this row that are no padding */
        uint32_t at = start + row % ring_rows * row_bytes;
        if (row >= height) {
            inside = 0;
            pixels = 0;
        }
        row += down;
        uint32_t count = columns;
        uint32_t column = left;
        MPK_NO_UNROLL
        do {
            *tap++ = column < inside ? at : padding;
            column += across;
            at += tap_step;
        } while (--count);
    } while (tap < end);
    return pixels;
}

void mpk_run_helium_depthwise(const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    uint32_t channels = step->operands[1].channels;
    uint32_t first = LANES * step->first_block;
    uint32_t own_channels = mpk_min(LANES * step->end_block, channels) - first;
    mpk_helium_taps job;
    job.taps = mpk_scratch(step);
    job.tap_count = mpk_tap_count(window);
    job.multiplier = step->operands->channels / channels;
    job.other_parts = step->layer->block_bytes - mpk_helium_part_bytes(job.tap_count);
    job.params = step->params;
    /* Neighbouring pixels of few channels share a vector. */
    uint32_t most_sharing = channels <= LANES / 2 && window->stride_x == 1 ? LANES / channels : 1;
    job.input_step = most_sharing * window->stride_x * channels;
    job.output_step = most_sharing * channels;
    mpk_helium_fill((int8_t *)mpk_scratch(step) + 4 * job.tap_count, job.params->filter.input_zero, channels);
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        int8_t *row = (int8_t *)mpk_row(step, 0, y) + first * job.multiplier;
        for (uint32_t x = 0; x < step->operands->width;) {
            uint32_t pixels = mpk_min(list_taps(step, y, x), step->operands->width - x);
            /* A later multiple still needs this pixel's input, which the next pixel's output may cover. */
            if (!pixels || job.other_parts) pixels = 1;
            uint32_t sharing = mpk_min(pixels, most_sharing);
            uint32_t groups = pixels / sharing;
            int8_t *output = row + x * step->operands->channels;
            x += groups * sharing;
            job.channels = sharing * own_channels;
            job.parts = step->blocks;
            /* One pass for each multiple, whose outputs lie between those of the others. */
            MPK_NO_UNROLL
            for (const int8_t *end = output + job.multiplier; output < end; output++) {
                mpk_helium_weigh_taps(&job, (const int8_t *)step->arena + first, output, groups);
                job.parts += mpk_helium_part_bytes(job.tap_count);
            }
        }
    }
}
#endif
