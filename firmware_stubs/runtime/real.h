/* Between real values and the values that a tensor stores, with the very results of the host's float32 arithmetic.

   It takes integers alone. That is several times quicker than a core without an FPU divides, brings no float library,
   and does not depend on the compiler's flags. So floats travel as their bits. */
#ifndef MPK_REAL_H
#define MPK_REAL_H

#include "kernels/float_math.h"
#include "runtime.h"

#define MPK_FLOAT_ONE 0x3F800000u
#define MPK_FLOAT_HALF 0x3F000000u

/* What quantizing for one tensor needs. Making it takes a division. */
typedef struct {
    uint32_t type;
    int32_t zero_point;
    int32_t lowest, highest; /* the type's range, in steps from the zero point */
    uint32_t scale_exponent, scale_digits;
    uint32_t reciprocal; /* a little under 2^39 / scale_digits */
    bool met_nan;        /* in any value so far; it was stored as zero */
} mpk_quantizer;

/* Truth values are no real ones, and nor are integers of 32 bits or more. */
MPK_INLINE bool mpk_holds_reals(uint32_t type) {
    return type == MPK_TYPE_INT8 || type == MPK_TYPE_UINT8 || type == MPK_TYPE_INT16 || type == MPK_TYPE_FLOAT32;
}

/* False for a tensor that holds no real values. */
bool mpk_quantizer_for(mpk_quantizer *quantizer, const mpk_interface_tensor *tensor);

/* Stores round(value / scale) + zero_point, with halves away from zero, and saturates. Floats are copied. Returns how
   many values lay more than a step outside the range. */
uint32_t mpk_quantize(mpk_quantizer *quantizer, const float *values, uint32_t count, void *stored);

/* What to make of a tensor's values, once all `count` of them are stored. A few may saturate, but not most. */
MPK_INLINE mcupack_status mpk_judge_values(const mpk_quantizer *quantizer, uint32_t outside, uint32_t count) {
    return quantizer->met_nan || outside > count / 2 ? MCUPACK_OUT_OF_RANGE : MCUPACK_OK;
}

/* An element of a tensor of this type: an integer's value, or a float's bits. Of an int64, the low word. */
int32_t mpk_element(const void *stored, uint32_t type, uint32_t index);

/* The real value that such an element stands for. */
uint32_t mpk_real_bits(const mpk_interface_tensor *tensor, int32_t element);

/* The float nearest to digits * 2^power, with ties to even. The lowest bit may stand for any that were cut off. */
uint32_t mpk_nearest_float(uint32_t digits, int32_t power);

/* The nearest whole number to a float's magnitude times 2^power, or `most` where that is less. NaN gives `most`. */
uint32_t mpk_whole_number(uint32_t bits, int32_t power, uint32_t most);

MPK_INLINE uint32_t mpk_exponent_of(uint32_t bits) {
    return bits << 1 >> (MPK_FLOAT_FRACTION_BITS + 1);
}

/* The 24 digits of a normal float. Its magnitude is digits * 2^mpk_power_of(bits). */
MPK_INLINE uint32_t mpk_digits_of(uint32_t bits) {
    return (bits << 8 | MPK_FLOAT_SIGN) >> 8;
}

MPK_INLINE int32_t mpk_power_of(uint32_t bits) {
    return (int32_t)mpk_exponent_of(bits) - MPK_FLOAT_EXPONENT_BIAS - MPK_FLOAT_FRACTION_BITS;
}

uint32_t mpk_element_count(const mpk_interface_tensor *tensor);

/* All of a tensor's real values. */
void mpk_dequantize(const mcupack_model *model, const mpk_interface_tensor *tensor, float *values);

#endif
