/* int8 pooling: over a window, or over all pixels as their rows arrive. */
#include "../fixed_point.h"
#include "params.h"

static MPK_SMALL bool is_int8_pool(const mpk_step *step, uint32_t param_count) {
    return mpk_has_counts(step, 1, 1, param_count) && mpk_is_like_output(step, 0, MPK_TYPE_INT8) &&
           mpk_is_like_output(step, 1, MPK_TYPE_INT8);
}

/* Ties go away from zero. */
static MPK_NOINLINE int32_t average(int32_t sum, uint32_t count) {
    uint32_t quotient = (mpk_magnitude(sum) + count / 2) / (count ? count : 1);
    return (int32_t)(sum < 0 ? -quotient : quotient);
}

/* Takes `count` pixels, `stride` bytes apart, into the totals of four channels. */
static MPK_NOINLINE void sum_four(int32_t totals[4], const int8_t *pixel, uint32_t count, uint32_t stride) {
    int32_t a = 0, b = 0, c = 0, d = 0;
    MPK_NO_UNROLL
    for (; count--; pixel += stride) {
        a += pixel[0];
        b += pixel[1];
        c += pixel[2];
        d += pixel[3];
    }
    totals[0] = mpk_add(totals[0], a);
    totals[1] = mpk_add(totals[1], b);
    totals[2] = mpk_add(totals[2], c);
    totals[3] = mpk_add(totals[3], d);
}

/* The same for one channel, whose total may be its maximum. */
MPK_INLINE int32_t take_one(int32_t total, const int8_t *value, uint32_t count, uint32_t stride, bool maximum) {
    if (maximum) {
        MPK_NO_UNROLL
        for (; count--; value += stride) total = *value > total ? *value : total;
    } else {
        MPK_NO_UNROLL
        for (; count--; value += stride) total = mpk_add(total, *value);
    }
    return total;
}

MPK_SMALL bool mpk_check_pool(const mpk_step *step) {
    return is_int8_pool(step, MPK_PARAM_COUNT(pool));
}

/* What one output pixel reads: at least one row of at least one pixel. */
typedef struct {
    const int8_t *start, *ring_end; /* of the input */
    const int8_t *corner;
    uint32_t rows, columns;
    uint32_t channels, row_bytes;
} patch;

/* The same place in the next row, which may be the ring's first. */
MPK_INLINE const int8_t *below(const patch *from, const int8_t *pixel) {
    uint32_t left = (uint32_t)(from->ring_end - pixel);
    return left > from->row_bytes ? pixel + from->row_bytes : from->start + (from->row_bytes - left);
}

/* The greater of each two bytes. `to` may be `a`. */
MPK_INLINE void take_greater(int8_t *to, const int8_t *a, const int8_t *b, uint32_t count) {
#ifdef MPK_WITH_DSP
    /* Four at a time: ssub8 sets a flag for each byte, by which sel chooses. It starts with the last four bytes and
       goes on at multiples of four, so it may cover some bytes again, which changes nothing. */
    if (count >= 4) {
        MPK_NO_UNROLL
        for (uint32_t at = count - 4;; at = (at - 1) / 4 * 4) {
            uint32_t first = mpk_load_loose((const uint8_t *)a + at);
            uint32_t second = mpk_load_loose((const uint8_t *)b + at);
            uint32_t most;
            __asm__("ssub8 %0, %1, %2\n\tsel %0, %1, %2" : "=&r"(most) : "r"(first), "r"(second) : "cc");
            mpk_store_loose((uint8_t *)to + at, most);
            if (!at) return;
        }
    }
#endif
    MPK_NO_UNROLL
    do {
        count--;
        to[count] = a[count] > b[count] ? a[count] : b[count];
    } while (count);
}

/* The output pixel holds its running maximum, since an int8 is wide enough for that. */
static MPK_NOINLINE void pool_maximum(const patch *from, int8_t *output) {
    uint32_t channels = from->channels;
    uint32_t run = from->columns * channels;
    uint32_t rows = from->rows;
    MPK_ASSERT(rows > 0 && run > 0);
    /* The first tap is the maximum so far, where it lies. One that is alone is compared with itself, to copy it. */
    const int8_t *row = from->corner;
    const int8_t *most = row;
    uint32_t at = rows > 1 || run > channels ? channels : 0;
    MPK_NO_UNROLL
    for (;; at = 0, row = below(from, row)) {
        MPK_NO_UNROLL
        for (; at != run; at += channels, most = output) take_greater(output, most, row + at, channels);
        if (--rows == 0) return;
    }
}

