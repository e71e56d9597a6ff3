/* Convolution as a matrix product on a small part of the im2col matrix. For each tile of up to three output pixels:
   1. Their windows are read a group of four bytes at a time, with the input's zero point for the padding.
   2. Each group is widened to two words of halfwords, its even and its odd bytes, and stored in the scratch:
      the even words of all the tile's pixels, then their odd words, then the next group.
   3. Where the weights have a zero point, a last group gets the total of each pixel's inputs.
   4. convolution_tiles.S runs every pair of channels over the tile.

   Step 2 has three forms, from the quickest: three neighbours at once, one window with no padding, and any window. */
#include "dsp.h"

#ifdef MPK_HAS_ARMV7EM_LAYOUTS
enum { MOST_PIXELS = 3, WIDENED_GROUP_BYTES = 8 };
enum { PAIR_EXTRA_BYTES = 16 }; /* in a block, beside the weights */

/* The input. Positions wrap around, so that the padding above and on the left lies past its ends as well. */
typedef struct {
    const uint8_t *start;
    uint32_t ring_bytes, row_step;      /* from one of the window's rows to the next, within the ring */
    uint32_t run_bytes, runs, run_step; /* in one of the window's rows; run_bytes is a multiple of 4 */
    uint32_t rows, dilation;            /* of the window */
    uint32_t height, ring_rows, row_bytes;
    uint32_t pixel_step; /* from one output pixel's window to the next */
    uint32_t padding; /* the zero point, four times */
    bool has_totals;
} source;

/* A run is the taps of a window's row that follow one another in memory: all of them, unless a dilation parts them. */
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

/* Bytes 0 and 2, or 1 and 3, as signed halfwords; and the sum of two halfwords. */
#ifdef MPK_ON_ANY
MPK_INLINE uint32_t even_bytes(uint32_t bytes) {
    bytes &= 0x00FF00FFu;
    uint32_t signs = bytes & 0x00800080u;
    return bytes | signs * (0xFF00u / 0x80u); /* each sign fills the byte above it */
}

MPK_INLINE uint32_t odd_bytes(uint32_t bytes) {
    return even_bytes(bytes >> 8);
}

MPK_INLINE int32_t add_halves(int32_t total, uint32_t halves) {
    return mpk_add(total, (int16_t)halves + (int16_t)(halves >> 16));
}
#else
MPK_INLINE uint32_t even_bytes(uint32_t bytes) {
    __asm__("sxtb16 %0, %1" : "=r"(bytes) : "r"(bytes));
    return bytes;
}

MPK_INLINE uint32_t odd_bytes(uint32_t bytes) {
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(bytes) : "r"(bytes));
    return bytes;
}

MPK_INLINE int32_t add_halves(int32_t total, uint32_t halves) {
    __asm__("smlad %0, %1, %2, %0" : "+r"(total) : "r"(halves), "r"(0x00010001));
    return total;
}
#endif

/* Fills each pixel's last group with four numbers that add up to all its other groups. One halfword could not hold
   the total, so each gets a quarter, and the remainder is dealt out: its bit 0 to one, and its bit 1 to two. */
static MPK_NOINLINE void append_totals(const mpk_tile_job *job, uint32_t pixels) {
    MPK_NO_UNROLL
    for (uint32_t pixel = 0; pixel < pixels; pixel++) {
        mpk_word *group = job->tile + pixel;
        int32_t total = 0;
        MPK_NO_UNROLL
        for (uint32_t left = job->later_groups; left; left--, group += 2 * pixels)
            total = add_halves(add_halves(total, group[0]), group[pixels]);
        uint32_t quarter = (uint16_t)(total >> 2);
        group[0] = quarter | (quarter + (total & 1)) << 16;
        group[pixels] = mpk_in_both_halves(quarter + (total >> 1 & 1));
    }
}

/* A group of which some bytes, or all, are padding. It reads nothing outside the row. */
MPK_INLINE uint32_t edge_group(const source *from, const uint8_t *row, uint32_t at) {
    uint32_t row_bytes = from->row_bytes;
    uint32_t padding = from->padding;
    if (at + 3 >= row_bytes + 3) return padding; /* adding 3 unwraps a group that starts just before the row */
    if (row_bytes < 4) {
        uint32_t group = 0;
        MPK_NO_UNROLL
        for (uint32_t end = at + 4; at != end; at++) /* each byte enters at the top */
            group = (group >> 8) | ((at < row_bytes ? row[at] : padding) << 24);
        return group;
    }
    /* Shift the row's last or first word into place. A shift brings in zeros, and an exclusive or before and after it
       turns those into padding. */
    if (at < row_bytes) {
        uint32_t last_word = mpk_load_loose(row + row_bytes - 4) ^ padding;
        uint32_t bytes_after = at + 4 - row_bytes;
        return (last_word >> (8 * bytes_after)) ^ padding;
    }
    uint32_t first_word = mpk_load_loose(row) ^ padding;
    uint32_t bytes_before = -at;
    return (first_word << (8 * bytes_before)) ^ padding;
}

