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

MPK_SMALL static bool is_matmul(const mpk_step *step, uint32_t skipped) {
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

void mpk_run_float_matmul(const mpk_step *step) {
    const mpk_strided_axis *axes = step->params;
    const mpk_float *first = mpk_row(step, 1, 0);
    const mpk_float *second = mpk_row(step, 2, 0);
    mpk_float *output = mpk_row(step, 0, 0);
    uint32_t rank = axis_count(step, 0);
    mpk_place place;
    mpk_first_place(&place, rank, 0, 0);
    do {
        float sum = 0;
        uint32_t a = place.offsets[0];
        uint32_t b = place.offsets[1];
        MPK_NO_UNROLL
        for (uint32_t count = axes->count; count--; a += axes->strides[0], b += axes->strides[1])
            sum += first[a] * second[b];
        *output++ = sum;
    } while (mpk_next_place(&place, axes, rank));
}

MPK_SMALL bool mpk_check_integer_matmul(const mpk_step *step) {
    return mpk_is_int8_or_int16(step->operands) && is_matmul(step, MPK_PARAM_COUNT(integer_matmul));
}

MPK_NOINLINE static int32_t integer_product(const mpk_integer_matmul_params *params, const mpk_place *place,
                                            const void *const inputs[2], bool is_int16) {
    const mpk_strided_axis *axis = params->axes;
    uint32_t a = place->offsets[0];
    uint32_t b = place->offsets[1];
    uint32_t count = axis->count;
    if (is_int16) {
        const mpk_half *first = inputs[0];
        const mpk_half *second = inputs[1];
        uint64_t sum = 0;
        MPK_NO_UNROLL
        for (; count--; a += axis->strides[0], b += axis->strides[1]) sum += (uint64_t)(first[a] * second[b]);
        return mpk_rescale_wide(sum, params->factor.multiplier, params->factor.shift);
    }
    const int8_t *first = inputs[0];
    const int8_t *second = inputs[1];
    uint32_t sum = 0;
    MPK_NO_UNROLL
    for (; count--; a += axis->strides[0], b += axis->strides[1])
        sum += (uint32_t)mpk_subtract(first[a], params->first_zero) *
               (uint32_t)mpk_subtract(second[b], params->second_zero);
    return mpk_rescale((int32_t)sum, params->factor.multiplier, params->factor.shift);
}

void mpk_run_integer_matmul(const mpk_step *step) {
    const mpk_integer_matmul_params *params = step->params;
    const void *inputs[2] = {mpk_row(step, 1, 0), mpk_row(step, 2, 0)};
    void *output = mpk_row(step, 0, 0);
    bool is_int16 = step->operands->type == MPK_TYPE_INT16;
    uint32_t rank = axis_count(step, MPK_PARAM_COUNT(integer_matmul));
    uint32_t at = 0;
    mpk_place place;
    mpk_first_place(&place, rank, 0, 0);
    do {
        int32_t value = integer_product(params, &place, inputs, is_int16);
        mpk_store_integer(output, at++, is_int16, mpk_saturate(value, params->output_zero, is_int16));
    } while (mpk_next_place(&place, params->axes, rank));
}
