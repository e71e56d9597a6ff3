#include "patch.h"

MPK_SMALL bool mpk_is_wide_filter(const mpk_step *step, uint32_t param_count, uint32_t header_bytes,
                                  uint32_t weight_bytes) {
    if (!mpk_has_counts(step, 1, 1, param_count)) return false;
    const mpk_layer *layer = step->layer;
    const mpk_operand *input = step->operands + 1;
    uint32_t depth = MPK_PARAMS(step, wide_filter)->depth;
    uint32_t weights = mpk_product(mpk_tap_count(&layer->window), depth ? depth : 1);
    return input->type == step->operands->type && (depth ? depth : 4) <= input->channels &&
           weights < MPK_TOO_BIG / 16 && layer->block_bytes == header_bytes + 4 * weight_bytes * weights;
}

/* Where row y starts in an operand's ring. */
MPK_INLINE uint32_t row_offset(const mpk_operand *operand, uint32_t y, uint32_t pixel_bytes) {
    if (y >= operand->ring_rows) y %= operand->ring_rows; /* a division is slow on most cores */
    return y * operand->width * pixel_bytes;
}

void mpk_begin_patches(const mpk_step *step, mpk_patch *patch, uint32_t tap_bytes, bool transposed) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    MPK_ASSERT(input->type == step->operands->type);
    uint32_t element_bytes = mpk_type_bytes(input->type);
    uint32_t pixel_bytes = input->channels * element_bytes;
    patch->pixel_bytes = pixel_bytes;
    patch->output_pixel_bytes = step->operands->channels * element_bytes;
    patch->ring = (input->constant ? step->blocks : step->arena) + input->offset;
    patch->ring_bytes = input->ring_rows * input->width * pixel_bytes;
    patch->rows.input_step = row_offset(input, window->dilation_y, pixel_bytes);
    /* In a transposed window, the next pixel of the input lies a stride of taps further on. */
    patch->rows.weight_step = (transposed ? window->stride_y : 1u) * window->width * tap_bytes;
    patch->columns.input_step = window->dilation_x * pixel_bytes;
    patch->columns.weight_step = (transposed ? window->stride_x : 1u) * tap_bytes;
    /* Start at the end of the row before, so that the first mpk_next_patch begins a row like any other. */
    patch->y = step->first_row - 1;
    patch->next_x = step->operands->width;
    patch->tap_bytes = tap_bytes;
    patch->transposed = transposed;
}

/* One axis of a window, and of its input. */
typedef struct {
    int32_t taps, stride, dilation, pad, size;
} axis;

/* Sets the count, and the first tap's index in the input and in the window. */
MPK_INLINE void clip(mpk_taps *found, int32_t position, axis along, bool transposed) {
    int32_t input = 0;
    int32_t tap = 0;
    int32_t count = 0;
    if (transposed) {
        /* Input pixel i lies at i * stride in the spread-out input. Find the first at or after the window's start. */
        int32_t start = position + along.pad - (along.taps - 1);
        if (start > 0) input = (int32_t)((uint32_t)(start + along.stride - 1) / (uint32_t)along.stride);
        tap = input * along.stride - start;
        MPK_NO_UNROLL
        while (tap + count * along.stride < along.taps && input + count * along.dilation < along.size) count++;
    } else {
        /* Drop the taps before the input, and then those after it. There are too few to be worth a division. */
        MPK_NO_UNROLL
        for (input = position * along.stride - along.pad; input < 0; input += along.dilation) tap++;
        MPK_NO_UNROLL
        for (count = along.taps - tap; count > 0 && input + (count - 1) * along.dilation >= along.size;) count--;
    }
    found->count = count > 0 ? (uint32_t)count : 0;
    found->input = (uint32_t)input;
    found->weights = (uint32_t)tap;
}

static MPK_NOINLINE void begin_row(const mpk_step *step, mpk_patch *patch) {
    const mpk_window *window = &step->layer->window;
    axis down = {
        .taps = window->height,
        .stride = window->stride_y,
        .dilation = window->dilation_y,
        .pad = window->pad_top,
        .size = step->operands[1].height,
    };
    clip(&patch->rows, (int32_t)patch->y, down, patch->transposed);
    patch->rows.input = row_offset(step->operands + 1, patch->rows.input, patch->pixel_bytes);
    patch->rows.weights *= window->width * patch->tap_bytes;
    const mpk_operand *output = step->operands;
    patch->output = step->arena + output->offset + row_offset(output, patch->y, patch->output_pixel_bytes);
    patch->next_x = 0;
}

bool mpk_next_patch(const mpk_step *step, mpk_patch *patch) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    if (patch->next_x < output->width) {
        patch->output += patch->output_pixel_bytes;
    } else {
        if (++patch->y == step->end_row) return false;
        begin_row(step, patch);
    }
    axis across = {
        .taps = window->width,
        .stride = window->stride_x,
        .dilation = window->dilation_x,
        .pad = window->pad_left,
        .size = input->width,
    };
    clip(&patch->columns, (int32_t)patch->next_x++, across, patch->transposed);
    patch->columns.input *= patch->pixel_bytes;
    patch->columns.weights *= patch->tap_bytes;
    if (!patch->rows.count) patch->columns.count = 0;
    return true;
}
