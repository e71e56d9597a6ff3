/* Real values in and out. `quantize` and `dequantize` in packager/graph/fixed_point.py are the host's side. */
#include "real.h"

#define TOP_BIT 0x80000000u
#define SPARE_BITS 8 /* that a word has beside a float's 24 digits */
#define HIGHEST_EXPONENT 254

/* A quotient with more bits than this lies outside every quantized type. */
#define MOST_QUOTIENT_BITS 18
#define FAR_OUTSIDE (1 << MOST_QUOTIENT_BITS)

/* A tensor with no scale stores its real values. */
static uint32_t scale_bits(const mpk_interface_tensor *tensor) {
    uint32_t bits = mpk_bits_at(&tensor->scale);
    return bits ? bits : MPK_FLOAT_ONE;
}

/* By halving, since some cores cannot divide. */
uint32_t mpk_element_count(const mpk_interface_tensor *tensor) {
    uint32_t count = tensor->bytes;
    for (uint32_t width = mpk_type_bytes(tensor->type); width > 1; width /= 2) count /= 2;
    return count;
}

bool mpk_quantizer_for(mpk_quantizer *quantizer, const mpk_interface_tensor *tensor) {
    uint32_t type = tensor->type;
    int32_t levels = type == MPK_TYPE_INT16 ? 1 << 16 : 1 << 8;
    int32_t lowest = type == MPK_TYPE_UINT8 ? 0 : -levels / 2;
    quantizer->type = type;
    quantizer->zero_point = (int16_t)tensor->zero_point;
    quantizer->lowest = lowest - quantizer->zero_point;
    quantizer->highest = quantizer->lowest + levels - 1;
    quantizer->scale_exponent = mpk_exponent_of(scale_bits(tensor));
    quantizer->scale_digits = mpk_digits_of(scale_bits(tensor));
    quantizer->reciprocal = TOP_BIT / ((quantizer->scale_digits >> SPARE_BITS) + 1);
    quantizer->met_nan = false;
    return mpk_holds_reals(type);
}

/* A float division rounds a quotient up to the whole number `next` where it falls short of it by at most half of its
   last digit. It falls short by shortfall / divisor, and that digit is worth 2^(bits of next - 24). */
static MPK_NOINLINE bool division_rounds_up(uint32_t next, uint32_t shortfall, uint32_t divisor) {
    uint32_t shift = MPK_FLOAT_FRACTION_BITS + 2;
    for (; next; next >>= 1) shift--;
    return shortfall <= divisor >> shift;
}

/* The whole part of (digits << shift) / scale_digits, as a float division gives it. The top 16 bits of both make an
   estimate that is never too high and seldom too low, and the remainder corrects it. The remainder fits a word, so it
   is right although its terms wrap around. */
MPK_INLINE uint32_t quotient(uint32_t digits, uint32_t shift, uint32_t divisor, uint32_t reciprocal) {
    uint32_t whole = (digits >> SPARE_BITS) * reciprocal >> (31 - shift);
    uint32_t remainder = (digits << shift) - whole * divisor;
    for (; remainder >= divisor; remainder -= divisor) whole++;
    uint32_t shortfall = divisor - remainder;
    if (shortfall <= whole && division_rounds_up(whole + 1, shortfall, divisor)) whole++;
    return whole;
}

uint32_t mpk_quantize(mpk_quantizer *quantizer, const float *values, uint32_t count, void *stored) {
    const mpk_word *value = (const mpk_word *)(const void *)values;
    const mpk_word *end = value + count;
    uint32_t outside = 0;
    if (quantizer->type == MPK_TYPE_FLOAT32) {
        for (mpk_word *next = stored; value != end;) *next++ = *value++;
        return 0;
    }
    for (uint8_t *next = stored; value != end;) {
        uint32_t bits = *value++;

        /* Divide the magnitude by the scale, and round. The shift is one more than the difference of the exponents, so
           that the quotient counts half steps. Where it is negative, the value is under half a step. */
        int32_t shift = (int32_t)(mpk_exponent_of(bits) - quantizer->scale_exponent) + 1;
        int32_t steps = 0;
        if ((uint32_t)shift <= MOST_QUOTIENT_BITS) {
            uint32_t halves =
                quotient(mpk_digits_of(bits), (uint32_t)shift, quantizer->scale_digits, quantizer->reciprocal);
            steps = (int32_t)((halves + 1) / 2);
        } else if (mpk_is_nan(bits)) {
            quantizer->met_nan = true;
        } else if (shift > 0) {
            steps = FAR_OUTSIDE;
        }
        if (bits >= MPK_FLOAT_SIGN) steps = -steps;

        /* Saturate, and count what lies more than a step outside. */
        if (steps < quantizer->lowest) {
            if (steps < quantizer->lowest - 1) outside++;
            steps = quantizer->lowest;
        } else if (steps > quantizer->highest) {
            if (steps > quantizer->highest + 1) outside++; /* a range of -1..1 ends one step short of 1 */
            steps = quantizer->highest;
        }

        uint32_t element = (uint32_t)(steps + quantizer->zero_point);
        *next++ = (uint8_t)element;
        if (quantizer->type == MPK_TYPE_INT16) *next++ = (uint8_t)(element >> 8);
    }
    return outside;
}

