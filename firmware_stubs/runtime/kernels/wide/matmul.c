/* Products of two matrices that are both computed, or batched. */
#include "../movement/axes.h"
#include "params.h"
#include "products.h"

/* The axes are all the params but the first `skipped`. The smallest cores would call a function to divide by 3, so this
   multiplies by 11/32, which gives the same for up to MPK_MOST_AXES. */
MPK_STATIC_ASSERT(an_axis_has_three_words, MPK_AXIS_WORDS == 3);
MPK_INLINE uint32_t axis_count(const mpk_step *step, uint32_t skipped) {
    return (step->layer->param_count - skipped) * 11 / 32;
}

static MPK_SMALL bool is_matmul(const mpk_step *step, uint32_t skipped) {
    uint32_t rank = axis_count(step, skipped);
    if (rank > MPK_MOST_AXES || !mpk_has_counts(step, 1, 2, skipped + MPK_AXIS_WORDS * rank)) return false;
    const mpk_strided_axis *axes = (const void *)((const int32_t *)step->params + skipped);
    for (uint32_t side = 0; side < 2; side++) {
        const mpk_operand *input = step->operands + 1 + side;
        if (input->type != step->operands->type || !mpk_axes_fit(axes, rank, side, 0, 1, input->channels) ||
            axes->count > input->channels)
            return false;
    }
    return mpk_axes_length(axes + 1, rank - 1) == step->operands->channels;
}

MPK_SMALL bool mpk_check_float_matmul(const mpk_step *step) {
    return step->operands->type == MPK_TYPE_FLOAT32 && is_matmul(step, 0);
}

/* A *line* is the outputs along the second axis, which an inner function gives two at a time. They share a row of the
   first input, as a product's columns do. Where that input moves along the second axis too, a line is one output. */
typedef struct {
    uint32_t outputs, second_stride;
    uint32_t skipped_axes; /* that the walk from line to line leaves out, beside the first */
} line;

MPK_INLINE line line_of(const mpk_strided_axis *axes, uint32_t rank) {
    if (rank < 2 || axes[1].strides[0] != 0) return (line){.outputs = 1, .second_stride = 0, .skipped_axes = 0};
    return (line){.outputs = axes[1].count, .second_stride = axes[1].strides[1], .skipped_axes = 1};
}

/* Two sums of products along an axis. The second's factors lie `apart` further on in the second input. */
MPK_INLINE void float_sums(float sums[2], const mpk_strided_axis *axis, const mpk_float *first, const mpk_float *second,
                           int32_t apart) {
    int32_t first_stride = (int32_t)axis->strides[0];
    int32_t second_stride = (int32_t)axis->strides[1];
    float a = 0, b = 0;
    MPK_NO_UNROLL
    for (uint32_t count = axis->count;; first += first_stride, second += second_stride) {
        a += *first * second[0];
        b += *first * second[apart];
        if (--count == 0) break;
    }
    sums[0] = a;
    sums[1] = b;
}

MPK_SMALL void mpk_run_float_matmul(const mpk_step *step) {
    const mpk_strided_axis *axes = step->params;
    const mpk_float *first = mpk_row(step, 1, 0);
    const mpk_float *second = mpk_row(step, 2, 0);
    mpk_float *output = mpk_row(step, 0, 0);
    uint32_t rank = axis_count(step, 0);
    line each = line_of(axes, rank);
    mpk_axes_place place;
    mpk_first_place(&place, rank, 0, 0);
    do {
        uint32_t column = place.offsets[1];
        for (uint32_t done = 0; done < each.outputs; done += 2, column += 2 * each.second_stride) {
            bool has_two = done + 1 < each.outputs;
            int32_t apart = has_two ? (int32_t)each.second_stride : 0;
            float sums[2];
            float_sums(sums, axes, first + place.offsets[0], second + column, apart);
            *output++ = sums[0];
            if (has_two) *output++ = sums[1];
        }
    } while (mpk_next_place(&place, axes + each.skipped_axes, rank - each.skipped_axes));
}

