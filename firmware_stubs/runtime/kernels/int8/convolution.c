/* Any int8 convolution in plain C, straight from the input and with no scratch.

   For each output pixel:
   1. The window is clipped to the taps that lie inside the input. Those in the padding would add nothing.
   2. Each block sums its four lanes over those taps, in the quickest of three ways that its groups of channels allow.
   3. Each sum is requantized and stored. */
#include "filter.h"

enum { LANES = 4 };

typedef struct {
    uint32_t bias[LANES];
    int32_t multiplier[LANES];
    int8_t shift[LANES];
    int8_t weights[];
} block;

MPK_SMALL bool mpk_check_convolution(const mpk_step *step) {
    if (step->layer->param_count != MPK_PARAM_COUNT(convolution)) return false;
    uint32_t group_inputs = MPK_PARAMS(step, convolution)->group_inputs;
    uint32_t group_outputs = MPK_PARAMS(step, convolution)->group_outputs;
    if (!group_inputs || !group_outputs) return false;
    uint32_t block_bytes = sizeof(block) + LANES * mpk_window_elements(step, group_inputs);
    if (!mpk_is_filter(step, MPK_PARAM_COUNT(convolution), LANES, block_bytes)) return false;
    uint32_t groups = (step->operands->channels - 1) / group_outputs + 1;
    return mpk_product(groups, group_inputs) <= step->operands[1].channels;
}

/* The taps of one output pixel that lie inside the input. */
typedef struct {
    const int8_t *input;
    uint32_t corner, row_step, ring_bytes; /* offsets in the input */
    uint32_t rows, columns, column_step;
    uint32_t depth; /* the input channels of a group */
    uint32_t first_weight, weight_row_step;
    uint32_t input_zero, weight_zero;
} patch;

/* How the lanes of a block read. */
typedef enum {
    ONE_LANE,    /* by itself, where the block spans groups */
    SAME_INPUTS, /* all are in one group */
    NEIGHBOURS   /* each reads its own one channel, as in a depthwise layer */
} reading;

MPK_INLINE uint32_t lanes_of(reading way) {
    return way == ONE_LANE ? 1 : LANES;
}

MPK_INLINE uint32_t product(const patch *taps, int8_t input, int8_t weight) {
    return ((uint32_t)input - taps->input_zero) * ((uint32_t)weight - taps->weight_zero);
}

/* After the lanes' totals comes that of the inputs that they share, so that the weights' zero point costs one product
   for all of them. */
enum { INPUT_TOTAL = LANES };

MPK_INLINE void sum_tap(const patch *taps, reading way, const int8_t *pixel, const int8_t *weights, uint32_t *totals) {
    if (way == NEIGHBOURS) {
        for (uint32_t lane = 0; lane < LANES; lane++) totals[lane] += product(taps, pixel[lane], weights[lane]);
        return;
    }
    const int8_t *end = pixel + taps->depth;
    MPK_NO_UNROLL
    do {
        uint32_t value = (uint32_t)*pixel - taps->input_zero;
        totals[INPUT_TOTAL] += value;
        for (uint32_t lane = 0; lane < lanes_of(way); lane++) totals[lane] += value * (uint32_t)weights[lane];
        weights += LANES;
    } while (++pixel != end);
}

/* `start` is the first lane's first input channel. */
MPK_INLINE void sum_patch(const patch *taps, reading way, uint32_t start, const int8_t *weights, uint32_t *sums) {
    uint32_t totals[LANES + 1] = {0, 0, 0, 0, 0};
    uint32_t offset = taps->corner + start;
    uint32_t first_weight = taps->first_weight;
    uint32_t tap_bytes = way == NEIGHBOURS ? LANES : LANES * taps->depth;
    MPK_NO_UNROLL
    for (uint32_t rows = taps->rows; rows; rows--, first_weight += taps->weight_row_step) {
        MPK_ASSERT(taps->columns > 0 && offset < taps->ring_bytes);
        const int8_t *pixel = taps->input + offset;
        const int8_t *tap = weights + first_weight;
        const int8_t *last = tap + (taps->columns - 1) * tap_bytes;
        MPK_NO_UNROLL
        for (;; pixel += taps->column_step, tap += tap_bytes) {
            sum_tap(taps, way, pixel, tap, totals);
            if (tap == last) break;
        }
        offset += taps->row_step;
        if (offset >= taps->ring_bytes) offset -= taps->ring_bytes;
    }
    for (uint32_t lane = 0; lane < lanes_of(way); lane++)
        sums[lane] = totals[lane] - totals[INPUT_TOTAL] * taps->weight_zero;
}

/* A copy of sum_patch for each way, so that its loops test nothing. */

