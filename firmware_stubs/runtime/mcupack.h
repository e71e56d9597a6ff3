/* Runs an mcupack image where it lies. There are no globals and no heap: all state is in the caller's arena.

       mcupack_model *model;
       mcupack_class best;
       if (mcupack_open(image, image_bytes, arena, sizeof arena, &model) != MCUPACK_OK) return;
       if (mcupack_set_real(model, 0, readings, count) != MCUPACK_OK) return;
       mcupack_run(model);
       if (mcupack_top(model, &best) == MCUPACK_OK) use(best.index, best.score); */
#ifndef MCUPACK_H
#define MCUPACK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of the image and of the arena. */
#define MCUPACK_ALIGNMENT 8

typedef enum {
    MCUPACK_OK = 0,
    MCUPACK_NOT_AN_IMAGE = 1,
    MCUPACK_WRONG_VERSION = 2,   /* detail: the image's version */
    MCUPACK_BAD_CHECKSUM = 3,    /* also for an image that is cut short */
    MCUPACK_WRONG_CORE = 4,      /* detail: the image's core */
    MCUPACK_MISSING_FEATURE = 5, /* detail: the feature bits that this runtime lacks */
    MCUPACK_MISSING_LAYOUT = 6,  /* detail: the layout whose kernel this build lacks */
    MCUPACK_MALFORMED = 7,       /* detail: the layer, where one is at fault */
    MCUPACK_MISALIGNED = 8,
    MCUPACK_ARENA_TOO_SMALL = 9,
    MCUPACK_SELF_TEST_FAILED = 10,
    MCUPACK_NO_NEW_INPUT = 11, /* from mcupack_check_inputs */
    MCUPACK_WRONG_TENSOR = 12, /* there is no such input or output, or it has another size or holds no real values */
    MCUPACK_OUT_OF_RANGE = 13, /* most values lie outside a quantized input's range, or one is NaN */
    MCUPACK_NO_ANSWER = 14,    /* the model gives no class */
    MCUPACK_NEEDS_PUSH = 15,   /* the model is a stream: only mcupack_push runs it, and gives it a result */
    MCUPACK_NEEDS_ROWS = 16,   /* from mcupack_check_inputs: the model takes rows, by mcupack_feed_rows */
    MCUPACK_NEEDS_IMAGE_SCALE = 17, /* frames need --image-scale, and an input with a picture's shape */
    MCUPACK_NEEDS_FEED_ROWS = 18,   /* pack the model with --feed-rows, or give the frame whole */
    MCUPACK_UNKNOWN_FORMAT = 19,    /* give one of mcupack_format */
    MCUPACK_WRONG_SIZE = 20,        /* give whole rows, sides from 1 to 65,535 and, for YUV422, an even width */
    MCUPACK_NO_FRAME = 21,          /* call mcupack_begin_frame or mcupack_begin_input before each frame */
    MCUPACK_TOO_MANY_ROWS = 22,     /* check the frame's height, and begin again */
    MCUPACK_MID_FRAME = 23          /* feed the rest of the frame first, or call mcupack_reset */
} mcupack_status;

typedef struct {
    uint32_t image_bytes;
    uint32_t arena_bytes;
    uint32_t checksum; /* identifies the image */
    uint32_t detail;   /* see mcupack_status */
} mcupack_info;

/* Lives at the start of the arena. */
typedef struct mcupack_model mcupack_model;

/* Checks the image, of which at most `available` bytes may be read, and says what it needs. */
mcupack_status mcupack_validate(const void *image, uint32_t available, mcupack_info *info);

/* Validates the image and readies it to run in `arena`, with fresh state. Both must outlive the model. */
mcupack_status mcupack_open(const void *image, uint32_t available, void *arena, uint32_t arena_bytes,
                            mcupack_model **model);

/* For models that take turns in one arena. mcupack_open checks all of an image, which can take longer than an
   inference. So open each once and remember it. mcupack_reopen then makes the arena that model's again, with fresh
   state. Whatever another model had there is lost, its outputs too. */
typedef struct {
    mcupack_model *model;
    uint32_t context[12];
} mcupack_opened;

void mcupack_remember(mcupack_model *model, mcupack_opened *opened);
mcupack_model *mcupack_reopen(const mcupack_opened *opened);

/* Where an input or output lies in the arena. NULL past the last one, and for an input that is fed by rows. `bytes` may
   be NULL. */
void *mcupack_input(mcupack_model *model, uint32_t index, uint32_t *bytes);
const void *mcupack_output(const mcupack_model *model, uint32_t index, uint32_t *bytes);

/* One inference. It consumes the inputs, unless the image was packed with --keep-input, and writing the next inputs may
   overwrite the outputs. Where a consumed input has not been written again, it does nothing: the last answer stays. */
void mcupack_run(mcupack_model *model);

/* MCUPACK_OK, or why mcupack_run would do nothing: MCUPACK_NO_NEW_INPUT where a consumed input has not been written
   again, and MCUPACK_NEEDS_PUSH or MCUPACK_NEEDS_ROWS for a model that runs in another way. */
mcupack_status mcupack_check_inputs(const mcupack_model *model);