MPK_INLINE uint32_t row_offset(const source *from, uint32_t y) {
    return y % from->ring_rows * from->row_bytes;
}

MPK_INLINE uint32_t next_row(const source *from, uint32_t offset) {
    MPK_ASSERT(offset < from->ring_bytes && from->row_step < from->ring_bytes);
    offset += from->row_step;
    return offset < from->ring_bytes ? offset : offset - from->ring_bytes;
}

MPK_INLINE mpk_word *put_group(mpk_word *to, uint32_t group, uint32_t pixels) {
    to[0] = even_bytes(group);
    to[pixels] = odd_bytes(group);
    return to + 2 * pixels;
}

/* A window with one run in each row and no padding, for one of a tile's `pixels`. */
static MPK_NOINLINE void widen_inner(const source *from, uint32_t offset, mpk_word *to, uint32_t pixels) {
    source held = *from; /* a copy, which the stores below cannot be suspected of changing */
    MPK_NO_UNROLL
    for (uint32_t rows = held.rows;; offset = next_row(&held, offset)) {
        const uint8_t *next = held.start + offset;
        const uint8_t *end = next + held.run_bytes;
        MPK_NO_UNROLL
        do {
            to = put_group(to, mpk_load_loose(next), pixels);
            next += 4;
        } while (next != end);
        if (--rows == 0) return;
    }
}

/* Three such windows, of neighbours in a row. */
static MPK_NOINLINE void widen_neighbours(const source *from, uint32_t offset, mpk_word *to) {
    uint32_t step = from->pixel_step;
    MPK_NO_UNROLL
    for (uint32_t rows = from->rows;; offset = next_row(from, offset)) {
        const uint8_t *next = from->start + offset;
        const uint8_t *end = next + from->run_bytes;
        MPK_NO_UNROLL
        do {
            uint32_t a = mpk_load_loose(next);
            uint32_t b = mpk_load_loose(next + step);
            uint32_t c = mpk_load_loose(next + 2 * step);
            /* All six are made first, so that few instructions can store them. */
            uint32_t even_a = even_bytes(a), even_b = even_bytes(b), even_c = even_bytes(c);
            uint32_t odd_a = odd_bytes(a), odd_b = odd_bytes(b), odd_c = odd_bytes(c);
            to[0] = even_a;
            to[1] = even_b;
            to[2] = even_c;
            to[3] = odd_a;
            to[4] = odd_b;
            to[5] = odd_c;
            to += 6;
            next += 4;
        } while (next != end);
        if (--rows == 0) return;
    }
}

/* Any window: one of the runs in each of its rows. */
static MPK_NOINLINE void widen_runs(const source *from, uint32_t y, uint32_t at, mpk_word *to, uint32_t pixels) {
    uint32_t end = at + from->run_bytes;
    uint32_t gap = (from->runs - 1) * from->run_bytes / 2 * pixels; /* the words of the row's other runs */
    uint32_t starts = from->row_bytes < 4 ? 0 : from->row_bytes - 3; /* a group that starts below this is all inside */
    MPK_NO_UNROLL
    for (uint32_t rows = from->rows;; y += from->dilation, to += gap) {
        uint32_t next = at;
        if (y < from->height) {
            const uint8_t *row = from->start + row_offset(from, y);
            MPK_NO_UNROLL
            do {
                uint32_t group = next < starts ? mpk_load_loose(row + next) : edge_group(from, row, next);
                to = put_group(to, group, pixels);
                next += 4;
            } while (next != end);
        } else {
            uint32_t padding = even_bytes(from->padding);
            MPK_NO_UNROLL
            do {
                to[0] = to[pixels] = padding;
                to += 2 * pixels;
                next += 4;
            } while (next != end);
        }
        if (--rows == 0) return;
    }
}

/* The bytes from `at` to the end of the row if windows that start there need no padding until then, or else 0. */
MPK_INLINE uint32_t inner_bytes(const source *from, uint32_t y, uint32_t at) {
    bool inside = y < from->height && y + (from->rows - 1) * from->dilation < from->height && at < from->row_bytes;
    return inside && from->runs == 1 ? from->row_bytes - at : 0;
}

