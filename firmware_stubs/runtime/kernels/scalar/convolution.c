/* Convolution with two pixels in each word, so that one multiplication serves both: SIMD within a register.

   For each tile of four pixels:
   1. Their windows are packed into the scratch. A word is x + 65536 * y, where x and y are the same element of the
      windows of a pair of pixels. A slot is two such words of the first pair, and two of the second.
   2. A word times a weight w is x * w + 65536 * y * w. Two of those can be added and still keep to their halves,
      since the writer has ruled out two weights of -128 in a row.
   3. After every two products, the upper half is added to the second pixel's sum. The whole word is added to another
      total, which may wrap.
   4. That total, less 65536 times the second pixel's sum, is the first pixel's sum. */
#include "gather.h"
#include "tile.h"

#ifdef MPK_HAS_SCALAR_LAYOUTS

enum { SLOT_BYTES = 16 }; /* in the scratch, and equally in a block's weights */

MPK_INLINE uint32_t slot_count(const mpk_step *step) {
    return (mpk_window_elements(step, step->operands[1].channels) + 1) / 2;
}

MPK_SMALL bool mpk_check_scalar_convolution(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(scalar_convolution))) return false;
    uint32_t bytes = mpk_product(slot_count(step), SLOT_BYTES);
    uint32_t strips = 2 * mpk_product(step->layer->window.width, step->operands[1].channels);
    return bytes < MPK_TOO_BIG &&
           mpk_is_filter(step, MPK_PARAM_COUNT(scalar_convolution), MPK_TILE_LANES, sizeof(mpk_tile_block) + bytes) &&
           step->layer->scratch_bytes >= bytes + (strips > MPK_TILE_SUM_BYTES ? strips : MPK_TILE_SUM_BYTES);
}

#ifdef MPK_ON_ANY
void mpk_sum_pairs(const mpk_tile *tile) {
    for (uint32_t lane = 0; lane < tile->lanes; lane++) {
        const int8_t *weights = tile->block->weights[0];
        uint32_t bias = tile->block->bias[lane];
        uint32_t upper[2] = {bias, bias}; /* by pair */
        uint32_t whole[2] = {bias * (1 + 65536), bias * (1 + 65536)};
        mpk_word *sums = tile->sums;
        MPK_NO_UNROLL
        for (const mpk_word *slot = tile->inputs; slot != sums; slot += 4, weights += 2 * MPK_TILE_LANES) {
            uint32_t even = (uint32_t)weights[lane];
            uint32_t odd = (uint32_t)weights[MPK_TILE_LANES + lane];
            for (uint32_t pair = 0; pair < 2; pair++) {
                uint32_t both = slot[2 * pair] * even + slot[2 * pair + 1] * odd;
                whole[pair] += both;
                /* A negative lower half has borrowed 1 from the upper, which rounding gives back. */
                upper[pair] += (uint32_t)((int32_t)(both + 0x8000) >> 16);
            }
        }
        for (uint32_t pair = 0; pair < 2; pair++) {
            sums[MPK_TILE_PIXELS * lane + 2 * pair] = whole[pair] - (upper[pair] << 16);
            sums[MPK_TILE_PIXELS * lane + 2 * pair + 1] = upper[pair];
        }
    }
}
#endif

MPK_INLINE uint32_t paired(const int8_t *first, const int8_t *second, uint32_t index) {
    return (uint32_t)first[index] + ((uint32_t)second[index] << 16);
}

/* Writes `count` elements of a pair, from the start of a slot. */
#ifdef MPK_ON_ARMV6M
void mpk_pack_pair(mpk_word *words, const int8_t *first, const int8_t *second, uint32_t count);
#else
MPK_INLINE void mpk_pack_pair(mpk_word *words, const int8_t *first, const int8_t *second, uint32_t count) {
    MPK_NO_UNROLL
    for (const int8_t *end = first + count / 4 * 4; first != end; first += 4, second += 4, words += 8) {
        words[0] = paired(first, second, 0);
        words[1] = paired(first, second, 1);
        words[4] = paired(first, second, 2);
        words[5] = paired(first, second, 3);
    }
    if (count % 4 == 0) return;
    words[0] = paired(first, second, 0);
    if (count % 4 > 1) words[1] = paired(first, second, 1);
    if (count % 4 > 2) words[4] = paired(first, second, 2);
}
#endif

/* Appends `count` elements of a pair, after the `done` that its words already hold. */
MPK_INLINE void append(mpk_word *words, uint32_t done, const int8_t *first, const int8_t *second, uint32_t count) {
    words += 2 * done;
    if (done % 2) { /* finish the slot that is half full */
        words[-1] = paired(first++, second++, 0);
        words += 2;
        count--;
    }
    mpk_pack_pair(words, first, second, count);
}

