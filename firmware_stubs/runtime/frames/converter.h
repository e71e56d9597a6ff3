/* From a camera's frame to a model's input: colour, size and quantization in one pass.

   packager/samples/frames.py is the host's side. The result is within one step of the host's, also for int16, because
   each stage is the host's own: a pixel is first made grey or RGB in 8 bits, and the resize is bilinear interpolation
   at the very positions that Keras computes. It takes integers alone, for the reasons in real.h.

   The input is made in *strips* of a few columns, so that little stack serves a frame of any size. For one row of a
   strip, mpk_gather reads the pixels on both sides of each column, from the frame's row above and from the one below.
   mpk_blend then weighs each four, and stores the result.

       above   before  after      a *pair*
                     x            the pixel of the input
       below   before  after */
#ifndef MPK_CONVERTER_H
#define MPK_CONVERTER_H

#include "picture.h"

#define MPK_COLOURS 3u

/* Wider strips take fewer calls, and more stack. */
#define MPK_GREY_STRIP_COLUMNS 24u
#define MPK_COLOUR_STRIP_COLUMNS 16u
#define MPK_STRIP_PAIR_BYTES (2 * MPK_COLOURS * MPK_COLOUR_STRIP_COLUMNS)

/* One direction of the resize. */
typedef struct {
    uint64_t half_step; /* half a pixel of the input, in pixels of the frame, with 32 bits of fraction */
    uint32_t last;      /* the frame's last row or column */
} mpk_axis_scale;

/* Where a row or a column of the input lies in the frame. */
typedef struct {
    uint16_t before, after; /* `after` is the same or the next */
    uint32_t fraction;      /* of the way from one to the other, in 24 bits */
} mpk_place;

typedef struct {
    uint32_t first, count; /* of the input's columns */
    mpk_place places[MPK_GREY_STRIP_COLUMNS];
} mpk_strip;

typedef struct {
    mpk_axis_scale across, down;
    uint32_t format;
    uint32_t frame_row_bytes;
    uint32_t planes; /* that mpk_gather makes: 3 where both the frame and the input have colours, and otherwise 1 */

    const mpk_interface_tensor *input;
    mpk_picture picture;
    uint32_t type;
    uint32_t pixel_stride, channel_stride; /* in bytes */

    /* A level from 0 to 255 becomes (black + gain * level / 256) / 2^shift. For a float, that is its value. For an
       integer, it counts the steps above `lowest`. */
    uint32_t black, gain;
    int32_t shift;
    int32_t lowest;
} mpk_converter;

/* Readies the conversion of such frames, to rows whose channels lie side by side. */
mcupack_status mpk_open_converter(const mcupack_model *model, uint32_t width, uint32_t height, uint32_t format,
                                  mpk_converter *converter);

/* The places of `count` rows or columns of the input, from `first` on. */
void mpk_find_places(const mpk_axis_scale *axis, uint32_t first, uint32_t count, mpk_place *places);

/* The strip that starts at this column. */
MPK_INLINE void mpk_find_strip(const mpk_converter *converter, uint32_t first, mpk_strip *strip) {
    uint32_t most_columns = converter->planes == 1 ? MPK_GREY_STRIP_COLUMNS : MPK_COLOUR_STRIP_COLUMNS;
    strip->first = first;
    strip->count = mpk_min(converter->picture.width - first, most_columns);
    mpk_find_places(&converter->across, first, strip->count, strip->places);
}

/* Writes a pair of bytes for each of the strip's columns, for one plane after the other. */
void mpk_gather(const mpk_converter *converter, const mpk_strip *strip, const uint8_t *frame_row, uint8_t *pairs);

/* The pairs of two rows of the frame, and how far between them the input's row lies. */
typedef struct {
    const uint8_t *above, *below;
    uint32_t fraction;
} mpk_row_pairs;

/* `to` is the first channel of the strip's first pixel. */
void mpk_blend(const mpk_converter *converter, const mpk_strip *strip, const mpk_row_pairs *pairs, uint8_t *to);

/* All of that, for one row of a strip, from a frame that is whole. */
void mpk_convert_row(const mpk_converter *converter, const mpk_strip *strip, const uint8_t *frame, uint32_t row,
                     uint8_t *to);

/* Checks a whole frame, and writes the picture input from it. The input must not be fed by rows. */
mcupack_status mpk_set_frame(mcupack_model *model, const void *frame, uint32_t bytes, uint32_t width, uint32_t height,
                             uint32_t format);

/* Whether `bytes` are just so many of the frame's rows. */
MPK_INLINE bool mpk_are_rows(const mpk_converter *converter, uint32_t bytes, uint32_t rows) {
    return (uint64_t)converter->frame_row_bytes * rows == bytes;
}

/* The self-test of the conversion, where the image has probes of it. It leaves the arena alone. */
bool mpk_frame_probes_hold(const mcupack_model *model);

#endif
