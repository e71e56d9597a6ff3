/* Convolution as a matrix product on a small part of the im2col matrix. For each tile of up to three output pixels:
   1. Their windows are widened into the scratch, as widen.h describes. That is quickest for three neighbours with no
      padding at their sides. All other pixels go one by one.
   2. Where the weights have a zero point, a last group gets the total of each pixel's inputs.
   3. convolution_tiles.S runs every pair of channels over the tile. */
#include "widen.h"

#ifdef MPK_HAS_ARMV7EM_LAYOUTS
enum { MOST_PIXELS = 3, WIDENED_GROUP_BYTES = 8 };
enum { PAIR_EXTRA_BYTES = 16 }; /* in a block, beside the weights */

/* The taps of a window's row are one run, unless a dilation parts them. */
MPK_INLINE uint32_t run_count(const mpk_window *window) {
    return window->dilation_x > 1 ? window->width : 1;
}

MPK_INLINE uint32_t run_width(const mpk_window *window) {
    return window->dilation_x > 1 ? 1 : window->width;
}

MPK_SMALL bool mpk_check_armv7em_convolution(const mpk_step *step) {
    uint32_t total_groups = MPK_HAS_WEIGHT_ZERO(step, armv7em_convolution) ? 1 : 0;
    uint32_t param_count = MPK_DSP_PARAM_COUNT(step, armv7em_convolution);
    if (!mpk_has_counts(step, 1, 1, param_count)) return false;
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    uint32_t run_groups = (mpk_product(run_width(window), input->channels) + 3) / 4;
    /* Of one pixel in the scratch, and equally of one pair's weights. */
    uint32_t bytes = mpk_product(window->height * run_count(window), WIDENED_GROUP_BYTES * run_groups) +
                     WIDENED_GROUP_BYTES * total_groups;
    uint32_t tile = MPK_PARAMS(step, armv7em_convolution)->tile;
    return tile >= 1 && tile <= MOST_PIXELS && bytes < MPK_TOO_BIG && tile * bytes <= step->layer->scratch_bytes &&
           !input->constant && mpk_product(window->stride_x, input->channels) < MPK_TOO_BIG &&
           mpk_is_filter(step, param_count, 2, PAIR_EXTRA_BYTES + bytes);
}

/* Sets which of the window's rows are in the input, for output row `y`. */
static MPK_NOINLINE void find_rows(const mpk_step *step, uint32_t y, mpk_windows *windows) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    uint32_t top = y * window->stride_y - window->pad_top;
    uint32_t above = 0;
    MPK_NO_UNROLL
    for (; top >= input->height && above < window->height; top += window->dilation_y) above++;
    windows->rows_above = above;
    windows->rows_inside = mpk_min(window->height - above, (input->height - 1 - top) / window->dilation_y + 1);
    uint32_t rows_to_end = input->ring_rows - top % input->ring_rows;
    windows->first_row = -(int32_t)(rows_to_end * input->width * input->channels);
}

/* How many tiles of three neighbours follow from this place in the row, before a window meets padding at its side. */
MPK_INLINE uint32_t tiles_in_a_row(const mpk_windows *windows, uint32_t at, uint32_t pixels) {
    if (windows->rows_inside == 0 || at >= windows->row_bytes) return 0;
    if (windows->row_bytes - at < windows->span_bytes) return 0;
    return mpk_min(pixels, (windows->row_bytes - at - windows->span_bytes) / windows->pixel_step + 1) / 3;
}

/* The same for an output of one column, whose neighbours lie below one another: before a window meets the padding or
   the ring's end. A run's last group may hang over into the next rows, as it has no weights there. */
MPK_INLINE uint32_t tiles_in_a_column(const mpk_step *step, const mpk_windows *windows, uint32_t y, uint32_t pixels) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    uint32_t top = y * window->stride_y - window->pad_top;
    if (top >= input->height || window->pad_left || (window->width - 1u) * window->dilation_x >= input->width) return 0;
    uint32_t last_row = (window->height - 1u) * window->dilation_y + (windows->span_bytes - 1) / windows->row_bytes;
    uint32_t rows = mpk_unbroken_rows(input, top, input->height - top);
    return last_row < rows ? mpk_min(pixels, (rows - 1 - last_row) / window->stride_y + 1) / 3 : 0;
}

/* For the few layers that have several runs in a row, or totals. */
static MPK_NOINLINE MPK_SMALL void widen_all_runs(const mpk_windows *windows, const uint8_t *from, mpk_word *to,
                                                  const mpk_tile_job *job) {
    for (uint32_t run = 0; run < windows->runs; run++)
        mpk_armv7em_widen_neighbours(windows, from + run * windows->run_step, to + run * windows->run_groups * 6);
    if (windows->has_totals) mpk_armv7em_append_totals(job, 3);
}

/* Widens and runs tiles of three neighbours, from this place in the row on. */
static MPK_NOINLINE void run_neighbours(const mpk_windows *windows, const mpk_tile_job *job, uint32_t at,
                                        uint32_t tiles, int8_t *output) {
    mpk_word *to = job->tile;
    if (windows->rows_inside != windows->rows) { /* the rows of padding are the same for all these tiles */
        MPK_NO_UNROLL
        for (uint32_t pixel = 0; pixel < 3; pixel++) mpk_armv7em_pad_rows(windows, to + pixel);
        to += windows->rows_above * windows->row_groups * 6;
    }
    bool is_one_run = windows->runs == 1 && !windows->has_totals;
    uint32_t input_step = 3 * windows->pixel_step;
    uint32_t output_step = 3 * job->pixel_bytes;
    const uint8_t *from = windows->ring_end + windows->first_row + at;
    MPK_NO_UNROLL
    for (;; from += input_step, output += output_step) {
        if (is_one_run)
            mpk_armv7em_widen_neighbours(windows, from, to);
        else
            widen_all_runs(windows, from, to, job);
        mpk_armv7em_tile_of_3(job, output);
        if (--tiles == 0) return;
    }
}

