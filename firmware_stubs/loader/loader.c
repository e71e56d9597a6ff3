/* Serves the host's requests, one at a time, and decides when the board's own program has its model. */
#include "loader.h"

/* How long a silent host keeps the arena. It may have been interrupted, or its cable pulled. */
#define LEASE_SECONDS 5u

/* The last request that changed something. The host repeats one whose reply was lost, and must get that reply again. */
typedef struct {
    uint32_t request_crc; /* it covers the sequence number, so it tells a repeat from a new request of the same kind */
    mpk_result result;
    uint8_t status;
    bool is_valid;
} remembered_reply;

static struct {
    mpk_line line;
    mpk_slots slots;
    mpk_upload upload;
    mpk_loan loan;
    remembered_reply last;
    uint32_t last_heard; /* in ticks */
    bool greeted;        /* false after a reset, which the host must hear of */
} loader;

static void take_the_arena_back(void) {
    if (loader.upload.purpose == MPK_TRIAL_IN_RAM) loader.upload.purpose = MPK_NO_UPLOAD;
    mpk_end_loan(&loader.loan, &loader.slots);
}

/* READ, WRITE, RESET, RUN, STEP, PUSH and FEED act on whichever model is open, and lend the arena to the host. */
static uint32_t lend_the_open_model(void) {
    if (!loader.slots.model) return MPK_NO_MODEL;
    mpk_lend(&loader.loan, &loader.slots);
    return MCUPACK_OK;
}

/* Replaces the request in `payload` with the reply. */
static uint32_t answer_query(uint32_t command, mpk_payload *payload, uint32_t *reply_bytes) {
    mpk_slots *slots = &loader.slots;
    if (command == MPK_COMMAND_READ) {
        uint32_t status = lend_the_open_model();
        return status == MCUPACK_OK ? mpk_read_arena(slots->model, payload, reply_bytes) : status;
    }
    loader.last.is_valid = false;
    mpk_drop_guest(&loader.loan, slots);
    switch (command) {
    case MPK_COMMAND_HELLO:
        take_the_arena_back();
        loader.greeted = true;
        *reply_bytes = mpk_greet(slots, payload);
        break;
    case MPK_COMMAND_DESCRIBE:
        *reply_bytes = mpk_describe_target(slots, payload);
        break;
    case MPK_COMMAND_MODELS:
        *reply_bytes = mpk_list_models(slots, payload);
        break;
    case MPK_COMMAND_EXCERPT:
        *reply_bytes = mpk_excerpt(slots, payload);
        break;
    default:
        MPK_ASSERT(command == MPK_COMMAND_SUMS);
        *reply_bytes = mpk_sum_blocks(slots, payload);
    }
    return MCUPACK_OK;
}

static uint32_t use_the_model(uint32_t command, const mpk_payload *payload, uint32_t bytes, mpk_result *result) {
    uint32_t status = lend_the_open_model();
    if (status != MCUPACK_OK) return status;
    mcupack_model *model = loader.slots.model;
    switch (command) {
    case MPK_COMMAND_WRITE:
        return mpk_write_arena(model, payload->at_offset.offset, payload->bytes + sizeof(mpk_at_offset),
                               bytes - sizeof(mpk_at_offset));
    case MPK_COMMAND_RUN:
        return mpk_run_whole(&loader.loan, model, &result->run_reply);
    case MPK_COMMAND_STEP:
        return mpk_run_steps(&loader.loan, model, &payload->step_request, &result->run_reply);
    case MPK_COMMAND_FEED:
        return mpk_feed_values(&loader.loan, model, payload, bytes, &result->readings_reply);
    case MPK_COMMAND_PUSH:
        return mpk_push_readings(&loader.loan, model, payload, bytes, &result->readings_reply);
    default:
        MPK_ASSERT(command == MPK_COMMAND_RESET);
        mcupack_reset(model);
        return MCUPACK_OK;
    }
}

static uint32_t discard(uint32_t slot) {
    loader.upload.purpose = MPK_NO_UPLOAD; /* its place was chosen for the slots as they were */
    if (slot >= 2 || !loader.slots.stored[slot]) return MPK_NO_MODEL;
    return mpk_discard(&loader.slots, slot) ? MCUPACK_OK : MPK_FLASH_FAILED;
}