#ifdef MPK_ON_ARMV6M
/* Packs two whole windows, of which the second lies `gap` bytes after the first. */
void mpk_pack_rows(const mpk_inner_rows *rows, mpk_word *words, uint32_t gap);

/* The next two pixels, where they lie in one row and their windows in the input. With so few registers, finding a
   narrow input's taps takes longer than packing them, and here there is nothing to find. */
static MPK_NOINLINE void pack_inner_pair(const mpk_pixel_walk *walk, mpk_word *words) {
    const uint32_t channels = walk->step->operands[1].channels;
    mpk_inner_rows rows;
    mpk_take_all_rows(walk, &rows);
    rows.first += walk->corner.column * channels;
    mpk_pack_rows(&rows, words, walk->step->layer->window.stride_x * channels);
}
#endif

/* Reads the same columns from each of a window's rows. */
typedef struct {
    mpk_corner corner;
    uint32_t columns;
    int32_t start; /* of their bytes in a row, or -1 unless they lie one after another inside it */
} reader;

MPK_INLINE reader start_reader(const mpk_step *step, mpk_corner corner, uint32_t columns) {
    bool one_run = (int32_t)corner.column >= 0 && corner.column + columns <= step->operands[1].width &&
                   step->layer->window.dilation_x == 1;
    return (reader){corner, columns, one_run ? (int32_t)(corner.column * step->operands[1].channels) : -1};
}

/* The next row's taps, where they are in the input or else copied to `strip`. */
MPK_INLINE const int8_t *next_taps(const mpk_pixel_walk *walk, reader *rows, int8_t *strip) {
    uint32_t offset = rows->corner.row_offset;
    bool inside = mpk_leave_window_row(walk, &rows->corner);
    if (inside && rows->start >= 0) return walk->input + offset + rows->start;
    mpk_copy_taps(walk->step, inside ? walk->input + offset : NULL, rows->corner.column, rows->columns, strip);
    return strip;
}

/* Takes two more pixels into the tile, or the last one twice. Until the sums are due, their place holds two strips. */
MPK_INLINE void gather_pair(mpk_pixel_walk *walk, mpk_tile *tile) {
    const mpk_step *step = walk->step;
    const mpk_window *window = &step->layer->window;
    mpk_word *words = tile->inputs + tile->pixels;
#ifdef MPK_ON_ARMV6M
    if (window->dilation_x == 1 && mpk_is_inside(walk, 2)) {
        pack_inner_pair(walk, words);
        tile->outputs[tile->pixels++] = mpk_leave_pixel(walk);
        tile->outputs[tile->pixels++] = mpk_leave_pixel(walk);
        return;
    }
#endif
    /* Read the two windows row by row. */
    int8_t *strips = (int8_t *)tile->sums;
    mpk_corner left = walk->corner;
    mpk_corner right = left;
    tile->outputs[tile->pixels++] = mpk_leave_pixel(walk);
    if (walk->pixels_left) {
        right = walk->corner;
        tile->outputs[tile->pixels++] = mpk_leave_pixel(walk);
    }
    uint32_t run = window->width * step->operands[1].channels;
    uint32_t depth = run * window->height;
    uint32_t done = 0;
    uint32_t gap = right.column - left.column;
    if (left.row == right.row && gap <= window->width && window->dilation_x == 1) {
        /* The windows touch, so one read serves both. */
        reader both = start_reader(step, left, window->width + gap);
        gap *= step->operands[1].channels;
        do {
            const int8_t *taps = next_taps(walk, &both, strips);
            append(words, done, taps, taps + gap, run);
            done += run;
        } while (done != depth);
        return;
    }
    reader first = start_reader(step, left, window->width);
    reader second = start_reader(step, right, window->width);
    do {
        const int8_t *first_taps = next_taps(walk, &first, strips);
        const int8_t *second_taps = next_taps(walk, &second, strips + run);
        append(words, done, first_taps, second_taps, run);
        done += run;
    } while (done != depth);
}

void mpk_run_scalar_convolution(const mpk_step *step) {
    mpk_pixel_walk walk;
    mpk_tile tile;
    mpk_start_pixel_walk(&walk, step);
    mpk_start_tile(&tile, step, (step->layer->block_bytes - sizeof(mpk_tile_block)) / SLOT_BYTES);
    while (walk.pixels_left) {
        tile.pixels = 0;
        MPK_NO_UNROLL
        while (walk.pixels_left && tile.pixels < MPK_TILE_PIXELS) gather_pair(&walk, &tile);
        for (uint32_t end = mpk_first_block(&tile, step); mpk_has_block(&tile, end); mpk_leave_block(&tile, step))
            mpk_sum_pairs(&tile);
    }
}

#endif
