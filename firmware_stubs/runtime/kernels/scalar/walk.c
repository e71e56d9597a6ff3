#include "walk.h"

#ifdef MPK_HAS_SCALAR_LAYOUTS

static MPK_NOINLINE uint32_t ring_offset(const mpk_operand *tensor, uint32_t y) {
    return (y < tensor->ring_rows ? y : y % tensor->ring_rows) * tensor->width * tensor->channels;
}

void mpk_start_pixel_walk(mpk_pixel_walk *walk, const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    walk->step = step;
    walk->input = mpk_row(step, 1, 0);
    walk->height = input->height;
    walk->dilation = window->dilation_y;
    walk->ring_bytes = mpk_stored(input);
    walk->stride_bytes = ring_offset(input, window->stride_y);
    walk->dilation_bytes = ring_offset(input, window->dilation_y);
    uint32_t top = step->first_row * window->stride_y;
    /* Going back over the padding is going on round the rest of the ring. */
    uint32_t back = walk->ring_bytes - ring_offset(input, window->pad_top);
    walk->corner.row = top - window->pad_top;
    walk->corner.column = -(uint32_t)window->pad_left;
    walk->corner.row_offset = mpk_ring_advance(walk, ring_offset(input, top), back);
    walk->columns_left = output->width;
    walk->pixels_left = (step->end_row - step->first_row) * output->width;
    int8_t *start = (int8_t *)step->arena + output->offset;
    walk->output = start + ring_offset(output, step->first_row);
    walk->output_end = start + mpk_stored(output);
}

int8_t *mpk_leave_pixel(mpk_pixel_walk *walk) {
    const mpk_window *window = &walk->step->layer->window;
    const mpk_operand *output = walk->step->operands;
    MPK_ASSERT(walk->pixels_left > 0);
    int8_t *pixel = walk->output;
    walk->output += output->channels;
    walk->corner.column += window->stride_x;
    walk->pixels_left--;
    if (--walk->columns_left) return pixel;
    walk->columns_left = output->width;
    walk->corner.column = -(uint32_t)window->pad_left;
    walk->corner.row += window->stride_y;
    walk->corner.row_offset = mpk_ring_advance(walk, walk->corner.row_offset, walk->stride_bytes);
    if (walk->output == walk->output_end) walk->output -= mpk_stored(output);
    return pixel;
}

MPK_INLINE void fill(int8_t *bytes, int8_t value, uint32_t count) {
    MPK_NO_UNROLL
    while (count--) bytes[count] = value;
}

MPK_INLINE void copy(int8_t *bytes, const int8_t *source, uint32_t count) {
    MPK_NO_UNROLL
    while (count--) bytes[count] = source[count];
}

/* In runs: of the padding, of the input, or of one tap where a dilation parts them. */
void mpk_copy_taps(const mpk_step *step, const int8_t *row, uint32_t column, uint32_t count, int8_t *taps) {
    const uint32_t channels = step->operands[1].channels;
    const uint32_t width = row ? step->operands[1].width : 0;
    const uint32_t dilation = step->layer->window.dilation_x;
    MPK_NO_UNROLL
    while (count) {
        uint32_t run;
        if (dilation > 1)
            run = 1;
        else if (column < width)
            run = width - column;
        else
            run = -column; /* until it wraps around to 0, which after the input is further than any window reaches */
        if (run - 1 >= count) run = count; /* which also catches a run of 0, from column 0 of a row of padding */
        if (column < width)
            copy(taps, row + column * channels, run * channels);
        else
            fill(taps, (int8_t)MPK_PARAMS(step, filter)->input_zero, run * channels);
        taps += run * channels;
        column += run * dilation;
        count -= run;
    }
}

#endif
