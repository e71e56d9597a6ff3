/* Concatenation, padding, slicing, transposition and the like, as lists of strided copies. */
#include "axes.h"
#include "params.h"

/* A copy's params are followed by those of its axes, and then by the next copy's. */
enum { COPY_WORDS = sizeof(mpk_strided_copy) / 4 };

MPK_SMALL bool mpk_check_rearrange(const mpk_step *step) {
    const int32_t *next = step->params;
    for (uint32_t left = step->layer->param_count; left;) {
        const mpk_strided_copy *copy = (const void *)next;
        if (left < COPY_WORDS || copy->rank > MPK_MOST_AXES) return false;
        uint32_t words = COPY_WORDS + MPK_AXIS_WORDS * copy->rank;
        /* Operand 0, the output, wraps around and is refused too. */
        if (left < words || copy->operand - 1 >= step->layer->input_count || !copy->run_bytes) return false;
        uint32_t moved = mpk_product(mpk_axes_length(copy->axes, copy->rank), copy->run_bytes);
        for (uint32_t side = 0; side < 2; side++) {
            uint32_t limit = mpk_row_bytes(step->operands + side * copy->operand); /* the output's, then the input's */
            if (!mpk_axes_fit(copy->axes, copy->rank, side, copy->offsets[side], copy->run_bytes, limit)) return false;
            if (side == 0 && moved > limit) return false; /* strides of zero must not make it run for ever */
        }
        next += words;
        left -= words;
    }
    return true;
}

void mpk_run_rearrange(const mpk_step *step) {
    const int32_t *end = (const int32_t *)step->params + step->layer->param_count;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        uint8_t *output = mpk_row(step, 0, y);
        for (const int32_t *next = step->params; next < end;) {
            const mpk_strided_copy *copy = (const void *)next;
            const mpk_operand *source = step->operands + copy->operand;
            /* A constant of one row serves all. Any other input has nothing to give to a row of the padding. */
            uint32_t row = source->constant && source->height == 1 ? 0 : y - step->layer->window.pad_top;
            next += COPY_WORDS + MPK_AXIS_WORDS * copy->rank;
            if (row >= source->height) continue;
            const uint8_t *input = mpk_row(step, copy->operand, row);
            mpk_axes_place place;
            mpk_first_place(&place, copy->rank, copy->offsets[0], copy->offsets[1]);
            do {
                mpk_copy_runs(output + place.offsets[0], input + place.offsets[1], copy->run_bytes, copy->axes);
            } while (mpk_next_place(&place, copy->axes, copy->rank));
        }
    }
}
