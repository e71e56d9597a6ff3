/* A 3x3 depthwise convolution that slides along each row, straight from the input and with no scratch.

   This works out what is the same for all channels of a row: where its three input rows lie, and which sides are
   padding. sliding_row.S then goes through the channels. */
#include "dsp.h"

#ifdef MPK_HAS_ARMV7EM_LAYOUTS
enum { SIDE = 3, MOST_CHANNELS = 0xFFFF }; /* the job's steps are halfwords */

/* The input's columns up to the right of the last window. That is one more than there are where it is padded. */
MPK_INLINE uint32_t columns_covered(const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    return (step->operands->width - 1u) * window->stride_x + SIDE - window->pad_left;
}

MPK_SMALL bool mpk_check_armv7em_sliding(const mpk_step *step) {
    if (!mpk_is_filter(step, MPK_PARAM_COUNT(armv7em_sliding), 1, sizeof(mpk_dsp_sliding_block))) return false;
    const mpk_window *window = &step->layer->window;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    bool slides = window->width == SIDE && window->dilation_x == 1 && window->stride_x <= 2 && window->pad_left <= 1;
    if (window->stride_x == 2 && MPK_PARAMS(step, filter)->output_zero != INT8_MIN) return false;
    return slides && window->height == SIDE && output->width >= 2 && columns_covered(step) <= input->width + 1u &&
           output->channels <= MOST_CHANNELS && output->channels % input->channels == 0 && !input->constant;
}

/* Points the job at the three rows from `y` on. A row in the padding gets weights of 0, so any row can stand for it. */
MPK_INLINE void find_rows(const mpk_step *step, uint32_t y, uint32_t offset, mpk_sliding_job *job) {
    const mpk_operand *input = step->operands + 1;
    const int8_t *start = (const int8_t *)step->arena + input->offset + offset;
    uint32_t row_bytes = input->width * input->channels;
    uint32_t padded = 0; /* a bit for each row */
    MPK_NO_UNROLL
    for (uint32_t row = 0; row < SIDE; row++, y += step->layer->window.dilation_y) {
        job->rows[row] = start + y % input->ring_rows * row_bytes;
        if (y >= input->height) padded |= 1u << row;
    }
    job->upper_padded = (padded & 1 ? 0x0000FFFFu : 0) | (padded & 2 ? 0xFFFF0000u : 0);
    job->bottom_padded = padded & 4;
    job->edges = (padded ? SLIDING_PADS_ROWS : 0) | step->layer->window.pad_left * SLIDING_PADS_LEFT;
}

MPK_SMALL void mpk_run_armv7em_sliding(const mpk_step *step) {
    const mpk_armv7em_sliding_params *params = step->params;
    const mpk_window *window = &step->layer->window;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    const mpk_dsp_sliding_block *blocks = (const mpk_dsp_sliding_block *)(const void *)step->blocks;
    uint32_t multiplier = output->channels / input->channels;

    /* The assembly's loop takes the windows whose right column is in the input. */
    uint32_t pads_right = columns_covered(step) > input->width ? 1 : 0;
    uint32_t looped_input = (columns_covered(step) - pads_right * window->stride_x) * input->channels;
    uint32_t looped_output = (output->width - pads_right) * output->channels;

    mpk_sliding_job job;
    job.zero_point = params->filter.output_zero;
    job.weight_offsets = mpk_in_both_halves(-(uint32_t)params->weight_zero);
    job.padding = mpk_in_both_halves((uint32_t)params->filter.input_zero);
    job.pads_right = pads_right;
    job.steps = input->channels << 16 | output->channels;
    job.output_rewind = 1 - (int32_t)looped_output;
    /* With a depth multiplier, one call takes the channels that have the same input. Otherwise it takes all. */
    job.column_rewind = (multiplier == 1 ? 1 : 0) - (int32_t)looped_input;
    uint32_t in_one_call = multiplier == 1 ? output->channels : multiplier;

    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        find_rows(step, y * window->stride_y - window->pad_top, looped_input, &job);
        int8_t *row = mpk_row(step, 0, y);
        for (uint32_t first = step->first_block, end; first < step->end_block; first = end) {
            end = mpk_min((first / in_one_call + 1) * in_one_call, step->end_block);
            job.blocks = blocks + (first - step->first_block);
            job.blocks_end = job.blocks + (end - first);
            int32_t column = (int32_t)(first / multiplier - looped_input);
            if (window->stride_x == 2)
                mpk_armv7em_slide_by_2(&job, column, row + first);
            else if (mpk_is_rectified(&params->filter))
                mpk_armv7em_slide_by_1_rectified(&job, column, row + first);
            else
                mpk_armv7em_slide_by_1(&job, column, row + first);
        }
    }
    mpk_armv7em_finish(step, step->first_block, step->end_block - step->first_block);
}
#endif