static MPK_NOINLINE void pool_average(const patch *from, int8_t *output) {
    uint32_t channels = from->channels;
    uint32_t columns = from->columns;
    uint32_t count = columns * from->rows;
    for (uint32_t channel = 0; channel < channels;) {
        uint32_t lanes = channels - channel < 4 ? 1 : 4;
        int32_t totals[4] = {0, 0, 0, 0};
        const int8_t *input = from->corner + channel;
        MPK_NO_UNROLL
        for (uint32_t rows = from->rows; rows--; input = below(from, input)) {
            if (lanes == 4)
                sum_four(totals, input, columns, channels);
            else
                totals[0] = take_one(totals[0], input, columns, channels, false);
        }
        MPK_NO_UNROLL
        for (uint32_t lane = 0; lane < lanes; lane++) output[channel++] = (int8_t)average(totals[lane], count);
    }
}

/* Pixels whose windows miss the input, as in no sound image, are left as they are. */
MPK_INLINE void pool_row(const mpk_step *step, patch *from, const int8_t *input, int8_t *output) {
    const mpk_window *window = &step->layer->window;
    int32_t left = -window->pad_left;
    int32_t width = step->operands[1].width;
    MPK_NO_UNROLL
    for (uint32_t pixels = step->operands->width; pixels--; left += window->stride_x, output += from->channels) {
        int32_t first = left < 0 ? 0 : left;
        int32_t end = left + window->width < width ? left + window->width : width;
        if (first >= end) continue;
        from->corner = input + (uint32_t)first * from->channels;
        from->columns = (uint32_t)(end - first);
        if (MPK_PARAMS(step, pool)->mode == MPK_POOL_MODE_MAXIMUM)
            pool_maximum(from, output);
        else
            pool_average(from, output);
    }
}

void mpk_run_pool(const mpk_step *step) {
    const mpk_window *window = &step->layer->window;
    const mpk_operand *input = step->operands + 1;
    patch from;
    from.start = mpk_row(step, 1, 0);
    from.ring_end = from.start + mpk_stored(input);
    from.channels = input->channels;
    from.row_bytes = input->width * input->channels;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        int32_t top = (int32_t)(y * window->stride_y) - window->pad_top;
        int32_t bottom = mpk_clamp(top + window->height, 0, input->height);
        top = mpk_clamp(top, 0, bottom);
        from.rows = (uint32_t)(bottom - top);
        int8_t *output = mpk_row(step, 0, y);
        if (from.rows) pool_row(step, &from, mpk_row(step, 1, (uint32_t)top), output);

        /* Most pools have no activation, so clamping is a pass of its own. */
        int32_t low = MPK_PARAMS(step, pool)->low;
        int32_t high = MPK_PARAMS(step, pool)->high;
        if (low <= INT8_MIN && high >= INT8_MAX) continue;
        MPK_NO_UNROLL
        for (int8_t *end = output + step->operands->width * from.channels; output != end; output++)
            *output = (int8_t)mpk_clamp(*output, low, high);
    }
}

MPK_SMALL bool mpk_check_global_pool(const mpk_step *step) {
    return is_int8_pool(step, MPK_PARAM_COUNT(global_pool)) &&
           step->layer->scratch_bytes >= 4 * step->operands->channels;
}

static MPK_SMALL void finish_global_pool(const mpk_step *step, const int32_t *totals) {
    const mpk_global_pool_params *params = step->params;
    int8_t *output = mpk_row(step, 0, 0);
    for (uint32_t channel = 0; channel < step->operands->channels; channel++) {
        int32_t value = totals[channel];
        if (params->mode == MPK_POOL_MODE_AVERAGE) value = average(value, (uint32_t)params->factor.multiplier);
        if (params->mode == MPK_POOL_MODE_RESCALED_SUM)
            value = mpk_rescale(value, params->factor.multiplier, params->factor.shift);
        output[channel] = (int8_t)mpk_clamp(mpk_add(value, params->output_zero), params->low, params->high);
    }
}

/* The totals wait in the scratch from the step that takes the first row to the one that takes the last. */
void mpk_run_global_pool(const mpk_step *step) {
    const mpk_operand *input = step->operands + 1;
    uint32_t channels = input->channels;
    int32_t *totals = mpk_scratch(step);
    bool maximum = MPK_PARAMS(step, global_pool)->mode == MPK_POOL_MODE_MAXIMUM;
    MPK_NO_UNROLL
    for (uint32_t channel = 0; channel < channels && step->first_row == 0; channel++)
        totals[channel] = MPK_PARAMS(step, global_pool)->start;
    for (uint32_t y = step->first_row, rows; y != step->end_row; y += rows) {
        rows = mpk_unbroken_rows(input, y, step->end_row - y);
        const int8_t *row = mpk_row(step, 1, y);
        uint32_t channel = 0;
        uint32_t pixels = rows * input->width;
        for (; !maximum && channel + 4 <= channels; channel += 4)
            sum_four(totals + channel, row + channel, pixels, channels);
        MPK_NO_UNROLL
        for (; channel < channels; channel++)
            totals[channel] = take_one(totals[channel], row + channel, pixels, channels, maximum);
    }
    if (step->end_row == step->layer->rows) finish_global_pool(step, totals);
}
