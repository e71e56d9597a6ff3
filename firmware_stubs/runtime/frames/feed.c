/* Feeds an input by rows, so that it is never whole in RAM. This file takes stored values, and feed_camera.c a frame.

   Such an input is the output of the image's first layer, the *feed layer*, and is a ring like any other in a chain.
   The first loop is that chain. It runs as a coroutine: wherever the feed layer is due to write rows that have not
   come, it stops, and the next call goes on from there. The other loops run after the last row.

   Only a damaged image lets a layer write over the state. Even then nothing read from there leads outside the arena or
   the caller's rows. */
#include "feed.h"

#include "kernels/copying.h"

MPK_SMALL bool mpk_open_feeder(mcupack_model *model, mpk_feeder *feeder) {
    if (mpk_length(model, MPK_FIELD_LAYERS) == 0) return false;
    mpk_describe_layer(model, 0, &feeder->layer);
    if (feeder->layer.layer->layout != MPK_ID_OF_feed) return false;
    const mpk_loop *loop = MPK_FIELD(model, MPK_FIELD_LOOPS, mpk_loop);
    feeder->model = model;
    feeder->state = mpk_row(&feeder->layer, MPK_FEED_STATE, 0);
    feeder->constants = (uintptr_t)model->image + mpk_header_of(model)->head_bytes;
    feeder->iterations = loop->iterations;
    feeder->layers_in_loop = loop->layer_count;
    return true;
}

MPK_SMALL uint32_t mpk_feeding_source(const mcupack_model *model) {
    mpk_feeder feeder;
    return mpk_open_feeder((mcupack_model *)(uintptr_t)model, &feeder) ? feeder.state->source : MPK_NO_SOURCE;
}

MPK_SMALL void mpk_begin_feeding(mpk_feed_state *state, uint32_t source) {
    state->source = source;
    state->taken = state->rows_made = state->iteration = 0;
}

/* After a call with the wrong rows, all later rows would lie in the wrong place. */
MPK_SMALL int32_t mpk_drop_frame(const mpk_feeder *feeder, mcupack_status reason) {
    feeder->state->source = MPK_DROPPED;
    return -(int32_t)reason;
}

/* Runs the first loop until it ends, or needs a row that is not yet made. So a row may be written whenever this has
   returned: the loop then stands where the plan has the feed layer write it. */
MPK_NOINLINE void mpk_run_fed_layers(const mpk_feeder *feeder) {
    const mpk_layer *feed = feeder->layer.layer;
    mpk_feed_state *state = feeder->state;
    mpk_cursor cursor;
    mpk_step step;
    mpk_rewind(&cursor);
    cursor.iteration = state->iteration;
    if (cursor.iteration >= feeder->iterations) return;
    while (mpk_next_step(feeder->model, &cursor, &step) && step.layer < feed + feeder->layers_in_loop) {
        if (step.layer != feed) {
            step.blocks = (const uint8_t *)(feeder->constants + step.layer->constants);
            mpk_run_layout(&step);
        } else if (step.end_row > state->rows_made) {
            state->iteration = cursor.iteration;
            return;
        }
    }
    state->iteration = feeder->iterations;
}

MPK_SMALL int32_t mpk_take_stored(const mpk_feeder *feeder, const uint8_t *values, uint32_t bytes) {
    mpk_feed_state *state = feeder->state;
    const mpk_operand *input = feeder->layer.operands + MPK_FED_ROWS;
    uint32_t row_bytes = mpk_row_bytes(input);
    uint32_t row = state->rows_made;
    uint32_t taken = state->taken;
    if (state->source != MPK_STORED_VALUES || row >= input->height || taken >= row_bytes) return -MCUPACK_NO_FRAME;
    if (bytes > (input->height - row) * row_bytes - taken) return mpk_drop_frame(feeder, MCUPACK_TOO_MANY_ROWS);
    if (row == 0) mpk_run_fed_layers(feeder); /* those whose first rows are all padding */

    /* Fill the ring's rows one by one, and after each run the layers that it lets go on. */
    while (bytes) {
        uint32_t count = mpk_min(bytes, row_bytes - taken);
        mpk_move_down((uint8_t *)mpk_row(&feeder->layer, MPK_FED_ROWS, row) + taken, values, count);
        values += count;
        bytes -= count;
        taken += count;
        if (taken < row_bytes) break;
        taken = 0;
        state->rows_made = ++row;
        mpk_run_fed_layers(feeder);
    }
    state->taken = taken;
    if (row < input->height) return 0;
    state->source = MPK_NO_SOURCE;
    return 1;
}

MPK_NOINLINE int32_t mpk_finish_if_due(const mpk_feeder *feeder, int32_t taken) {
    mpk_cursor cursor;
    mpk_step step;
    mpk_skip_first_loop(feeder, &cursor);
    while (taken > 0 && mpk_next_step(feeder->model, &cursor, &step)) mpk_run_layout(&step);
    return taken;
}

MPK_SMALL mcupack_status mcupack_begin_input(mcupack_model *model) {
    mpk_feeder feeder;
    if (!mpk_open_feeder(model, &feeder)) return MCUPACK_NEEDS_FEED_ROWS;
    mpk_begin_feeding(feeder.state, MPK_STORED_VALUES);
    return MCUPACK_OK;
}

MPK_NOINLINE MPK_SMALL int32_t mpk_feed_stored(mcupack_model *model, bool begins, const uint8_t *values,
                                               uint32_t bytes) {
    mpk_feeder feeder;
    if (!mpk_open_feeder(model, &feeder)) return -MCUPACK_NEEDS_FEED_ROWS;
    if (begins) mpk_begin_feeding(feeder.state, MPK_STORED_VALUES);
    return mpk_finish_if_due(&feeder, mpk_take_stored(&feeder, values, bytes));
}