MPK_SMALL bool mpk_check_integer_matmul(const mpk_step *step) {
    return mpk_is_int8_or_int16(step->operands) && is_matmul(step, MPK_PARAM_COUNT(integer_matmul));
}

/* As float_sums, and rescaled. The second input's zero point is taken off at the end, times the sum of the first's. */
static MPK_NOINLINE void int8_results(int32_t results[2], const mpk_integer_matmul_params *params, const int8_t *first,
                                      const int8_t *second, int32_t apart) {
    int32_t first_stride = (int32_t)params->axes->strides[0];
    int32_t second_stride = (int32_t)params->axes->strides[1];
    uint32_t zero = (uint32_t)params->first_zero;
    uint32_t a = 0, b = 0, total = 0;
    MPK_NO_UNROLL
    for (uint32_t count = params->axes->count;; first += first_stride, second += second_stride) {
        uint32_t value = (uint32_t)*first - zero;
        total += value;
        a += value * (uint32_t)second[0];
        b += value * (uint32_t)second[apart];
        if (--count == 0) break;
    }
    total *= (uint32_t)params->second_zero;
    results[0] = mpk_scaled((int32_t)(a - total), &params->factor);
    results[1] = mpk_scaled((int32_t)(b - total), &params->factor);
}

static MPK_NOINLINE void int16_results(int32_t results[2], const mpk_integer_matmul_params *params,
                                       const mpk_half *first, const mpk_half *second, int32_t apart) {
    int32_t first_stride = (int32_t)params->axes->strides[0];
    int32_t second_stride = (int32_t)params->axes->strides[1];
    uint64_t a = 0, b = 0;
    MPK_NO_UNROLL
    for (uint32_t count = params->axes->count;; first += first_stride, second += second_stride) {
        a += (uint64_t)(*first * second[0]);
        b += (uint64_t)(*first * second[apart]);
        if (--count == 0) break;
    }
    results[0] = mpk_rescale_wide(a, params->factor.multiplier, params->factor.shift);
    results[1] = mpk_rescale_wide(b, params->factor.multiplier, params->factor.shift);
}

MPK_SMALL void mpk_run_integer_matmul(const mpk_step *step) {
    const mpk_integer_matmul_params *params = step->params;
    const void *first = mpk_row(step, 1, 0);
    const void *second = mpk_row(step, 2, 0);
    void *output = mpk_row(step, 0, 0);
    bool is_int16 = step->operands->type == MPK_TYPE_INT16;
    uint32_t rank = axis_count(step, MPK_PARAM_COUNT(integer_matmul));
    line each = line_of(params->axes, rank);
    int32_t zero = (int16_t)params->output_zero;
    int32_t low = (is_int16 ? INT16_MIN : INT8_MIN) - zero;
    int32_t high = (is_int16 ? INT16_MAX : INT8_MAX) - zero;
    uint32_t at = 0;
    mpk_axes_place place;
    mpk_first_place(&place, rank, 0, 0);
    do {
        uint32_t row = place.offsets[0];
        uint32_t column = place.offsets[1];
        for (uint32_t done = 0; done < each.outputs; done += 2, column += 2 * each.second_stride) {
            bool has_two = done + 1 < each.outputs;
            int32_t apart = has_two ? (int32_t)each.second_stride : 0;
            int32_t results[2];
            if (is_int16)
                int16_results(results, params, (const mpk_half *)first + row, (const mpk_half *)second + column, apart);
            else
                int8_results(results, params, (const int8_t *)first + row, (const int8_t *)second + column, apart);
            mpk_store_integer(output, at++, is_int16, mpk_clamp(results[0], low, high) + zero);
            if (has_two) mpk_store_integer(output, at++, is_int16, mpk_clamp(results[1], low, high) + zero);
        }
    } while (mpk_next_place(&place, params->axes + each.skipped_axes, rank - each.skipped_axes));
}