uint32_t mpk_nearest_float(uint32_t digits, int32_t power) {
    if (digits == 0) return 0;
    int32_t exponent = power + MPK_FLOAT_EXPONENT_BIAS + 31; /* once the leading one is the top bit */
    for (; digits >> 28 == 0; digits <<= 4) exponent -= 4;
    for (; digits < TOP_BIT; digits <<= 1) exponent--;
    if (exponent > HIGHEST_EXPONENT) return MPK_FLOAT_INFINITY;
    for (; exponent < 1; exponent++) digits = digits >> 1 | (digits & 1); /* a subnormal */
    /* The leading one, and a carry from rounding, add to the exponent. */
    uint32_t result = ((uint32_t)(exponent - 1) << MPK_FLOAT_FRACTION_BITS) + (digits >> SPARE_BITS);
    uint32_t cut_off = digits << (32 - SPARE_BITS);
    bool is_odd = result & 1;
    return cut_off + is_odd > TOP_BIT ? result + 1 : result;
}

uint32_t mpk_whole_number(uint32_t bits, int32_t power, uint32_t most) {
    int32_t shift = -(mpk_power_of(bits) + power);
    if (shift < 1) return most;
    if (shift > 31) return 0;
    uint32_t whole = ((mpk_digits_of(bits) >> (shift - 1)) + 1) / 2;
    return mpk_min(whole, most);
}

int32_t mpk_element(const void *stored, uint32_t type, uint32_t index) {
    if (type == MPK_TYPE_INT8) return ((const int8_t *)stored)[index];
    if (type == MPK_TYPE_UINT8 || type == MPK_TYPE_BOOL) return ((const uint8_t *)stored)[index];
    if (type == MPK_TYPE_INT16) return ((const int16_t *)stored)[index];
    return (int32_t)((const mpk_word *)stored)[type == MPK_TYPE_INT64 ? 2 * index : index];
}

/* magnitude * digits * 2^power, for a product that does not fit a word. */
static MPK_NOINLINE uint32_t wide_product(uint32_t magnitude, uint32_t digits, int32_t power) {
    uint64_t product = (uint64_t)magnitude * digits;
    for (; product >> 32; power++) product = product >> 1 | (product & 1);
    return mpk_nearest_float((uint32_t)product, power);
}

/* steps * digits * 2^power, for signed steps. */
MPK_INLINE uint32_t scaled(uint32_t steps, uint32_t digits, int32_t power) {
    uint32_t sign = steps & MPK_FLOAT_SIGN;
    uint32_t magnitude = sign ? -steps : steps;
    if (magnitude >> SPARE_BITS) return sign | wide_product(magnitude, digits, power);
    return sign | mpk_nearest_float(magnitude * digits, power);
}

uint32_t mpk_real_bits(const mpk_interface_tensor *tensor, int32_t element) {
    if (tensor->type == MPK_TYPE_FLOAT32) return (uint32_t)element;
    uint32_t scale = scale_bits(tensor);
    return scaled((uint32_t)element - (uint32_t)tensor->zero_point, mpk_digits_of(scale), mpk_power_of(scale));
}

void mpk_dequantize(const mcupack_model *model, const mpk_interface_tensor *tensor, float *values) {
    const void *stored = mpk_values_of(model, tensor);
    mpk_word *bits = (mpk_word *)(void *)values;
    uint32_t count = mpk_element_count(tensor);
    for (uint32_t index = 0; index < count; index++)
        bits[index] = mpk_real_bits(tensor, mpk_element(stored, tensor->type, index));
}

mcupack_status mcupack_set_real(mcupack_model *model, uint32_t index, const float *values, uint32_t count) {
    const mpk_interface_tensor *input = mpk_tensor_at(model, MPK_FIELD_INPUTS, index);
    mpk_quantizer quantizer;
    if (!input || count != mpk_element_count(input) || !mpk_quantizer_for(&quantizer, input))
        return MCUPACK_WRONG_TENSOR;
    uint32_t outside = mpk_quantize(&quantizer, values, count, mpk_values_of(model, input));
    return mpk_judge_values(&quantizer, outside, count);
}

mcupack_status mcupack_get_real(const mcupack_model *model, uint32_t index, float *values, uint32_t count) {
    const mpk_interface_tensor *output = mpk_tensor_at(model, MPK_FIELD_OUTPUTS, index);
    if (!output || count != mpk_element_count(output)) return MCUPACK_WRONG_TENSOR;
    mpk_dequantize(model, output, values);
    return MCUPACK_OK;
}
