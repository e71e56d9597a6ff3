/* Model.begin_frame, begin_input and feed_rows. The argument is a FramePhase of native_interface.py.

   A paged model runs its first loop from one page. A beginning asks for that page, and it stays until the last row. */
#include "frames/feed.h"

#include "frame.h"

/* The writer puts the first loop's constants at the start of a paged image's. */
static uint32_t first_page_bytes(const mpk_feeder *feeder) {
    const mpk_layer *first = feeder->layer.layer;
    uint32_t bytes = 0;
    for (const mpk_layer *layer = first; layer < first + feeder->layers_in_loop; layer++) {
        uint32_t end = layer->constants + layer->block_count * layer->block_bytes;
        if (end > bytes) bytes = end;
    }
    return bytes;
}

/* Unsigned bytes are never int8 values, as they might be pixels. They are any wider type's own bytes. */
static bool holds_stored_values(const mpk_feeder *feeder, const mpk_sequence *rows) {
    uint32_t type = feeder->layer.operands[MPK_FED_ROWS].type;
    if (type == MPK_TYPE_INT8) return rows->typecode == 'b';
    if (rows->typecode == 'B') return true;
    if (type == MPK_TYPE_FLOAT32) return rows->typecode == 'f';
    return type == MPK_TYPE_INT16 && rows->typecode == 'h';
}

static int32_t begin(mcupack_model *model, uint32_t phase, const mpk_sequence *frame, const mpk_camera_mode *camera) {
    if (phase == BEGIN_INPUT) return -(int32_t)mcupack_begin_input(model);
    if (phase == BEGIN_FRAME)
        return -(int32_t)mcupack_begin_frame(model, camera->width, camera->height, (mcupack_format)camera->format);
    uint32_t bytes = mpk_buffer_bytes(frame);
    return -(int32_t)mpk_begin_whole_frame(model, bytes, camera->width, camera->height, camera->format);
}

static int32_t take(const mpk_feeder *feeder, uint32_t phase, const mpk_sequence *rows) {
    if (phase == FEED_BYTES) return mpk_take_stored(feeder, rows->items, mpk_buffer_bytes(rows));
    if (feeder->state->source == MPK_STORED_VALUES && !holds_stored_values(feeder, rows)) return NOT_STORED_VALUES;
    return mpk_take_rows(feeder, rows->items, mpk_buffer_bytes(rows));
}

int32_t mpk_call_feed(mpk_session *session, uint32_t phase, const mpk_object *objects) {
    mcupack_model *model = mpk_model_of(session);
    mpk_feeder feeder;
    mpk_sequence buffer;
    if (!mpk_open_feeder(model, &feeder)) return CANNOT_RUN;
    if (!mpk_open_buffer(objects, &buffer)) return NO_BUFFER;
    uint32_t page_bytes = session->page_bytes ? first_page_bytes(&feeder) : 0;
    if (page_bytes > session->page_bytes) return CANNOT_RUN;
    if (page_bytes) feeder.constants = (uintptr_t)session->page;

    /* A beginning returns the bytes of the page that it needs. */
    if (phase != FEED_ROWS && phase != FEED_BYTES) {
        int32_t failure = begin(model, phase, &buffer, mpk_camera_of(objects));
        session->pager.offset = mpk_header_of(model)->head_bytes;
        return failure ? failure : (int32_t)page_bytes;
    }

    /* After the last row, the other loops run as in any inference. */
    int32_t taken = take(&feeder, phase, &buffer);
    if (taken <= 0) return taken ? taken : MORE_ROWS;
    mpk_session_rewind(session, false);
    mpk_skip_first_loop(&feeder, &session->pager.cursor);
    return mpk_session_run(session);
}
