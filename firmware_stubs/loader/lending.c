/* The host's use of the arena. There is one arena, so the host and the board's own program take turns, and each gets
   the model with fresh state. While the arena is lent, the host may open a *guest* in place of the active model: the
   previous model, a trial, or an update that failed its self-test. */
#include "frames/feed.h"
#include "loader.h"
#include "push.h"

void mpk_lend(mpk_loan *loan, mpk_slots *slots) {
    if (!loan->lent && slots->model) mcupack_reset(slots->model);
    loan->lent = true;
}

uint32_t mpk_open_guest(mpk_loan *loan, mpk_slots *slots, const uint8_t *image, uint32_t image_bytes,
                        uint32_t arena_bytes) {
    loan->lent = true;
    loan->has_guest = true;
    mpk_rewind(&loan->cursor);
    return mcupack_open(image, image_bytes, slots->config->arena, arena_bytes, &slots->model);
}

uint32_t mpk_borrow(mpk_loan *loan, mpk_slots *slots, uint32_t image_checksum) {
    for (uint32_t slot = 0; slot < 2; slot++) {
        const mpk_slot_label *label = mpk_label_of(slots, slot);
        if (label && label->image_checksum == image_checksum)
            return mpk_open_guest(loan, slots, mpk_image_of(slots, slot), label->image_bytes,
                                  slots->config->arena_bytes);
    }
    return MPK_NO_MODEL;
}

static void open_the_active_model(mpk_loan *loan, mpk_slots *slots) {
    loan->has_guest = false;
    mpk_rewind(&loan->cursor);
    mpk_activate(slots, slots->active);
}

void mpk_drop_guest(mpk_loan *loan, mpk_slots *slots) {
    if (loan->has_guest) open_the_active_model(loan, slots);
}

void mpk_end_loan(mpk_loan *loan, mpk_slots *slots) {
    MPK_ASSERT(loan->lent || !loan->has_guest);
    if (loan->lent) open_the_active_model(loan, slots);
    loan->lent = false;
}

uint32_t mpk_read_arena(const mcupack_model *model, mpk_payload *payload, uint32_t *reply_bytes) {
    uint32_t offset = payload->read_request.offset;
    uint32_t bytes = payload->read_request.bytes;
    if (bytes > MPK_BLOCK_BYTES) return MPK_BAD_REQUEST;
    if (!mpk_is_within(offset, bytes, mpk_header_of(model)->arena_bytes)) return MPK_BAD_REQUEST;
    mpk_copy(payload->bytes, (const uint8_t *)model + offset, bytes);
    *reply_bytes = bytes;
    return MCUPACK_OK;
}

/* The runtime trusts its context, at the start of the arena, so the host may not write there. */
uint32_t mpk_write_arena(mcupack_model *model, uint32_t offset, const void *data, uint32_t bytes) {
    if (offset < MPK_CONTEXT_BYTES) return MPK_BAD_REQUEST;
    if (!mpk_is_within(offset, bytes, mpk_header_of(model)->arena_bytes)) return MPK_BAD_REQUEST;
    mpk_copy((uint8_t *)model + offset, data, bytes);
    return MCUPACK_OK;
}

uint32_t mpk_run_whole(mpk_loan *loan, mcupack_model *model, mpk_run_reply *reply) {
    mcupack_status status = mcupack_check_inputs(model);
    if (status != MCUPACK_OK) return status;
    mpk_rewind(&loan->cursor);
    uint32_t started = mcupack_port_ticks();
    mcupack_run(model);
    reply->ticks = mcupack_port_ticks() - started;
    return MCUPACK_OK;
}

uint32_t mpk_run_steps(mpk_loan *loan, mcupack_model *model, const mpk_step_request *request, mpk_run_reply *reply) {
    if (request->from_start) mpk_rewind(&loan->cursor);
    mpk_step step;
    uint32_t started = mcupack_port_ticks();
    while (reply->steps < request->steps && mpk_next_step(model, &loan->cursor, &step)) {
        mpk_run_layout(&step);
        reply->steps++;
    }
    reply->ticks = mcupack_port_ticks() - started;
    return MCUPACK_OK;
}

uint32_t mpk_push_readings(mpk_loan *loan, mcupack_model *model, const mpk_payload *payload, uint32_t bytes,
                           mpk_readings_reply *reply) {
    bool are_int16 = payload->readings_request.are_int16;
    uint32_t data_bytes = bytes - sizeof(mpk_readings_request);
    uint32_t count = are_int16 ? data_bytes / 2 : data_bytes / 4;
    const uint8_t *readings = payload->bytes + sizeof(mpk_readings_request);
    mpk_rewind(&loan->cursor);
    uint32_t started = mcupack_port_ticks();
    int32_t results = mpk_push_if_held(model, readings, count, are_int16 ? MPK_TYPE_INT16 : MPK_TYPE_FLOAT32);
    reply->ticks = mcupack_port_ticks() - started;
    if (results < 0) return (uint32_t)-results;
    reply->results = (uint32_t)results;
    return MCUPACK_OK;
}

uint32_t mpk_feed_values(mpk_loan *loan, mcupack_model *model, const mpk_payload *payload, uint32_t bytes,
                         mpk_readings_reply *reply) {
    const uint8_t *values = payload->bytes + sizeof(mpk_feed_request);
    mpk_rewind(&loan->cursor);
    uint32_t started = mcupack_port_ticks();
    int32_t results =
        mpk_feed_stored_if_held(model, payload->feed_request.begins, values, bytes - sizeof(mpk_feed_request));
    reply->ticks = mcupack_port_ticks() - started;
    if (results < 0) return (uint32_t)-results;
    reply->results = (uint32_t)results;
    return MCUPACK_OK;
}
