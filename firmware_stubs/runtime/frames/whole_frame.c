/* Converts a frame that is whole in memory. It goes strip by strip, so each column's place is worked out once. */
#include "converter.h"

void mpk_convert_row(const mpk_converter *converter, const mpk_strip *strip, const uint8_t *frame, uint32_t row,
                     uint8_t *to) {
    uint8_t above[MPK_STRIP_PAIR_BYTES];
    uint8_t below[MPK_STRIP_PAIR_BYTES];
    mpk_place place;
    mpk_find_places(&converter->down, row, 1, &place);
    mpk_row_pairs pairs = {above, above, place.fraction};
    mpk_gather(converter, strip, frame + place.before * converter->frame_row_bytes, above);
    if (place.after != place.before) {
        mpk_gather(converter, strip, frame + place.after * converter->frame_row_bytes, below);
        pairs.below = below;
    }
    mpk_blend(converter, strip, &pairs, to);
}

MPK_NOINLINE MPK_SMALL mcupack_status mpk_set_frame(mcupack_model *model, const void *frame, uint32_t bytes,
                                                    uint32_t width, uint32_t height, uint32_t format) {
    mpk_converter converter;
    mcupack_status status = mpk_open_converter(model, width, height, format, &converter);
    if (status != MCUPACK_OK) return status;
    if (!mpk_are_rows(&converter, bytes, height)) return MCUPACK_WRONG_SIZE;
    const mpk_picture *picture = &converter.picture;
    uint32_t pixels = mpk_product(picture->width, picture->height);
    if (mpk_product(pixels, converter.pixel_stride) != converter.input->bytes) return MCUPACK_MALFORMED;
    if (picture->channels_first) {
        converter.pixel_stride = converter.channel_stride;
        converter.channel_stride *= pixels;
    }

    mpk_strip strip;
    for (uint32_t column = 0; column < picture->width; column += strip.count) {
        mpk_find_strip(&converter, column, &strip);
        uint8_t *to = (uint8_t *)mpk_values_of(model, converter.input) + column * converter.pixel_stride;
        for (uint32_t row = 0; row < picture->height; row++)
            mpk_convert_row(&converter, &strip, frame, row, to + row * picture->width * converter.pixel_stride);
    }
    return MCUPACK_OK;
}
