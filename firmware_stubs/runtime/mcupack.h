/* Runs an mcupack image where it lies. There are no globals and no heap: all state is in the caller's arena. */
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
    MCUPACK_NO_NEW_INPUT = 11 /* from mcupack_check_inputs */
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

/* Where an input or output lies in the arena, or NULL past the last one. `bytes` may be NULL. */
void *mcupack_input(mcupack_model *model, uint32_t index, uint32_t *bytes);
const void *mcupack_output(const mcupack_model *model, uint32_t index, uint32_t *bytes);

/* One inference. It consumes the inputs, unless the image was packed with --keep-input, and writing the next inputs may
   overwrite the outputs. Where a consumed input has not been written again, it does nothing: the last answer stays. */
void mcupack_run(mcupack_model *model);

/* MCUPACK_NO_NEW_INPUT where mcupack_run would do nothing, because a consumed input has not been written again. */
mcupack_status mcupack_check_inputs(const mcupack_model *model);

/* Returns a recurrent or streaming model to its fresh state. */
void mcupack_reset(mcupack_model *model);

/* Runs a generated input and compares every layer with what the host computed. It overwrites the inputs and
   outputs, and leaves fresh state. */
mcupack_status mcupack_self_test(mcupack_model *model);

/* The name of a class, and of a column of the first input, in UTF-8. NULL past the last one that the image has. */
const char *mcupack_label(const mcupack_model *model, uint32_t index);
const char *mcupack_feature_name(const mcupack_model *model, uint32_t index);

#ifdef __cplusplus
}
#endif

#endif
