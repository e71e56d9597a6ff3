/* Resizing by tables of positions. The validator does not read tables, so each position is clamped as it is used. */
#include "../wide/products.h"
#include "axes.h"

/* Between two of the input's rows or columns: the first, and the way from there to the next. */
typedef struct {
    uint32_t index, way;
} position;

/* Four pixels around an output pixel. */
typedef struct {
    const uint8_t *top, *bottom;
    uint32_t left, right; /* in elements */
    uint32_t down, across; /* the ways from the top and from the left */
} square;

static MPK_SMALL bool is_resize(const mpk_step *step, uint32_t position_bytes) {
    const mpk_operand *output = step->operands;
    return mpk_has_counts(step, 1, 1, 0) && mpk_is_like_output(step, 1, output->type) &&
           step->layer->rows == output->height && step->layer->block_count == 1 &&
           step->layer->block_bytes >= position_bytes * ((uint32_t)output->height + output->width);
}

MPK_INLINE uint32_t inside(uint32_t index, uint32_t size) {
    return index < size ? index : size - 1;
}

MPK_SMALL bool mpk_check_resize_nearest(const mpk_step *step) {
    return is_resize(step, sizeof(uint16_t));
}

void mpk_run_resize_nearest(const mpk_step *step) {
    const mpk_operand *output = step->operands;
    const uint16_t *rows = (const uint16_t *)(const void *)step->blocks;
    const uint16_t *columns = rows + output->height;
    uint32_t bytes = output->channels * mpk_type_bytes(output->type);
    /* Neighbours that copy the same pixel are written in one call, along an axis on which the input stays put. */
    mpk_strided_axis repeats;
    repeats.strides[0] = bytes;
    repeats.strides[1] = 0;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        uint8_t *to = mpk_row(step, 0, y);
        const uint8_t *from = mpk_row(step, 1, rows[y]);
        for (uint32_t x = 0, end = 0; x < output->width; x = end) {
            while (++end < output->width && columns[end] == columns[x]) continue;
            repeats.count = end - x;
            mpk_copy_runs(to + x * bytes, from + inside(columns[x], output[1].width) * bytes, bytes, &repeats);
        }
    }
}

static MPK_NOINLINE void find_square(const mpk_step *step, uint32_t y, uint32_t x, square *around) {
    const mpk_operand *input = step->operands + 1;
    const position *rows = (const position *)(const void *)step->blocks;
    const position *column = rows + step->operands->height + x;
    if (x == 0) {
        around->down = rows[y].way;
        around->top = mpk_row(step, 1, rows[y].index);
        around->bottom = mpk_row(step, 1, rows[y].index + (around->down ? 1 : 0));
    }
    around->across = column->way;
    around->left = inside(column->index, input->width) * input->channels;
    around->right = inside(column->index + 1, input->width) * input->channels;
}

MPK_SMALL bool mpk_check_integer_bilinear(const mpk_step *step) {
    return mpk_is_int8_or_int16(step->operands) && is_resize(step, sizeof(position));
}

/* Linear interpolation, with ten more fraction bits than its inputs. */
MPK_INLINE int32_t between(int32_t from, int32_t to, uint32_t way) {
    return from * 1024 + (to - from) * (int32_t)(way & 1023);
}

MPK_INLINE int32_t down_column(const square *around, uint32_t at, bool is_int16) {
    return between(mpk_load_integer(around->top, at, is_int16), mpk_load_integer(around->bottom, at, is_int16),
                   around->down);
}

void mpk_run_integer_bilinear(const mpk_step *step) {
    uint32_t channels = step->operands->channels;
    bool is_int16 = step->operands->type == MPK_TYPE_INT16;
    square around;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        void *output = mpk_row(step, 0, y);
        for (uint32_t x = 0, at = 0; x < step->operands->width; x++) {
            find_square(step, y, x, &around);
            MPK_NO_UNROLL
            for (uint32_t channel = 0; channel < channels; channel++, at++) {
                int32_t left = down_column(&around, around.left + channel, is_int16);
                int32_t right = down_column(&around, around.right + channel, is_int16);
                /* The sum, 1024 * high + low, has up to 36 bits, of which 20 are its fraction. */
                int32_t high = between(left >> 10, right >> 10, around.across);
                int32_t low = between(left & 1023, right & 1023, around.across);
                /* Ties go away from zero, so a negative sum gets just under a half added. */
                bool is_negative = high + (low >> 10) < 0;
                int32_t rounded_low = low + (1 << 19) - (is_negative ? 1 : 0);
                int32_t value = (high + (rounded_low >> 10)) >> 10;
                mpk_store_integer(output, at, is_int16, value);
            }
        }
    }
}

MPK_SMALL bool mpk_check_float_bilinear(const mpk_step *step) {
    return step->operands->type == MPK_TYPE_FLOAT32 && is_resize(step, sizeof(position));
}

void mpk_run_float_bilinear(const mpk_step *step) {
    square around;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        mpk_float *output = mpk_row(step, 0, y);
        for (uint32_t x = 0; x < step->operands->width; x++) {
            find_square(step, y, x, &around);
            const mpk_float *top = (const void *)around.top;
            const mpk_float *bottom = (const void *)around.bottom;
            float down = mpk_float_of(around.down);
            float up = 1 - down;
            float across = mpk_float_of(around.across);
            float back = 1 - across;
            MPK_NO_UNROLL
            for (uint32_t count = step->operands->channels; count--; top++, bottom++)
                *output++ = (top[around.left] * up + bottom[around.left] * down) * back +
                            (top[around.right] * up + bottom[around.right] * down) * across;
        }
    }
}
