/* Depthwise convolution with a window of 3 by 3, which slides along a row one channel at a time. It needs no scratch.

   It is an FIR filter in *transposed form*. Each column of three inputs is loaded once, and is weighed for all of the
   windows that hold it: it ends one sum, goes on with the next, and begins a third. So only two sums are kept, and the
   channel's weights and rescaling are set up once for the whole row.

   A row of the window that lies in the padding adds the same to every sum. That goes into the bias, and the row's
   weights become zero, so it does not matter what is read in its place. */
#include "sliding.h"

#include "estimate.h"

#ifdef MPK_HAS_SCALAR_LAYOUTS

/* Of the last output's window. */
MPK_INLINE uint32_t last_middle_column(const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    return (step->operands->width - 1u) * window->stride_x + 1 - window->pad_left;
}

MPK_SMALL bool mpk_check_scalar_sliding(const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    return mpk_is_filter(step, MPK_PARAM_COUNT(scalar_sliding), 1, sizeof(mpk_sliding_block)) && !input->constant &&
           mpk_product(input->channels, MPK_PARAMS(step, scalar_sliding)->depth_multiplier) == output->channels &&
           window->height == MPK_SLIDING_SIZE && window->width == MPK_SLIDING_SIZE && window->dilation_x == 1 &&
           window->stride_x <= 2 && window->pad_left <= 1 && last_middle_column(step) < input->width;
}

#ifdef MPK_ON_ANY
typedef struct {
    uint32_t taps[MPK_SLIDING_SIZE]; /* from the top down */
} column;

MPK_INLINE column column_at(const mpk_sliding_row *row, int32_t index) {
    return (column){{(uint32_t)row->ends[0][index], (uint32_t)row->ends[1][index], (uint32_t)row->ends[2][index]}};
}

MPK_INLINE uint32_t weigh(const column *weights, column inputs) {
    return weights->taps[0] * inputs.taps[0] + weights->taps[1] * inputs.taps[1] + weights->taps[2] * inputs.taps[2];
}

static MPK_NOINLINE void slide_channel(const mpk_sliding_row *given) {
    /* Copies, which the stores below cannot be suspected of changing. */
    const mpk_sliding_row row = *given;
    const mpk_filter_params params = *row.params;
    const uint32_t zero = (uint32_t)params.input_zero;
    const column padding = {{zero, zero, zero}};
    const int32_t step = (int32_t)row.input_step;
    const mpk_estimator estimator = mpk_make_estimator(row.block->multiplier, row.block->shift);

    /* Take the weights apart by columns, and move those of padded rows into the bias. */
    uint32_t bias = row.block->bias;
    column weights[MPK_SLIDING_SIZE];
    for (uint32_t x = 0; x < MPK_SLIDING_SIZE; x++) {
        weights[x].taps[0] = (uint32_t)(row.block->top[x] - row.block->weight_zero);
        weights[x].taps[1] = (uint32_t)(row.block->middle[x] - row.block->weight_zero);
        weights[x].taps[2] = (uint32_t)(row.block->bottom[x] - row.block->weight_zero);
    }
    for (uint32_t y = 0; y < MPK_SLIDING_SIZE; y++) {
        if ((row.padded_rows >> y) % 2 == 0) continue;
        bias += zero * (weights[0].taps[y] + weights[1].taps[y] + weights[2].taps[y]);
        for (uint32_t x = 0; x < MPK_SLIDING_SIZE; x++) weights[x].taps[y] = 0;
    }

    /* Begin the first sum with its left column. Each output then takes its middle and its right one, and of those two,
       the one that the next window starts with begins the next sum. */
    int32_t index = row.pad_left ? row.index - step : row.index; /* of the column that was read last */
    uint32_t begun = bias + weigh(&weights[0], row.pad_left ? padding : column_at(&row, index));
    column inputs = padding;
    if (row.stride == 1) inputs = column_at(&row, index += step);
    MPK_NO_UNROLL
    for (int8_t *output = row.output; index + step < (int32_t)row.tail_bytes; output += row.output_step) {
        if (row.stride == 2) inputs = column_at(&row, index += step);
        uint32_t sum = begun + weigh(&weights[1], inputs);
        if (row.stride == 1) begun = bias + weigh(&weights[0], inputs);
        index += step;
        inputs = index < 0 ? column_at(&row, index) : padding;
        sum += weigh(&weights[2], inputs);
        if (row.stride == 2) begun = bias + weigh(&weights[0], inputs);
        int32_t steps;
        if (mpk_estimate(estimator, sum, &steps))
            *output = (int8_t)mpk_clamp(mpk_add(steps, params.output_zero), params.low, params.high);
        else
            *output = mpk_finish_exactly(row.params, sum, row.block->multiplier, row.block->shift);
    }
}

void mpk_slide_along(mpk_sliding_row *row) {
    for (;;) {
#ifdef MPK_ON_XTENSA_MAC16
        mpk_mac16_slide_along(row);
        if (row->channels == 0) return;
#endif
        slide_channel(row);
        if (--row->channels == 0) return;
        row->index++;
        row->block += row->depth_multiplier;
        row->output += row->depth_multiplier;
    }
}
#endif

/* Points at the rows that one row of outputs reads. */
MPK_INLINE void find_rows(const mpk_step *step, uint32_t y, uint32_t inner_bytes, mpk_sliding_row *row) {
    const mpk_window *window = &step->layer->window;
    uint32_t source = y * window->stride_y - window->pad_top;
    row->padded_rows = 0;
    MPK_NO_UNROLL
    for (uint32_t tap = 0; tap < MPK_SLIDING_SIZE; tap++, source += window->dilation_y) {
        bool inside = source < step->operands[1].height;
        if (!inside) row->padded_rows |= 1u << tap;
        row->ends[tap] = (const int8_t *)mpk_row(step, 1, inside ? source : 0) + inner_bytes;
    }
}

/* With a depth multiplier, each run takes one of the outputs of each input channel. */
void mpk_run_scalar_sliding(const mpk_step *step) {
    const mpk_operand *input = step->operands + 1;
    const uint32_t multiplier = MPK_PARAMS(step, scalar_sliding)->depth_multiplier;
    mpk_sliding_row row;
    row.depth_multiplier = multiplier;
    row.input_step = input->channels;
    row.output_step = step->operands->channels;
    row.stride = step->layer->window.stride_x;
    row.pad_left = step->layer->window.pad_left;
    row.params = step->params;

    /* Where the last window's right column is padding, that output is the tail. */
    uint32_t inner_columns = last_middle_column(step) + 2;
    row.tail_bytes = 0;
    if (inner_columns > input->width) {
        inner_columns -= row.stride;
        row.tail_bytes = row.input_step;
    }
    const uint32_t inner_bytes = inner_columns * row.input_step;

    const uint32_t blocks = step->end_block - step->first_block;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        find_rows(step, y, inner_bytes, &row);
        int8_t *outputs = (int8_t *)mpk_row(step, 0, y) + step->first_block;
        MPK_NO_UNROLL
        for (uint32_t run = 0; run < mpk_min(multiplier, blocks); run++) {
            row.index = (int32_t)((step->first_block + run) / multiplier - inner_bytes);
            row.block = (const mpk_sliding_block *)(const void *)step->blocks + run;
            row.output = outputs + run;
            row.channels = (blocks - run - 1) / multiplier + 1;
            mpk_slide_along(&row);
        }
    }
}

#endif
