/* Widens the windows of a convolution into its tile, a group of four bytes at a time.

   A group becomes two words of halfwords: its even and its odd bytes. A tile holds the even words of all its pixels,
   then their odd words, and then the next group. The padding counts as the input's zero point. */
#ifndef MPK_ARMV7EM_WIDEN_H
#define MPK_ARMV7EM_WIDEN_H

#include "../halfwords.h"
#include "dsp.h"

#ifdef MPK_HAS_ARMV7EM_LAYOUTS

/* The input, as the windows of one output row see it. A place in a row is an offset in bytes, which wraps around for
   the padding on the left. A run is the taps of a window's row that follow one another in memory. */
typedef struct {
    /* The assembly reads these. */
    uint32_t pixel_step; /* from one output pixel's window to the next */
    uint32_t row_step;   /* from one of the window's rows to the next, within the ring */
    const uint8_t *ring_end;
    uint32_t rows_inside; /* of the window's, those that are not padding */
    uint32_t run_groups;
    uint32_t other_runs_bytes; /* that a row's other runs take in a tile of three */
    uint32_t ring_bytes;

    int32_t first_row; /* of those inside, counted from the ring's end */
    uint32_t rows_above, rows;
    uint32_t row_bytes;
    uint32_t runs, run_step; /* in one of the window's rows */
    uint32_t row_groups;     /* of all those runs */
    uint32_t span_bytes;     /* from the first of those groups to the end of the last */
    uint32_t padding;        /* the zero point, four times */
    uint32_t pixels;         /* in the tile */
    bool has_totals;
} mpk_windows;

/* `to` is a pixel's first word in the tile. The first fills in the rows above and below the input, and the second
   those inside it, for the window that starts at this place. */
void mpk_armv7em_pad_rows(const mpk_windows *windows, mpk_word *to);
void mpk_armv7em_widen_window(const mpk_windows *windows, uint32_t at, mpk_word *to);

/* One run of each row inside, for three neighbours with no padding at their sides. `from` is the first one's first
   group, and `to` its place in the tile. There must be such a row. */
void mpk_armv7em_widen_neighbours(const mpk_windows *windows, const uint8_t *from, mpk_word *to);

/* Where the weights have a zero point: fills each pixel's last group with four numbers that add up to its others. */
void mpk_armv7em_append_totals(const mpk_tile_job *job, uint32_t pixels);

/* From one of the window's rows to the next. Both are counted from the ring's end, so a sign shows when it is past. */
MPK_INLINE int32_t mpk_next_window_row(const mpk_windows *windows, int32_t row) {
    MPK_ASSERT(row < 0 && windows->row_step < windows->ring_bytes);
    row += (int32_t)windows->row_step;
    return row < 0 ? row : row - (int32_t)windows->ring_bytes;
}

#endif
#endif
