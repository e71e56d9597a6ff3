/* The self-test of the conversion. It converts single pixels of a generated frame, in every format, and compares them
   with the bounds that the host worked out. packager/image/optional/frame_probes.py is the host's side. */
#include "converter.h"
#include "test_words.h"

enum { TEST_WIDTH = 6, TEST_HEIGHT = 5, MOST_CHANNELS = 4 };

static MPK_SMALL bool probe_holds(const mcupack_model *model, const mpk_frame_probe *probe, const uint8_t *frame) {
    mpk_converter converter;
    if (mpk_open_converter(model, TEST_WIDTH, TEST_HEIGHT, probe->format, &converter) != MCUPACK_OK) return false;
    const mpk_picture *picture = &converter.picture;
    if (probe->row >= picture->height || probe->column >= picture->width || probe->channel >= picture->channels)
        return false;
    mpk_strip strip;
    mpk_find_strip(&converter, probe->column, &strip);
    strip.count = 1;
    union {
        int16_t halfwords[MOST_CHANNELS];
        uint32_t words[MOST_CHANNELS];
    } pixel;
    mpk_convert_row(&converter, &strip, frame, probe->row, (uint8_t *)&pixel);

    int32_t value = mpk_element(&pixel, converter.type, probe->channel);
    if (converter.type == MPK_TYPE_FLOAT32) value = mpk_float_order((uint32_t)value);
    return probe->low <= value && value <= probe->high;
}

MPK_SMALL bool mpk_frame_probes_hold(const mcupack_model *model) {
    const mpk_frame_probe *probe = mpk_optional(model, MPK_FIELD_FRAME_PROBES);
    if (!probe) return true;
    uint8_t frame[TEST_WIDTH * TEST_HEIGHT * MPK_COLOURS];
    MPK_NO_UNROLL
    for (uint32_t byte = 0; byte < sizeof frame; byte++) frame[byte] = (uint8_t)mpk_test_word(byte, MPK_TYPE_UINT8);
    for (uint32_t count = ((const mpk_word *)(const void *)probe)[-1]; count--; probe++)
        if (!probe_holds(model, probe, frame)) return false;
    return true;
}
