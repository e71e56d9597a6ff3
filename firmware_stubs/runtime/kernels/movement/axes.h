/* A walk through two tensors at once, along strided axes. */
#ifndef MPK_AXES_H
#define MPK_AXES_H

#include "../../kernel.h"
#include "../params.h"

enum { MPK_MOST_AXES = 10, MPK_AXIS_WORDS = sizeof(mpk_strided_axis) / 4 };

/* Where a walk is. The two tensors are its sides. */
typedef struct {
    uint32_t offsets[2];
    uint32_t counters[MPK_MOST_AXES]; /* for each axis but the innermost */
} mpk_axes_place;

/* The number of places that the walk visits, or MPK_TOO_BIG. */
uint32_t mpk_axes_length(const mpk_strided_axis *axes, uint32_t rank);

/* Whether on this side every offset, starting from `start`, leaves `extent` before `limit`. No count may be zero. */
bool mpk_axes_fit(const mpk_strided_axis *axes, uint32_t rank, uint32_t side, uint32_t start, uint32_t extent,
                  uint32_t limit);

/* Moves on by one place, leaving the innermost axis to the caller. Returns false after the last. */
bool mpk_next_place(mpk_axes_place *place, const mpk_strided_axis *axes, uint32_t rank);

/* Copies axis->count runs of `bytes`, which is not zero, upwards. Side 0 is the destination. */
void mpk_copy_runs(uint8_t *to, const uint8_t *from, uint32_t bytes, const mpk_strided_axis *axis);

MPK_INLINE void mpk_first_place(mpk_axes_place *place, uint32_t rank, uint32_t first, uint32_t second) {
    MPK_ASSERT(rank >= 1 && rank <= MPK_MOST_AXES);
    place->offsets[0] = first;
    place->offsets[1] = second;
    /* Volatile, or the loop would become a call of memset. */
    for (volatile uint32_t *counter = place->counters; --rank;) *counter++ = 0;
}

#endif