MPK_INLINE void widen_pixel(const source *from, uint32_t y, uint32_t at, mpk_word *to, uint32_t pixels) {
    if (from->run_bytes <= inner_bytes(from, y, at)) {
        widen_inner(from, row_offset(from, y) + at, to, pixels);
        return;
    }
    MPK_NO_UNROLL
    for (uint32_t run = 0; run < from->runs; run++)
        widen_runs(from, y, at + run * from->run_step, to + run * from->run_bytes / 2 * pixels, pixels);
}

/* Tiles of three from the next `pixels` of one row, while they need no padding. Returns how many pixels it did. */
MPK_INLINE uint32_t run_neighbours(const source *from, const mpk_tile_job *job, uint32_t y, uint32_t at,
                                   uint32_t pixels, int8_t *output) {
    uint32_t room = inner_bytes(from, y, at);
    if (room < from->run_bytes + 2 * from->pixel_step) return 0;
    uint32_t inner_pixels = (room - from->run_bytes) / from->pixel_step + 1;
    uint32_t done = mpk_min(pixels, inner_pixels) / 3 * 3;
    uint32_t offset = row_offset(from, y) + at;
    MPK_NO_UNROLL
    for (uint32_t pixel = 0; pixel != done; pixel += 3) {
        widen_neighbours(from, offset + pixel * from->pixel_step, job->tile);
        if (from->has_totals) append_totals(job, 3);
        mpk_armv7em_tile_of_3(job, output + pixel * job->pixel_bytes);
    }
    return done;
}

/* Rows that follow one another in the output's memory. A tile may span two of them. */
MPK_INLINE void run_rows(const mpk_step *step, const source *from, const mpk_tile_job *job, uint32_t first_row,
                         uint32_t rows) {
    const mpk_window *window = &step->layer->window;
    uint32_t width = step->operands->width;
    uint32_t left = -(window->pad_left * step->operands[1].channels);
    uint32_t y = first_row * window->stride_y - window->pad_top; /* in the input */
    uint32_t x = 0;                                              /* in the output */
    int8_t *output = (int8_t *)mpk_row(step, 0, first_row) + 2 * step->first_block;
    for (uint32_t remaining = rows * width;;) {
        uint32_t pixels = mpk_min(remaining, MPK_PARAMS(step, armv7em_convolution)->tile);
        uint32_t done = 0;
        if (pixels == 3 && x + 3 <= width)
            done = run_neighbours(from, job, y, left + x * from->pixel_step, width - x, output);
        if (done) {
            pixels = done;
            x += done;
            if (x == width) {
                x = 0;
                y += window->stride_y;
            }
        } else {
            MPK_NO_UNROLL
            for (uint32_t pixel = 0; pixel < pixels; pixel++) {
                widen_pixel(from, y, left + x * from->pixel_step, job->tile + pixel, pixels);
                if (++x == width) {
                    x = 0;
                    y += window->stride_y;
                }
            }
            if (from->has_totals) append_totals(job, pixels);
            if (pixels == 3) mpk_armv7em_tile_of_3(job, output);
            if (pixels == 2) mpk_armv7em_tile_of_2(job, output);
            if (pixels == 1) mpk_armv7em_tile_of_1(job, output);
        }
        remaining -= pixels;
        if (remaining == 0) return;
        output += pixels * job->pixel_bytes;
    }
}

void mpk_run_armv7em_convolution(const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    source from = {
        .start = step->arena + input->offset,
        .height = input->height,
        .ring_rows = input->ring_rows,
        .row_bytes = input->width * input->channels,
        .rows = window->height,
        .dilation = window->dilation_y,
        .ring_bytes = mpk_stored(input),
        .row_step = window->dilation_y % input->ring_rows * (input->width * input->channels),
        .runs = run_count(window),
        .run_step = window->dilation_x * input->channels,
        .run_bytes = (run_width(window) * input->channels + 3) / 4 * 4,
        .pixel_step = window->stride_x * input->channels,
        .padding = mpk_in_every_byte(MPK_PARAMS(step, filter)->input_zero),
        .has_totals = MPK_HAS_WEIGHT_ZERO(step, armv7em_convolution),
    };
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
        run_rows(step, &from, &job, y, rows);
    }
    mpk_armv7em_finish(step, 2 * step->first_block, job.channels);
}
#endif
