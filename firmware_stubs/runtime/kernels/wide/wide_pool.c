/* Pooling over a window in float32 and int16. The output pixel holds the results so far, while the taps take turns, so
   the inner loops go along the channels. Only an int16 average, whose sums are wider, goes a channel at a time. */
#include "patch.h"
#include "products.h"

static MPK_SMALL bool is_pool(const mpk_step *step, uint32_t type) {
    return mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(wide_pool)) && step->operands->type == type &&
           mpk_is_like_output(step, 1, type);
}

MPK_SMALL bool mpk_check_float_pool(const mpk_step *step) {
    return is_pool(step, MPK_TYPE_FLOAT32);
}

/* Raises each of the maxima so far to its channel's value. The first NaN wins, and so does the first of two zeros. */
MPK_INLINE void raise_floats(mpk_float *maxima, const mpk_float *values, uint32_t count) {
    MPK_NO_UNROLL
    do {
        float value = *values++;
        float most = *maxima;
#ifdef MPK_WITH_ARM_FPU
        if (!(value <= most) && most == most) *maxima = value;
#else
        uint32_t bits = mpk_bits_of(value);
        bool wins = mpk_is_nan(bits) || mpk_float_order(bits) > mpk_float_order(mpk_bits_of(most));
        if (wins && !mpk_is_nan(mpk_bits_of(most))) *maxima = value;
#endif
        maxima++;
    } while (--count);
}

MPK_INLINE void add_floats(mpk_float *sums, const mpk_float *values, uint32_t count) {
    MPK_NO_UNROLL
    do {
        *sums++ += *values++;
    } while (--count);
}

static MPK_NOINLINE void pool_floats(const mpk_patch *patch, uint32_t channels, bool takes_maximum) {
    mpk_float *output = (void *)patch->output;
    uint32_t start = takes_maximum ? MPK_FLOAT_SIGN | MPK_FLOAT_INFINITY : 0;
    MPK_NO_UNROLL
    for (mpk_word *word = (void *)output; word != (mpk_word *)output + channels; word++) *word = start;
    MPK_EACH_TAP(patch, tap) {
        if (takes_maximum)
            raise_floats(output, (const void *)(patch->ring + tap.input), channels);
        else
            add_floats(output, (const void *)(patch->ring + tap.input), channels);
    }
    if (takes_maximum) return;
    float taps = (float)(int32_t)(patch->rows.count * patch->columns.count);
    MPK_NO_UNROLL
    for (mpk_float *sum = output; sum != output + channels; sum++) *sum /= taps;
}

void mpk_run_float_pool(const mpk_step *step) {
    const mpk_wide_pool_params *params = step->params;
    uint32_t channels = step->operands->channels;
    uint32_t low = (uint32_t)params->bounds.low;
    uint32_t high = (uint32_t)params->bounds.high;
    mpk_patch patch;
    mpk_begin_patches(step, &patch, 0, false);
    while (mpk_next_patch(step, &patch)) {
        pool_floats(&patch, channels, params->takes_maximum);
        mpk_float *output = (void *)patch.output;
        if (mpk_are_bounds(low, high))
            mpk_clamp_floats(output, output, channels, mpk_float_of(low), mpk_float_of(high));
    }
}

MPK_SMALL bool mpk_check_int16_pool(const mpk_step *step) {
    return is_pool(step, MPK_TYPE_INT16);
}

/* Starting from the lower bound does half of the clamping. */
static MPK_NOINLINE void int16_maxima(const mpk_patch *patch, uint32_t channels, const mpk_wide_bounds *bounds) {
    mpk_half *output = (void *)patch->output;
    mpk_half *end = output + channels;
    int16_t low = (int16_t)bounds->low;
    int16_t high = (int16_t)bounds->high;
    MPK_NO_UNROLL
    for (mpk_half *most = output; most != end; most++) *most = low;
    MPK_EACH_TAP(patch, tap) {
        const mpk_half *value = (const void *)(patch->ring + tap.input);
        MPK_NO_UNROLL
        for (mpk_half *most = output; most != end; most++, value++)
            if (*value > *most) *most = *value;
    }
    if (high == INT16_MAX) return;
    MPK_NO_UNROLL
    for (mpk_half *most = output; most != end; most++)
        if (*most > high) *most = high;
}

/* Sums the heights above INT16_MIN, and divides whenever the sum grows large, so that 32 bits are enough. */
MPK_INLINE int32_t int16_average(const mpk_patch *patch, const uint8_t *input) {
    uint32_t count = patch->rows.count * patch->columns.count;
    if (!count) return 0;
    uint32_t sum = 0;
    uint32_t whole = 0;
    MPK_EACH_TAP(patch, tap) {
        sum += (uint32_t)(*(const mpk_half *)(const void *)(input + tap.input) - INT16_MIN);
        if (__builtin_expect(sum > INT32_MAX, 0)) {
            whole += sum / count;
            sum %= count;
        }
    }
    int32_t below = (int32_t)(whole + sum / count) + INT16_MIN;
    /* Ties go away from zero: up from a positive number, and down from a negative one. */
    bool rounds_up = 2 * (sum % count) + (below >= 0) > count;
    return below + rounds_up;
}

static MPK_NOINLINE void int16_averages(const mpk_patch *patch, uint32_t channels, const mpk_wide_bounds *bounds) {
    MPK_NO_UNROLL
    for (uint32_t channel = 0; channel < channels; channel++) {
        int32_t average = int16_average(patch, patch->ring + sizeof(int16_t) * channel);
        mpk_store_integer(patch->output, channel, true, mpk_clamp(average, bounds->low, bounds->high));
    }
}

void mpk_run_int16_pool(const mpk_step *step) {
    const mpk_wide_pool_params *params = step->params;
    mpk_patch patch;
    mpk_begin_patches(step, &patch, 0, false);
    while (mpk_next_patch(step, &patch)) {
        if (params->takes_maximum)
            int16_maxima(&patch, step->operands->channels, &params->bounds);
        else
            int16_averages(&patch, step->operands->channels, &params->bounds);
    }
}