static MPK_NOINLINE void sum_lane(const patch *taps, uint32_t start, const int8_t *weights, uint32_t *sum) {
    sum_patch(taps, ONE_LANE, start, weights, sum);
}

static MPK_NOINLINE void sum_together(const patch *taps, uint32_t start, const int8_t *weights, uint32_t *sums) {
    sum_patch(taps, SAME_INPUTS, start, weights, sums);
}

static MPK_NOINLINE void sum_neighbours(const patch *taps, uint32_t start, const int8_t *weights, uint32_t *sums) {
    sum_patch(taps, NEIGHBOURS, start, weights, sums);
}

MPK_INLINE void run_pixel(const mpk_step *step, const patch *taps, int8_t *pixel) {
    uint32_t channels = step->operands->channels;
    uint32_t group_outputs = MPK_PARAMS(step, convolution)->group_outputs;
    uint32_t channel = LANES * step->first_block;
    uint32_t start = 0;            /* the group's first input channel */
    uint32_t left = group_outputs; /* its output channels that are still to come */
    if (channel) {
        start = channel / group_outputs * taps->depth;
        left -= channel % group_outputs;
    }
    for (const uint8_t *next = step->blocks; channel < LANES * step->end_block; channel += LANES) {
        const block *constants = (const block *)(const void *)next;
        uint32_t sums[LANES];
        uint32_t lanes = mpk_min(channels - channel, LANES);

        /* Sum the lanes: together if they are in one group, side by side in a depthwise layer, or else one by one. */
        if (left >= lanes) {
            sum_together(taps, start, constants->weights, sums);
            left -= lanes;
            if (left == 0) {
                left = group_outputs;
                start += taps->depth;
            }
        } else if (lanes == LANES && group_outputs == 1 && taps->depth == 1) {
            sum_neighbours(taps, start, constants->weights, sums);
            start += LANES;
        } else {
            MPK_NO_UNROLL
            for (uint32_t lane = 0; lane < lanes; lane++) {
                sum_lane(taps, start, constants->weights + lane, sums + lane);
                if (--left == 0) {
                    left = group_outputs;
                    start += taps->depth;
                }
            }
        }

        MPK_NO_UNROLL
        for (uint32_t lane = 0; lane < lanes; lane++)
            pixel[channel + lane] = mpk_requantize(step, sums[lane] + constants->bias[lane],
                                                   constants->multiplier[lane], constants->shift[lane]);
        next += step->layer->block_bytes;
    }
}

/* Along one axis, for `count` taps from `at` on: returns how many lie inside, and gives the first of them. It goes from
   the last tap to the first, and needs no division. */
static MPK_NOINLINE uint32_t clip(uint32_t at, uint32_t count, uint32_t dilation, uint32_t size, uint32_t *first) {
    uint32_t inside = 0;
    *first = 0;
    at += count * dilation;
    MPK_NO_UNROLL
    while (count--) {
        at -= dilation;
        if (at < size) {
            inside++;
            *first = count;
        }
    }
    return inside;
}

static MPK_NOINLINE void find_patch(const mpk_step *step, uint32_t y, uint32_t x, patch *taps) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    uint32_t top = y * window->stride_y - window->pad_top;
    uint32_t left = x * window->stride_x - window->pad_left;
    uint32_t row, column; /* in the window, of the first tap inside */
    taps->rows = clip(top, window->height, window->dilation_y, input->height, &row);
    taps->columns = clip(left, window->width, window->dilation_x, input->width, &column);
    if (!taps->columns) taps->rows = 0;
    uint32_t ring_row = (top + row * window->dilation_y) % input->ring_rows;
    taps->corner = (ring_row * input->width + left + column * window->dilation_x) * input->channels;
    taps->first_weight = LANES * (row * window->width + column) * taps->depth;
}

void mpk_run_convolution(const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    patch taps;
    taps.input = mpk_row(step, 1, 0);
    taps.row_step = window->dilation_y % input->ring_rows * (input->width * input->channels);
    taps.ring_bytes = mpk_stored(input);
    taps.column_step = window->dilation_x * input->channels;
    const mpk_convolution_params *params = step->params;
    taps.depth = params->group_inputs;
    taps.weight_row_step = LANES * window->width * taps.depth;
    taps.input_zero = (uint32_t)params->filter.input_zero;
    taps.weight_zero = (uint32_t)params->weight_zero;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        int8_t *pixel = mpk_row(step, 0, y);
        for (uint32_t x = 0; x < step->operands->width; x++, pixel += step->operands->channels) {
            find_patch(step, y, x, &taps);
            run_pixel(step, &taps, pixel);
        }
    }
}
