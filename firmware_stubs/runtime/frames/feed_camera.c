/* Feeds a camera's frame by rows.

   A row of the input lies between two rows of the frame, which may come in different calls. So the upper one is *kept*
   in the feed layer's scratch, as the pairs that mpk_gather makes of it. That takes the same room for a frame of any
   width. When the lower one comes, it completes every row of the input that lies between the two. */
#include "converter.h"
#include "feed.h"

/* The checks make sure that the picture's rows are those of the ring, and that the scratch holds one as pairs. */
static MPK_SMALL mcupack_status open_camera(const mpk_feeder *feeder, mpk_converter *converter) {
    const mpk_feed_state *state = feeder->state;
    mcupack_status status = mpk_open_converter(feeder->model, state->width, state->height, state->format, converter);
    if (status != MCUPACK_OK) return status;
    const mpk_picture *picture = &converter->picture;
    const mpk_operand *ring = feeder->layer.operands + MPK_FED_ROWS;
    bool has_its_rows = picture->height == ring->height && converter->type == ring->type &&
                        picture->width * converter->pixel_stride == mpk_row_bytes(ring);
    bool has_room = 2 * picture->width * converter->planes <= feeder->layer.layer->scratch_bytes;
    return has_its_rows && has_room ? MCUPACK_OK : MCUPACK_MALFORMED;
}

MPK_SMALL mcupack_status mcupack_begin_frame(mcupack_model *model, uint32_t width, uint32_t height,
                                             mcupack_format format) {
    mpk_feeder feeder;
    mpk_converter converter;
    if (!mpk_open_feeder(model, &feeder)) return MCUPACK_NEEDS_FEED_ROWS;
    feeder.state->width = width;
    feeder.state->height = height;
    feeder.state->format = (uint32_t)format;
    mcupack_status status = open_camera(&feeder, &converter);
    mpk_begin_feeding(feeder.state, status == MCUPACK_OK ? MPK_CAMERA : MPK_DROPPED);
    return status;
}

MPK_INLINE uint8_t *kept_pairs(const mpk_feeder *feeder, const mpk_converter *converter, const mpk_strip *strip) {
    return (uint8_t *)mpk_scratch(&feeder->layer) + 2 * converter->planes * strip->first;
}

static MPK_NOINLINE MPK_SMALL void keep_row(const mpk_feeder *feeder, const mpk_converter *converter,
                                            const uint8_t *frame_row) {
    mpk_strip strip;
    for (uint32_t column = 0; column < converter->picture.width; column += strip.count) {
        mpk_find_strip(converter, column, &strip);
        mpk_gather(converter, &strip, frame_row, kept_pairs(feeder, converter, &strip));
    }
}

/* `frame_row` is the one that `place` has after it. */
static MPK_NOINLINE MPK_SMALL void make_row(const mpk_feeder *feeder, const mpk_converter *converter,
                                            const mpk_place *place, const uint8_t *frame_row, uint8_t *to) {
    mpk_strip strip;
    uint8_t below[MPK_STRIP_PAIR_BYTES];
    mpk_row_pairs pairs = {below, below, place->fraction};
    for (uint32_t column = 0; column < converter->picture.width; column += strip.count) {
        mpk_find_strip(converter, column, &strip);
        mpk_gather(converter, &strip, frame_row, below);
        if (place->before != place->after) pairs.above = kept_pairs(feeder, converter, &strip);
        mpk_blend(converter, &strip, &pairs, to + column * converter->pixel_stride);
    }
}

/* Makes every row of the input that this row of the frame completes, and keeps it if the next one needs it. */
MPK_INLINE void take_frame_row(const mpk_feeder *feeder, const mpk_converter *converter, uint32_t number,
                               const uint8_t *frame_row) {
    for (uint32_t row = feeder->state->rows_made; row < converter->picture.height;) {
        mpk_place place;
        mpk_find_places(&converter->down, row, 1, &place);
        if (place.after > number) {
            if (place.before == number) keep_row(feeder, converter, frame_row);
            return;
        }
        make_row(feeder, converter, &place, frame_row, mpk_row(&feeder->layer, MPK_FED_ROWS, row));
        feeder->state->rows_made = ++row;
        mpk_run_fed_layers(feeder);
    }
}

MPK_SMALL int32_t mpk_take_rows(const mpk_feeder *feeder, const uint8_t *rows, uint32_t bytes) {
    mpk_feed_state *state = feeder->state;
    if (state->source == MPK_STORED_VALUES) {
        uint32_t bytes_left_over = bytes % mpk_row_bytes(feeder->layer.operands + MPK_FED_ROWS);
        return bytes_left_over ? mpk_drop_frame(feeder, MCUPACK_WRONG_SIZE) : mpk_take_stored(feeder, rows, bytes);
    }

    /* The state keeps only the camera's mode, so each call readies the conversion again. */
    mpk_converter converter;
    if (state->source != MPK_CAMERA || open_camera(feeder, &converter) != MCUPACK_OK) return -MCUPACK_NO_FRAME;
    if (bytes % converter.frame_row_bytes) return mpk_drop_frame(feeder, MCUPACK_WRONG_SIZE);
    uint32_t height = state->height;
    uint32_t number = state->taken;
    uint32_t count = bytes / converter.frame_row_bytes;
    if (count > height - number) return mpk_drop_frame(feeder, MCUPACK_TOO_MANY_ROWS);
    if (number == 0) mpk_run_fed_layers(feeder); /* those whose first rows are all padding */
    for (; count--; rows += converter.frame_row_bytes) take_frame_row(feeder, &converter, number++, rows);
    state->taken = number;
    if (number < height) return 0;
    state->source = MPK_NO_SOURCE;
    return 1;
}

MPK_SMALL int32_t mcupack_feed_rows(mcupack_model *model, const void *rows, uint32_t bytes) {
    mpk_feeder feeder;
    if (!mpk_open_feeder(model, &feeder)) return -MCUPACK_NEEDS_FEED_ROWS;
    return mpk_finish_if_due(&feeder, mpk_take_rows(&feeder, rows, bytes));
}

MPK_NOINLINE MPK_SMALL mcupack_status mpk_begin_whole_frame(mcupack_model *model, uint32_t bytes, uint32_t width,
                                                            uint32_t height, uint32_t format) {
    mpk_converter converter;
    if (mpk_feeding_source(model) > MPK_DROPPED) return MCUPACK_MID_FRAME;
    mcupack_status status = mpk_open_converter(model, width, height, format, &converter);
    if (status != MCUPACK_OK) return status;
    if (!mpk_are_rows(&converter, bytes, height)) return MCUPACK_WRONG_SIZE;
    return mcupack_begin_frame(model, width, height, (mcupack_format)format);
}
