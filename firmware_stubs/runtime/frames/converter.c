/* Readies a conversion: what is worked out once for a frame. Floats travel as their bits, as in real.h. */
#include "converter.h"

#define QUOTIENT_BITS 28
#define HEADROOM_BITS 5 /* by which a float's 24 digits can move up, so that the difference of two still fits */
#define MOST_STEP_FRACTION_BITS 12
#define WHITE 255

/* As a float32 division by a positive number gives it. It is long division, a bit at a time. */
static MPK_SMALL uint32_t divided(uint32_t dividend, uint32_t divisor) {
    if (mpk_exponent_of(dividend) == 0) return 0;
    uint32_t remainder = mpk_digits_of(dividend);
    uint32_t quotient = 0;
    MPK_NO_UNROLL
    for (uint32_t bit = 0; bit <= QUOTIENT_BITS; bit++) {
        quotient *= 2;
        if (remainder >= mpk_digits_of(divisor)) {
            remainder -= mpk_digits_of(divisor);
            quotient++;
        }
        remainder *= 2;
    }
    if (remainder) quotient |= 1; /* stands for all that is cut off */
    int32_t power = mpk_power_of(dividend) - mpk_power_of(divisor) - QUOTIENT_BITS;
    return (dividend & MPK_FLOAT_SIGN) | mpk_nearest_float(quotient, power);
}

/* Keras takes the step as a float32, and its rounding shows in an int16 input. */
static MPK_SMALL void set_axis(mpk_axis_scale *axis, uint32_t frame_size, uint32_t input_size) {
    uint32_t step = divided(mpk_nearest_float(frame_size, 0), mpk_nearest_float(input_size, 0));
    int32_t power = mpk_power_of(step) + 31; /* halved, and with 32 bits of fraction */
    uint32_t digits = mpk_digits_of(step);
    axis->half_step = power < 0 ? digits >> -power : (uint64_t)digits * (1u << power);
    axis->last = frame_size - 1;
}

/* A float times 2^shift, in two's complement. The shift must leave it the headroom. */
static MPK_SMALL uint32_t as_fixed_point(uint32_t bits, int32_t shift) {
    int32_t down = HEADROOM_BITS - mpk_power_of(bits) - shift;
    MPK_ASSERT(down >= 0);
    uint32_t magnitude = down < 32 ? mpk_digits_of(bits) << HEADROOM_BITS >> down : 0;
    return bits & MPK_FLOAT_SIGN ? -magnitude : magnitude;
}

/* Joins the image scale and the input's quantization in one straight line, with as many bits of fraction as fit.
   False where the line is so steep that none do. */
static MPK_SMALL bool set_levels(mpk_converter *converter, const mpk_pixel_scale *pixels) {
    const mpk_interface_tensor *input = converter->input;
    bool is_float = input->type == MPK_TYPE_FLOAT32;
    uint32_t scale = mpk_bits_at(&input->scale);
    if (is_float || scale == 0) scale = MPK_FLOAT_ONE;
    uint32_t black = divided(mpk_bits_at(&pixels->black), scale);
    uint32_t white = divided(mpk_bits_at(&pixels->white), scale);

    int32_t shift = HEADROOM_BITS - mpk_power_of(mpk_exponent_of(black) > mpk_exponent_of(white) ? black : white);
    if (!is_float && shift > MOST_STEP_FRACTION_BITS) shift = MOST_STEP_FRACTION_BITS;
    converter->shift = shift;
    converter->black = as_fixed_point(black, shift);
    uint32_t range = as_fixed_point(white, shift) - converter->black;
    converter->gain = range + range / WHITE + 1; /* times 256 / 255, rounded up so that white is reached */
    if (is_float) return true;
    if (shift < 1) return false;

    converter->lowest = input->type == MPK_TYPE_INT16 ? INT16_MIN : INT8_MIN;
    if (input->type == MPK_TYPE_UINT8) converter->lowest = 0;
    uint32_t half_steps = 2 * ((uint32_t)input->zero_point - (uint32_t)converter->lowest) + 1; /* the 1 rounds */
    converter->black += half_steps << (shift - 1);
    return true;
}

MPK_INLINE uint32_t pixel_bytes(uint32_t format) {
    if (format == MCUPACK_GRAY) return 1;
    return format == MCUPACK_RGB888 ? 3 : 2;
}

MPK_SMALL mcupack_status mpk_open_converter(const mcupack_model *model, uint32_t width, uint32_t height,
                                            uint32_t format, mpk_converter *converter) {
    const mpk_pixel_scale *pixels = mpk_optional(model, MPK_FIELD_IMAGE_SCALE);
    const mpk_picture *picture = &converter->picture;
    converter->input = mpk_picture_input(model, &converter->picture);
    if (!pixels || !converter->input || !set_levels(converter, pixels)) return MCUPACK_NEEDS_IMAGE_SCALE;
    if (format > MCUPACK_YUV422) return MCUPACK_UNKNOWN_FORMAT;
    if (width == 0 || width > MPK_LONGEST_SIDE || height == 0 || height > MPK_LONGEST_SIDE) return MCUPACK_WRONG_SIZE;
    if (format == MCUPACK_YUV422 && width % 2) return MCUPACK_WRONG_SIZE;

    set_axis(&converter->across, width, picture->width);
    set_axis(&converter->down, height, picture->height);
    converter->format = format;
    converter->frame_row_bytes = width * pixel_bytes(format);
    converter->planes = format == MCUPACK_GRAY || picture->channels == 1 ? 1 : MPK_COLOURS;
    converter->type = converter->input->type;
    converter->channel_stride = mpk_type_bytes(converter->type);
    converter->pixel_stride = picture->channels * converter->channel_stride;
    return MCUPACK_OK;
}