/* Once a request has been read, its payload serves as scratch memory. */
static uint32_t change_the_images(uint32_t command, mpk_payload *payload, uint32_t bytes, mpk_result *result) {
    mpk_upload *upload = &loader.upload;
    mpk_slots *slots = &loader.slots;
    mpk_loan *loan = &loader.loan;
    mpk_drop_guest(loan, slots);
    mpk_rewind(&loan->cursor); /* another model may be open afterwards */
    switch (command) {
    case MPK_COMMAND_BEGIN:
        return mpk_update_begin(upload, slots, &payload->begin_request, &result->begin_reply);
    case MPK_COMMAND_TRY:
        return mpk_trial_begin(upload, loan, slots, &payload->try_request, result);
    case MPK_COMMAND_ERASE:
        return mpk_upload_erase(upload, slots, payload, &result->erase_reply);
    case MPK_COMMAND_PROGRAM:
        return mpk_upload_write(upload, slots, payload->at_offset.offset, payload->bytes + sizeof(mpk_at_offset),
                                bytes - sizeof(mpk_at_offset));
    case MPK_COMMAND_COPY:
        return mpk_upload_copy(upload, slots, &payload->copy_request, payload);
    case MPK_COMMAND_COMMIT:
        return mpk_update_commit(upload, slots, payload, &result->failure_reply.detail);
    case MPK_COMMAND_TEST:
        return mpk_trial_test(upload, loan, slots, &result->failure_reply.detail);
    default:
        MPK_ASSERT(command == MPK_COMMAND_DISCARD);
        return discard(payload->discard_request.slot);
    }
}

static uint32_t carry_out(uint32_t command, mpk_payload *payload, uint32_t bytes, mpk_result *result) {
    switch (command) {
    case MPK_COMMAND_WRITE:
    case MPK_COMMAND_RESET:
    case MPK_COMMAND_RUN:
    case MPK_COMMAND_STEP:
    case MPK_COMMAND_PUSH:
    case MPK_COMMAND_FEED:
        return use_the_model(command, payload, bytes, result);
    case MPK_COMMAND_BORROW:
        return mpk_borrow(&loader.loan, &loader.slots, payload->borrow_request.image_checksum);
    case MPK_COMMAND_RELEASE:
        take_the_arena_back();
        return MCUPACK_OK;
    default:
        return change_the_images(command, payload, bytes, result);
    }
}

/* Replaces the request in the frame's payload with the reply, and returns its status. */
static uint32_t serve(mpk_frame *frame, uint32_t request_bytes, uint32_t request_crc, uint32_t *reply_bytes) {
    uint32_t command = frame->head.command;
    if (!loader.greeted && command != MPK_COMMAND_HELLO) return MPK_NOT_GREETED;
    if (request_bytes < mpk_request_bytes(command)) return MPK_BAD_REQUEST;
    if (mpk_is_query(command)) return answer_query(command, &frame->payload, reply_bytes);

    /* A request that changes something is carried out only once, however often it comes. */
    remembered_reply *last = &loader.last;
    bool is_repeat = last->is_valid && last->request_crc == request_crc;
    if (!is_repeat) {
        mpk_fill(&last->result, sizeof last->result, 0);
        last->status = (uint8_t)carry_out(command, &frame->payload, request_bytes, &last->result);
        last->request_crc = request_crc;
        last->is_valid = true;
        if (last->status == MPK_FLASH_FAILED) loader.upload.purpose = MPK_NO_UPLOAD;
    }
    mpk_copy(&frame->payload, &last->result, sizeof last->result);
    *reply_bytes = sizeof last->result;
    return last->status;
}

void mcupack_loader_start(const mcupack_loader_config *config) {
    mpk_fill(&loader, sizeof loader, 0);
    loader.slots.config = config;
    mpk_scan_slots(&loader.slots);
}

void mcupack_loader_poll(void) {
    mpk_frame *frame = &loader.line.frame;
    uint32_t request_bytes;
    uint32_t request_crc;
    if (!mpk_receive(&loader.line, &request_bytes, &request_crc)) return;
    if (frame->head.command & MPK_REPLY) return; /* a line that echoes must not set the loader talking to itself */
    uint32_t reply_bytes = 0;
    frame->head.status = (uint8_t)serve(frame, request_bytes, request_crc, &reply_bytes);
    frame->head.command |= MPK_REPLY;
    mpk_send(frame, reply_bytes);
    loader.last_heard = mcupack_port_ticks();
}

mcupack_model *mcupack_loader_model(uint32_t *checksum) {
    if (loader.loan.lent) {
        uint32_t silent_ticks = mcupack_port_ticks() - loader.last_heard;
        if (silent_ticks < LEASE_SECONDS * loader.slots.config->timer_hz) return NULL;
        loader.greeted = false; /* a host that was only slow must not go on with an arena that has changed */
        take_the_arena_back();
    }
    MPK_ASSERT(!loader.loan.has_guest);
    mcupack_model *model = loader.slots.model;
    if (checksum && model) *checksum = mpk_header_of(model)->head_checksum;
    return model;
}
