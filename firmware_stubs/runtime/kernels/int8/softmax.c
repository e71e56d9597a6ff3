/* Softmax from int8. It works each exponential out twice, which spares it any scratch. */
#include "softmax.h"

#include "params.h"

enum { DIFFERENCE_INTEGER_BITS = 5 };

MPK_SMALL bool mpk_check_softmax(const mpk_step *step) {
    const mpk_operand *output = step->operands;
    return mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(softmax)) && mpk_is_like_output(step, 1, MPK_TYPE_INT8) &&
           output[1].width == output->width && (output->type == MPK_TYPE_INT8 || output->type == MPK_TYPE_INT16);
}

static MPK_NOINLINE int32_t power(int32_t difference, const mpk_softmax_params *params) {
    if (difference < params->lowest_difference) return 0;
    int32_t exponent = mpk_rescale(difference, params->factor.multiplier, params->factor.shift);
    return mpk_exp_negative(exponent, DIFFERENCE_INTEGER_BITS);
}

/* The output has this many bits, and its lowest value stands for 0. */
static MPK_SMALL void softmax_pixel(const int8_t *input, uint32_t count, const mpk_softmax_params *params, void *output,
                                    uint32_t bits) {
    int32_t most = INT8_MIN;
    int32_t middle = 1 << (bits - 1);
    for (uint32_t index = 0; index < count; index++) most = input[index] > most ? input[index] : most;

    /* Add up the powers, and then give each its share of that total. */
    uint32_t total = 0;
    for (uint32_t index = 0; index < count; index++)
        total += (uint32_t)mpk_shift_right(power(input[index] - most, params), MPK_TOTAL_INTEGER_BITS);

    mpk_inverse inverse = mpk_inverse_of(total);
    for (uint32_t index = 0; index < count; index++) {
        int32_t share = mpk_multiply(inverse.multiplier, power(input[index] - most, params));
        int32_t steps = mpk_shift_right(share, inverse.exponent + MPK_TOTAL_INTEGER_BITS - bits);
        int32_t value = mpk_clamp(steps, 0, 2 * middle - 1) - middle;
        if (bits == 8)
            ((int8_t *)output)[index] = (int8_t)value;
        else
            ((int16_t *)output)[index] = (int16_t)value;
    }
}

MPK_SMALL void mpk_run_softmax(const mpk_step *step) {
    uint32_t count = step->operands->channels;
    uint32_t bytes = mpk_type_bytes(step->operands->type);
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        uint8_t *output = mpk_row(step, 0, y);
        const int8_t *input = mpk_row(step, 1, y);
        for (uint32_t x = 0; x < step->operands->width; x++)
            softmax_pixel(input + x * count, count, step->params, output + x * count * bytes, 8 * bytes);
    }
}
