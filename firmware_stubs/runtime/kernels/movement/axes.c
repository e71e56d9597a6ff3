#include "axes.h"

MPK_SMALL uint32_t mpk_axes_length(const mpk_strided_axis *axes, uint32_t rank) {
    uint32_t length = 1;
    while (rank--) length = mpk_product(length, axes++->count);
    return length;
}

MPK_SMALL bool mpk_axes_fit(const mpk_strided_axis *axes, uint32_t rank, uint32_t side, uint32_t start,
                            uint32_t extent, uint32_t limit) {
    /* A rank of 0 wraps around. As MPK_TOO_BIG is a power of two, one comparison serves both sizes. */
    if (rank - 1 >= MPK_MOST_AXES || (start | extent) >= MPK_TOO_BIG) return false;
    /* How far the negative strides lead back from the start, and where the others lead. */
    uint32_t below = 0;
    uint32_t above = start + extent;
    for (; rank--; axes++) {
        uint32_t stride = axes->strides[side];
        if (!axes->count) return false;
        if ((int32_t)stride < 0)
            below += mpk_product(axes->count - 1, -stride);
        else
            above += mpk_product(axes->count - 1, stride);
    }
    return below <= start && above <= limit;
}

/* Counts like an odometer: an axis that has reached its end goes back to its start, and the next one moves on. */
bool mpk_next_place(mpk_axes_place *place, const mpk_strided_axis *axes, uint32_t rank) {
    MPK_NO_UNROLL
    for (uint32_t *counter = place->counters; --rank; counter++) {
        ++*counter;
        axes++;
        bool more = *counter < axes->count;
        uint32_t steps = more ? 1 : 1 - axes->count;
        place->offsets[0] += steps * axes->strides[0];
        place->offsets[1] += steps * axes->strides[1];
        if (more) return true;
        *counter = 0;
    }
    return false;
}

MPK_INLINE void copy_words(mpk_word *to, const mpk_word *from, uint32_t bytes) {
    MPK_NO_UNROLL
    for (; bytes >= 16; bytes -= 16, to += 4, from += 4) {
        to[0] = from[0];
        to[1] = from[1];
        to[2] = from[2];
        to[3] = from[3];
    }
    MPK_NO_UNROLL
    for (; bytes; bytes -= 4) *to++ = *from++;
}

void mpk_copy_runs(uint8_t *to, const uint8_t *from, uint32_t bytes, const mpk_strided_axis *axis) {
    MPK_ASSERT(bytes > 0 && axis->count > 0);
    int32_t to_stride = (int32_t)axis->strides[0];
    int32_t from_stride = (int32_t)axis->strides[1];
    /* Words will do if all of these are multiples of 4. */
    bool in_words = ((uintptr_t)to | (uintptr_t)from | bytes | axis->strides[0] | axis->strides[1]) % 4 == 0;
    for (uint32_t count = axis->count;; to += to_stride, from += from_stride) {
        if (in_words) {
            copy_words((void *)to, (const void *)from, bytes);
        } else {
            uint32_t at = 0;
            MPK_NO_UNROLL
            do {
                to[at] = from[at];
            } while (++at != bytes);
        }
        if (--count == 0) return;
    }
}
