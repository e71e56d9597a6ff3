/* Changes of type and scale. */
#include "elements.h"

MPK_SMALL bool mpk_check_requantize(const mpk_step *step) {
    return mpk_can_walk(step, 1, MPK_PARAM_COUNT(requantize));
}

MPK_SMALL void mpk_run_requantize(const mpk_step *step) {
    const mpk_requantize_params *params = step->params;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        uint8_t *output = walk.at[0];
        const uint8_t *input = walk.at[1];
        for (uint32_t left = walk.count; left; left--, output += walk.stride[0], input += walk.stride[1]) {
            int32_t x = mpk_subtract(mpk_load(input, step->operands[1].type), params->input_zero);
            int32_t steps = mpk_scaled(x, x < 0 ? &params->lower_factor : &params->upper_factor);
            if (x < 0) steps = mpk_times(steps, params->lower_sign);
            mpk_store(output, step->operands->type, mpk_limited(steps, &params->limits));
        }
    }
}

MPK_SMALL bool mpk_check_quantize(const mpk_step *step) {
    return mpk_can_walk(step, 1, MPK_PARAM_COUNT(quantize)) && step->operands[1].type == MPK_TYPE_FLOAT32;
}

/* The whole number nearest to a float, from its bits, so that a core without an FPU calls nothing. Ties go away from
   zero, NaN gives 0, and from 2^23 on the result is only large. */
MPK_INLINE int32_t nearest(uint32_t bits) {
    /* With its leading one in bit 31, the significand counts halves once it has gone right by 30 - the exponent. */
    int32_t biased_exponent = (int32_t)(MPK_FLOAT_SIZE(bits) >> 24);
    int32_t shift = mpk_clamp(30 + MPK_FLOAT_EXPONENT_BIAS - biased_exponent, 7, 32);
    if (shift == 32 || mpk_is_nan(bits)) return 0;
    uint32_t significand = bits << 8 | 1u << 31;
    int32_t magnitude = (int32_t)(((significand >> shift) + 1) >> 1);
    return bits < MPK_FLOAT_SIGN ? magnitude : -magnitude;
}

void mpk_run_quantize(const mpk_step *step) {
    const mpk_quantize_params *params = step->params;
    int32_t lowest = params->limits.lowest;
    int32_t highest = params->limits.highest;
    int32_t zero = params->limits.zero;
    float scale = params->scale;
    uint32_t type = mpk_is_byte_type(step->operands->type) ? MPK_TYPE_INT8 : MPK_TYPE_INT16;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        uint8_t *output = walk.at[0];
        const mpk_float *input = walk.at[1];
        const mpk_float *end = input + walk.count;
        MPK_NO_UNROLL
        for (; input != end; output += walk.stride[0]) {
            int32_t steps = nearest(mpk_bits_of(*input++ / scale));
            mpk_store(output, type, mpk_add(mpk_clamp(steps, lowest, highest), zero));
        }
    }
}

MPK_SMALL bool mpk_check_dequantize(const mpk_step *step) {
    return mpk_can_walk(step, 1, MPK_PARAM_COUNT(dequantize)) && step->operands->type == MPK_TYPE_FLOAT32;
}

MPK_SMALL void mpk_run_dequantize(const mpk_step *step) {
    int32_t zero = MPK_PARAMS(step, dequantize)->input_zero;
    float scale = MPK_PARAMS(step, dequantize)->scale;
    uint32_t type = step->operands[1].type;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        const uint8_t *input = walk.at[1];
        mpk_float *output = walk.at[0];
        const mpk_float *end = output + walk.count;
        for (; output != end; input += walk.stride[1])
            *output++ = (float)mpk_subtract(mpk_load(input, type), zero) * scale;
    }
}

MPK_SMALL bool mpk_check_cast(const mpk_step *step) {
    return mpk_can_walk(step, 1, 0);
}

/* A float comes and goes as its bits. */
MPK_INLINE int32_t cast(int32_t value, uint32_t from, uint32_t to) {
    uint32_t bits = (uint32_t)value;
    if (from != MPK_TYPE_FLOAT32) {
        if (to == MPK_TYPE_FLOAT32) return (int32_t)mpk_bits_of((float)value);
        return to == MPK_TYPE_BOOL ? value != 0 : value;
    }
    if (to == MPK_TYPE_FLOAT32) return value;
    if (to == MPK_TYPE_BOOL) return MPK_FLOAT_SIZE(bits) != 0;
    if (MPK_FLOAT_SIZE(bits) < MPK_FLOAT_SIZE(mpk_bits_of(0x1p31f))) return (int32_t)mpk_float_of(bits);
    int32_t saturated = value < 0 ? INT32_MIN : INT32_MAX;
    return mpk_is_nan(bits) ? 0 : saturated;
}

MPK_SMALL void mpk_run_cast(const mpk_step *step) {
    uint32_t to = step->operands[0].type;
    uint32_t from = step->operands[1].type;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        uint8_t *output = walk.at[0];
        const uint8_t *input = walk.at[1];
        for (uint32_t left = walk.count; left; left--, output += walk.stride[0], input += walk.stride[1])
            mpk_store(output, to, cast(mpk_load(input, from), from, to));
    }
}
