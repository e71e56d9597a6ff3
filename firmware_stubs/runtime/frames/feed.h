/* Feeding an input by rows: what feed.c shares with the loader and the MicroPython module. */
#ifndef MPK_FEED_H
#define MPK_FEED_H

#include "kernels/feed/feed_layer.h"
#include "runtime.h"

typedef struct {
    mcupack_model *model;
    mpk_feed_state *state;
    mpk_step layer;      /* the feed layer */
    uintptr_t constants; /* where Image.constants start, as far as the first loop needs them */
    uint32_t iterations; /* of that loop */
    uint32_t layers_in_loop;
} mpk_feeder;

/* False where the model's input is not fed by rows. */
bool mpk_open_feeder(mcupack_model *model, mpk_feeder *feeder);

/* These take the next rows, and run the first loop as far as those allow. They return 1 once the frame is complete and
   that loop has ended, 0 before, or a negative mcupack_status. The later loops are the caller's to run.
   mpk_take_stored takes only stored values, but those may end anywhere in a row. */
int32_t mpk_take_rows(const mpk_feeder *feeder, const uint8_t *rows, uint32_t bytes);
int32_t mpk_take_stored(const mpk_feeder *feeder, const uint8_t *values, uint32_t bytes);

/* Where the loops after the first start. */
MPK_INLINE void mpk_skip_first_loop(const mpk_feeder *feeder, mpk_cursor *cursor) {
    mpk_rewind(cursor);
    cursor->loop = 1;
    cursor->first_layer = feeder->layers_in_loop;
}

/* Runs them, where `taken` says that the frame is complete. Returns `taken`. */
int32_t mpk_finish_if_due(const mpk_feeder *feeder, int32_t taken);

/* As mcupack_feed_rows after mcupack_begin_input, for bytes that may end anywhere. The emulator counts this call. */
int32_t mpk_feed_stored(mcupack_model *model, bool begins, const uint8_t *values, uint32_t bytes);

/* As mcupack_begin_frame, for a frame that has these bytes in all, and only between frames. */
mcupack_status mpk_begin_whole_frame(mcupack_model *model, uint32_t bytes, uint32_t width, uint32_t height,
                                     uint32_t format);

/* What is being fed, as in mpk_feed_state. */
uint32_t mpk_feeding_source(const mcupack_model *model);

/* These are in dispatch.c, so that a build without the feed layer links none of the above. */
int32_t mpk_feed_stored_if_held(mcupack_model *model, bool begins, const uint8_t *values, uint32_t bytes);
bool mpk_awaits_rows(const mcupack_model *model); /* so the outputs hold no result */
mcupack_status mpk_begin_whole_frame_if_held(mcupack_model *model, uint32_t bytes, uint32_t width, uint32_t height,
                                             uint32_t format);
int32_t mpk_feed_rows_if_held(mcupack_model *model, const void *rows, uint32_t bytes);

/* For the two files that feed. */
void mpk_begin_feeding(mpk_feed_state *state, uint32_t source);
void mpk_run_fed_layers(const mpk_feeder *feeder);
int32_t mpk_drop_frame(const mpk_feeder *feeder, mcupack_status reason);

#endif
