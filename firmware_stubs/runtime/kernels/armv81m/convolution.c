/* Convolution by im2col, a tile at a time: it gathers the windows of as many pixels as the scratch holds, and
   multiplies them as a 1x1 layer would. */
#include "helium.h"

#ifdef MPK_HAS_ARMV81M_LAYOUTS
MPK_SMALL bool mpk_check_helium_convolution(const mpk_step *step) {
    if (!step->layer->input_count || step->operands[1].constant) return false;
    uint32_t depth = mpk_window_elements(step, step->operands[1].channels);
    return mpk_is_helium_product(step, depth) && step->layer->scratch_bytes >= depth;
}

/* How many taps lie less than `distance` past the first. */
MPK_INLINE uint32_t taps_before(int32_t distance, uint32_t taps, uint32_t dilation) {
    return distance > 0 ? mpk_min(((uint32_t)distance - 1) / dilation + 1, taps) : 0;
}

/* Gathers up to `most` windows from output pixel (y, x) on, while they meet the same padding. Returns how many. */
static MPK_NOINLINE uint32_t gather(const mpk_step *step, uint32_t y, uint32_t x, uint32_t most, int8_t *patches) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    uint32_t channels = input->channels;
    uint32_t row_bytes = input->width * channels;
    int32_t top = (int32_t)(y * window->stride_y) - window->pad_top;
    int32_t left = (int32_t)(x * window->stride_x) - window->pad_left;

    /* Find the taps that lie inside the input. A pixel with padding to its left or right is gathered alone. */
    uint32_t pixels = mpk_min(mpk_helium_inner_pixels(window, input->width, (uint32_t)left), most);
    uint32_t row = taps_before(-top, window->height, window->dilation_y);
    uint32_t first_column = 0;
    uint32_t end_column = window->width;
    uint32_t end_row = taps_before(input->height - top, window->height, window->dilation_y);
    bool padded = !pixels || end_row - row < window->height;
    if (!pixels) {
        pixels = 1;
        first_column = taps_before(-left, window->width, window->dilation_x);
        end_column = taps_before(input->width - left, window->width, window->dilation_x);
    }

    /* Those taps are boxes: all of a row's columns together, or one for each where a dilation parts them. */
    uint32_t together = window->dilation_x == 1 ? end_column - first_column : 1;
    mpk_helium_box box;
    box.bytes = together * channels;
    box.source_row_step = window->dilation_y * row_bytes;
    box.target_row_step = window->width * channels;
    box.source_pixel_step = window->stride_x * channels;
    box.target_pixel_step = window->height * box.target_row_step;

    /* Fill the padding first, and copy the boxes over it. A box ends where the input's ring starts over. */
    if (padded) mpk_helium_fill(patches, MPK_PARAMS(step, filter)->input_zero, pixels * box.target_pixel_step);
    MPK_NO_UNROLL
    for (; row < end_row; row += box.rows) {
        uint32_t stored = ((uint32_t)top + row * window->dilation_y) % input->ring_rows;
        box.rows = mpk_min(end_row - row, (input->ring_rows - 1 - stored) / window->dilation_y + 1);
        const int8_t *source = (const int8_t *)step->arena + input->offset + stored * row_bytes;
        MPK_NO_UNROLL
        for (uint32_t column = first_column; column < end_column; column += together)
            mpk_helium_copy(&box, source + ((uint32_t)left + column * window->dilation_x) * channels,
                            patches + row * box.target_row_step + column * channels, pixels);
    }
    return pixels;
}

void mpk_run_helium_convolution(const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    mpk_helium_product job;
    mpk_helium_describe_product(&job, step, mpk_tap_count(window) * step->operands[1].channels);
    uint32_t width = step->operands->width;
    uint32_t tile = step->layer->scratch_bytes / job.depth;
    int8_t *patches = mpk_scratch(step);
    for (uint32_t y = step->first_row, x = 0; y < step->end_row;) {
        /* The pixels that follow one another in the output's memory. A tile may span several of their rows. */
        uint32_t left = mpk_unbroken_rows(step->operands, y, step->end_row - y) * width;
        int8_t *output = (int8_t *)mpk_row(step, 0, y) + 4 * step->first_block;
        for (uint32_t count = mpk_min(tile, left); count; count = mpk_min(tile, left)) {
            for (uint32_t held = 0; held < count;) {
                uint32_t most = mpk_min(count - held, width - x);
                uint32_t pixels = gather(step, y, x, most, patches + held * job.depth);
                held += pixels;
                x += pixels;
                if (x == width) {
                    x = 0;
                    y++;
                }
            }
            mpk_helium_multiply(&job, patches, output, count);
            left -= count;
            if (left) output += count * job.output_step;
        }
    }
}
#endif
