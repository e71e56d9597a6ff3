/* Pooling over a window in float32 and int16, a channel at a time. */
#include "patch.h"
#include "products.h"

MPK_SMALL static bool is_pool(const mpk_step *step, uint32_t type) {
    return mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(wide_pool)) && step->operands->type == type &&
           mpk_is_like_output(step, 1, type);
}

MPK_SMALL bool mpk_check_float_pool(const mpk_step *step) {
    return is_pool(step, MPK_TYPE_FLOAT32);
}

/* NaN wins. */
MPK_INLINE float float_maximum(const mpk_patch *patch, const uint8_t *input) {
    uint32_t most = MPK_FLOAT_SIGN | MPK_FLOAT_INFINITY;
    MPK_EACH_TAP(patch, at, tap) {
        uint32_t bits = *(const mpk_word *)(const void *)(input + at);
        if (mpk_is_nan(bits)) return mpk_float_of(bits);
        if (mpk_float_order(bits) > mpk_float_order(most)) most = bits;
    }
    return mpk_float_of(most);
}

MPK_INLINE float float_average(const mpk_patch *patch, const uint8_t *input) {
    float sum = 0;
    MPK_EACH_TAP(patch, at, tap) sum += *(const mpk_float *)(const void *)(input + at);
    return sum / (float)(int32_t)(patch->rows.count * patch->columns.count);
}

void mpk_run_float_pool(const mpk_step *step) {
    uint32_t low = (uint32_t)MPK_PARAMS(step, wide_pool)->bounds.low;
    uint32_t high = (uint32_t)MPK_PARAMS(step, wide_pool)->bounds.high;
    mpk_patch patch;
    mpk_begin_patches(step, &patch, 0, false);
    while (mpk_next_patch(step, &patch)) {
        MPK_NO_UNROLL
        for (uint32_t channel = 0; channel < step->operands->channels; channel++) {
            const uint8_t *input = patch.ring + sizeof(float) * channel;
            bool takes_maximum = MPK_PARAMS(step, wide_pool)->takes_maximum;
            float value = takes_maximum ? float_maximum(&patch, input) : float_average(&patch, input);
            ((mpk_word *)(void *)patch.output)[channel] = mpk_bounded(value, low, high);
        }
    }
}

MPK_SMALL bool mpk_check_int16_pool(const mpk_step *step) {
    return is_pool(step, MPK_TYPE_INT16);
}

MPK_INLINE int32_t int16_maximum(const mpk_patch *patch, const uint8_t *input) {
    int32_t most = INT16_MIN;
    MPK_EACH_TAP(patch, at, tap) {
        int32_t value = *(const mpk_half *)(const void *)(input + at);
        if (value > most) most = value;
    }
    return most;
}

/* Sums the heights above INT16_MIN, and divides whenever the sum grows large, so that 32 bits are enough. */
MPK_INLINE int32_t int16_average(const mpk_patch *patch, const uint8_t *input) {
    uint32_t count = patch->rows.count * patch->columns.count;
    if (!count) return 0;
    uint32_t sum = 0;
    uint32_t whole = 0;
    MPK_EACH_TAP(patch, at, tap) {
        sum += (uint32_t)(*(const mpk_half *)(const void *)(input + at) - INT16_MIN);
        if (sum > INT32_MAX) {
            whole += sum / count;
            sum %= count;
        }
    }
    int32_t below = (int32_t)(whole + sum / count) + INT16_MIN;
    /* Ties go away from zero: up from a positive number, and down from a negative one. */
    bool rounds_up = 2 * (sum % count) + (below >= 0) > count;
    return below + rounds_up;
}

void mpk_run_int16_pool(const mpk_step *step) {
    const mpk_wide_pool_params *params = step->params;
    mpk_patch patch;
    mpk_begin_patches(step, &patch, 0, false);
    while (mpk_next_patch(step, &patch)) {
        MPK_NO_UNROLL
        for (uint32_t channel = 0; channel < step->operands->channels; channel++) {
            const uint8_t *input = patch.ring + sizeof(int16_t) * channel;
            int32_t value = params->takes_maximum ? int16_maximum(&patch, input) : int16_average(&patch, input);
            value = mpk_clamp(value, params->bounds.low, params->bounds.high);
            mpk_store_integer(patch.output, channel, true, value);
        }
    }
}