/* Adds real readings, or 16-bit audio, to a stream: a model that was packed with --hop or --front-end. `count` counts
   values, and may end inside a step. Returns how many results that gave; the outputs hold the last.

   A failure is a negative mcupack_status. -MCUPACK_WRONG_TENSOR: the model is no stream, or takes audio and got floats.
   -MCUPACK_OUT_OF_RANGE: all was taken, but a value was NaN, or most of a window lay outside the input's range. */
int32_t mcupack_push(mcupack_model *model, const float *readings, uint32_t count);
int32_t mcupack_push_int16(mcupack_model *model, const int16_t *readings, uint32_t count);

/* For a wake word: how many times it has been said since the last call or reset. 0 for any other model. */
uint32_t mcupack_heard(mcupack_model *model);

typedef enum {
    MCUPACK_GRAY,      /* one byte a pixel */
    MCUPACK_RGB565,    /* two, the low one first */
    MCUPACK_RGB565_BE, /* two, the one with red first */
    MCUPACK_RGB888,    /* red, green, blue */
    MCUPACK_YUV422     /* Y, U, Y, V for two pixels */
} mcupack_format;

/* One inference on a camera's frame of any size, for a model that was packed with --image-scale. The frame is converted
   and stretched to the input's size. Its rows have no gaps between them, and it lies outside the arena. */
mcupack_status mcupack_predict_frame(mcupack_model *model, const void *frame, uint32_t bytes, uint32_t width,
                                     uint32_t height, mcupack_format format);

/* For a model that was packed with --feed-rows. Each inference begins with one of the first two: for a camera's rows,
   or for rows of the input's stored values. A frame that was under way is dropped.

   mcupack_feed_rows takes any number of whole rows. It returns 1 when they were the last and the outputs hold the
   result, and 0 before. A failure is a negative mcupack_status, and drops the frame. */
mcupack_status mcupack_begin_frame(mcupack_model *model, uint32_t width, uint32_t height, mcupack_format format);
mcupack_status mcupack_begin_input(mcupack_model *model);
int32_t mcupack_feed_rows(mcupack_model *model, const void *rows, uint32_t bytes);

/* Returns a recurrent or streaming model to its fresh state, empties a stream's window, and drops a frame. */
void mcupack_reset(mcupack_model *model);

/* Runs a generated input and compares every layer with what the host computed. It overwrites the inputs and
   outputs, and leaves fresh state. */
mcupack_status mcupack_self_test(mcupack_model *model);

/* What the image says about itself. A program that asks, and compiles none of it in, survives a change of model. */

typedef enum {
    MCUPACK_INT8,
    MCUPACK_UINT8,
    MCUPACK_BOOL,
    MCUPACK_INT16,
    MCUPACK_INT32,
    MCUPACK_FLOAT32,
    MCUPACK_INT64
} mcupack_type;

/* Where there is a scale, real value = scale * (stored value - zero_point). Otherwise the scale is 0. */
typedef struct {
    mcupack_type type;
    uint32_t rank;
    const uint32_t *shape; /* in the image; the last dimension is the innermost */
    uint32_t elements;     /* 0 for an input that is fed by rows */
    float scale;
    int32_t zero_point;
} mcupack_tensor;

mcupack_status mcupack_describe_input(const mcupack_model *model, uint32_t index, mcupack_tensor *tensor);
mcupack_status mcupack_describe_output(const mcupack_model *model, uint32_t index, mcupack_tensor *tensor);

/* Writes all of an input from real values, or reads all of an output as real values. `count` must be the tensor's
   elements. Quantizing rounds halves away from zero and saturates, and gives the host's results to the bit. */
mcupack_status mcupack_set_real(mcupack_model *model, uint32_t index, const float *values, uint32_t count);
mcupack_status mcupack_get_real(const mcupack_model *model, uint32_t index, float *values, uint32_t count);

typedef struct {
    uint32_t index;
    const char *label; /* NULL where the image has none */
    float score;
} mcupack_class;

/* The best class of the last result. Ask before writing the next inputs. It fails with MCUPACK_NO_ANSWER for a model
   that gives no class, MCUPACK_NEEDS_PUSH before a stream's first result, and MCUPACK_MID_FRAME during a frame. */
mcupack_status mcupack_top(const mcupack_model *model, mcupack_class *best);

typedef struct {
    uint32_t index;    /* of its class */
    const char *label; /* NULL where the image has none */
    float score;
    uint16_t x, y; /* of its top left corner */
    uint16_t width, height;
} mcupack_object;

/* What a detector's last result found, the best first, in the pixels of a frame of this size. 0 by 0 stands for the
   size of the model's input. Returns how many it wrote, up to `most`. Ask before writing the next inputs.

   A failure is a negative mcupack_status: -MCUPACK_NO_ANSWER for a model that is no detector, and the others as for
   mcupack_top. */
int32_t mcupack_objects(const mcupack_model *model, uint16_t width, uint16_t height, mcupack_object *objects,
                        uint32_t most);

/* The samples a second that an audio model takes. 0 where the image does not say. */
uint32_t mcupack_sample_rate(const mcupack_model *model);

/* The name of a class, and of a column of the first input, in UTF-8. NULL past the last one that the image has. */
const char *mcupack_label(const mcupack_model *model, uint32_t index);
const char *mcupack_feature_name(const mcupack_model *model, uint32_t index);

#ifdef __cplusplus
}
#endif

#endif