/* For a tile whose pixels were widened one by one. */
MPK_INLINE void run_tile(const mpk_windows *windows, const mpk_tile_job *job, int8_t *output) {
    uint32_t pixels = windows->pixels;
    if (windows->has_totals) mpk_armv7em_append_totals(job, pixels);
    if (pixels == 3) mpk_armv7em_tile_of_3(job, output);
    if (pixels == 2) mpk_armv7em_tile_of_2(job, output);
    if (pixels == 1) mpk_armv7em_tile_of_1(job, output);
}

/* Whether these rows can count as one long one: each pixel reads only the input at its own place, and those follow
   one another in memory too. */
MPK_INLINE bool rows_join(const mpk_step *step, uint32_t y, uint32_t rows) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    bool is_pointwise = window->height == 1 && window->width == 1 && window->stride_y == 1 && window->stride_x == 1 &&
                        window->pad_top == 0 && window->pad_left == 0 && input->width == step->operands->width;
    return is_pointwise && y + rows <= input->height && mpk_unbroken_rows(input, y, rows) == rows;
}

/* Rows that follow one another in the output's memory. A tile may span several of them. */
MPK_INLINE void run_rows(const mpk_step *step, mpk_windows *windows, const mpk_tile_job *job, uint32_t y,
                         uint32_t rows) {
    const mpk_operand *input = step->operands + 1;
    uint32_t remaining = rows * step->operands->width;
    uint32_t joined_rows = rows_join(step, y, rows) ? rows : 1;
    windows->row_bytes = joined_rows * input->width * input->channels;
    int8_t *output = (int8_t *)mpk_row(step, 0, y) + 2 * step->first_block;
    uint32_t pixels = 0; /* that are in the tile so far */
    for (; remaining; y++) {
        find_rows(step, y, windows);
        uint32_t at = -(step->layer->window.pad_left * input->channels);
        uint32_t left = joined_rows * step->operands->width; /* in this row */
        do {
            /* At the start of a tile, see how many tiles of neighbours lie ahead. */
            uint32_t tiles = 0;
            if (pixels == 0) {
                windows->pixels = mpk_min(remaining, MPK_PARAMS(step, armv7em_convolution)->tile);
                if (windows->pixels == 3 && left >= 3) {
                    tiles = tiles_in_a_row(windows, at, left);
                } else if (windows->pixels == 3 && step->operands->width == 1) {
                    tiles = tiles_in_a_column(step, windows, y, remaining);
                    left = tiles ? 3 * tiles : 1;
                    y += left - 1;
                }
            }

            /* Run those. Where there are none, add one pixel to the tile, and run that once it is full. */
            uint32_t done = tiles ? 3 * tiles : 1;
            if (tiles) {
                run_neighbours(windows, job, at, tiles, output);
                output += done * job->pixel_bytes;
            } else {
                mpk_armv7em_widen_window(windows, at, job->tile + pixels);
                if (++pixels == windows->pixels) {
                    run_tile(windows, job, output);
                    output += pixels * job->pixel_bytes;
                    pixels = 0;
                }
            }
            at += done * windows->pixel_step;
            remaining -= done;
            left -= done;
        } while (left);
    }
}

MPK_SMALL void mpk_run_armv7em_convolution(const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    mpk_windows windows;
    windows.pixel_step = (output->width == 1 ? window->stride_y * input->width : window->stride_x) * input->channels;
    windows.row_step = window->dilation_y % input->ring_rows * (input->width * input->channels);
    windows.ring_bytes = mpk_stored(input);
    windows.ring_end = step->arena + input->offset + windows.ring_bytes;
    windows.rows = window->height;
    windows.runs = run_count(window);
    windows.run_step = window->dilation_x * input->channels;
    windows.run_groups = (run_width(window) * input->channels + 3) / 4;
    windows.row_groups = windows.runs * windows.run_groups;
    windows.other_runs_bytes = (windows.row_groups - windows.run_groups) * 3 * WIDENED_GROUP_BYTES;
    windows.span_bytes = 4 * windows.run_groups;
    if (windows.runs > 1) windows.span_bytes += mpk_product((windows.runs - 1) * window->dilation_x, input->channels);
    windows.has_totals = MPK_HAS_WEIGHT_ZERO(step, armv7em_convolution);
    windows.padding = mpk_in_every_byte(MPK_PARAMS(step, filter)->input_zero);
    mpk_tile_job job = {
        .blocks = step->blocks,
        .channels = mpk_min(2 * step->end_block, output->channels) - 2 * step->first_block,
        .pixel_bytes = output->channels,
        .zero_point = MPK_PARAMS(step, filter)->output_zero,
        .tile = mpk_scratch(step),
        .later_groups = step->layer->block_bytes / WIDENED_GROUP_BYTES - PAIR_EXTRA_BYTES / WIDENED_GROUP_BYTES - 1,
    };
    for (uint32_t y = step->first_row, rows; y < step->end_row; y += rows) {
        rows = mpk_unbroken_rows(output, y, step->end_row - y);
        run_rows(step, &windows, &job, y, rows);
    }
    mpk_armv7em_finish(step, 2 * step->first_block, job.channels);
}
#endif
