/* Bilinear interpolation between pixel centres, as tf.image.resize does it, and the conversion to stored values. */
#include "converter.h"

#define FRACTION_BITS 24 /* of a place, and of a level */
#define HALF_PIXEL 0x80000000u
#define WHITE_LEVEL (255u << FRACTION_BITS)

/* A float32 has 24 digits. So with 32 bits of fraction, its last one is worth this below 1, and twice as much for each
   bit of the whole part. */
#define LAST_DIGIT_BELOW_ONE 256u

/* Pixel n of the input lies at (n + 0.5) * step - 0.5 in the frame. Keras rounds the product to a float32, which at a
   sharp edge moves an int16 by several steps. So this rounds it alike: to its last digit, with ties to even. */
void mpk_find_places(const mpk_axis_scale *axis, uint32_t first, uint32_t count, mpk_place *places) {
    uint64_t product = axis->half_step * (2 * first + 1);
    uint32_t last_digit = LAST_DIGIT_BELOW_ONE;
    MPK_NO_UNROLL
    for (mpk_place *place = places; place != places + count; place++, product += 2 * axis->half_step) {
        MPK_NO_UNROLL
        while (product >> 32 >= last_digit / LAST_DIGIT_BELOW_ONE) last_digit *= 2;
        bool is_odd = (uint32_t)product & last_digit;
        uint64_t rounded = (product + (last_digit / 2 - 1 + is_odd)) & ~(uint64_t)(last_digit - 1);
        int64_t position = (int64_t)rounded - HALF_PIXEL;
        if (position < 0) position = 0; /* outside the first centre, as outside the last, the edge's pixel holds */
        uint32_t before = (uint32_t)(position >> 32);
        MPK_ASSERT(before <= axis->last); /* the product is under the frame's size, but for rounding */
        place->fraction = (uint32_t)position >> (32 - FRACTION_BITS);
        place->before = (uint16_t)before;
        place->after = (uint16_t)mpk_min(place->fraction ? before + 1 : before, axis->last);
    }
}

/* One channel of one row of a strip. The converter's gain is shared between the two rows. */
typedef struct {
    const uint8_t *above, *below;
    uint32_t gain_above, gain_below;
    uint32_t black;
} channel_mix;

/* The difference may wrap around, but the sum lies between the two levels. */
MPK_INLINE uint32_t level_between(const uint8_t *pair, uint32_t fraction) {
    return ((uint32_t)pair[0] << FRACTION_BITS) + (uint32_t)(pair[1] - pair[0]) * fraction;
}

/* The next value, in the converter's fixed point. */
MPK_INLINE int32_t next_value(channel_mix *mix, uint32_t fraction) {
    uint64_t sum = (uint64_t)level_between(mix->above, fraction) * mix->gain_above +
                   (uint64_t)level_between(mix->below, fraction) * mix->gain_below;
    mix->above += 2;
    mix->below += 2;
    return (int32_t)(mix->black + (uint32_t)(sum >> 32));
}

static MPK_NOINLINE void store_bytes(const mpk_converter *converter, const mpk_strip *strip, const channel_mix *start,
                                     uint8_t *to) {
    channel_mix mix = {start->above, start->below, start->gain_above, start->gain_below, start->black};
    int32_t shift = converter->shift;
    int32_t lowest = converter->lowest;
    uint32_t stride = converter->pixel_stride;
    const mpk_place *place = strip->places;
    const mpk_place *end = place + strip->count;
    MPK_NO_UNROLL
    do {
        *to = (uint8_t)(mpk_clamp(next_value(&mix, place->fraction) >> shift, 0, UINT8_MAX) + lowest);
        to += stride;
    } while (++place != end);
}

static MPK_NOINLINE void store_wider(const mpk_converter *converter, const mpk_strip *strip, channel_mix *mix,
                                     uint8_t *to) {
    MPK_NO_UNROLL
    for (uint32_t column = 0; column < strip->count; column++, to += converter->pixel_stride) {
        int32_t value = next_value(mix, strip->places[column].fraction);
        if (converter->type == MPK_TYPE_INT16) {
            *(int16_t *)(void *)to = (int16_t)(mpk_clamp(value >> converter->shift, 0, UINT16_MAX) + INT16_MIN);
        } else {
            uint32_t sign = (uint32_t)value & MPK_FLOAT_SIGN;
            *(mpk_word *)(void *)to = sign | mpk_nearest_float(mpk_magnitude(value), -converter->shift);
        }
    }
}

void mpk_blend(const mpk_converter *converter, const mpk_strip *strip, const mpk_row_pairs *pairs, uint8_t *to) {
    uint32_t plane_bytes = converter->planes == 1 ? 0 : 2 * strip->count; /* one grey plane serves every colour */
    channel_mix mix;
    mix.black = converter->black;
    mix.gain_below = (uint32_t)((uint64_t)converter->gain * pairs->fraction >> FRACTION_BITS);
    mix.gain_above = converter->gain - mix.gain_below;
    MPK_NO_UNROLL
    for (uint32_t channel = 0; channel < converter->picture.channels; channel++, to += converter->channel_stride) {
        uint32_t plane = channel;
        if (channel == MPK_COLOURS) { /* alpha: a frame is opaque, whatever its pixels */
            mix.black += (uint32_t)((uint64_t)converter->gain * WHITE_LEVEL >> 32);
            mix.gain_above = mix.gain_below = 0;
            plane = 0;
        }
        mix.above = pairs->above + plane * plane_bytes;
        mix.below = pairs->below + plane * plane_bytes;
        if (mpk_is_byte_type(converter->type)) store_bytes(converter, strip, &mix, to);
        else store_wider(converter, strip, &mix, to);
    }
}
