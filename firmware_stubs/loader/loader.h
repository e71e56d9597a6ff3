/* What the loader's own files share. docs/protocol.md describes a conversation, and loader.c, which hands each request
   to one of the files below, is the place to start. */
#ifndef MPK_LOADER_H
#define MPK_LOADER_H

#include "loader_protocol.h"
#include "mcupack_loader.h"
#include "runtime.h"

#define MPK_ERASED 0xFFu

/* A function below that returns uint32_t without saying what returns a status: the runtime's or the loader's. */

/* bytes.c: in place of a C library */

bool mpk_is_filled(const uint8_t *data, uint32_t bytes, uint8_t value);
bool mpk_are_equal(const void *a, const void *b, uint32_t bytes);
void mpk_copy(void *to, const void *from, uint32_t bytes);
void mpk_fill(void *to, uint32_t bytes, uint8_t value);
/* Whether `bytes` from `offset` end at or before `end`, without overflowing. */
bool mpk_is_within(uint32_t offset, uint32_t bytes, uint32_t end);

/* frames.c */

typedef struct {
    mpk_frame_head head;
    mpk_payload payload;
} mpk_frame;

typedef struct {
    mpk_frame frame;
    uint32_t length;   /* decoded so far; one more than the frame holds where it has overflowed */
    uint8_t run_left;  /* bytes before the next COBS code */
    bool zero_follows; /* the current run stands for its bytes and a zero */
    uint8_t next, end; /* in `received` */
    uint8_t received[64];
} mpk_line;

/* True when a sound frame has arrived. Gives the length of its payload, and its CRC-32. */
bool mpk_receive(mpk_line *line, uint32_t *payload_bytes, uint32_t *crc);
void mpk_send(mpk_frame *frame, uint32_t payload_bytes);

/* flash.c */

typedef struct {
    const uint8_t *start;
    uint32_t bytes;
} mpk_extent;

/* The sector that holds an address in either slot. */
mpk_extent mpk_sector_of(const mcupack_loader_config *config, const uint8_t *address);
/* Rounds up to whole program units. */
uint32_t mpk_whole_units(const mcupack_loader_config *config, uint32_t bytes);
/* Each is false where the flash does not read back as it should. */
bool mpk_erase(const mcupack_loader_config *config, const uint8_t *sector);
bool mpk_program(const mcupack_loader_config *config, const uint8_t *to, const void *data, uint32_t bytes);

/* slots.c */

typedef struct {
    const mcupack_loader_config *config;
    mcupack_model *model; /* what is open in the arena: the active model, a guest, or NULL */
    uint32_t active;      /* a slot, or MPK_NO_SLOT */
    bool stored[2];       /* holds a committed model that this firmware can run */
} mpk_slots;

MPK_INLINE uint32_t mpk_other_slot(uint32_t slot) {
    return 1 - slot;
}

uint32_t mpk_cell_bytes(const mpk_slots *slots);
const uint8_t *mpk_image_of(const mpk_slots *slots, uint32_t slot);
/* The largest image that the slot holds alone, and the largest that can start in it. */
uint32_t mpk_room_alone(const mpk_slots *slots, uint32_t slot);
uint32_t mpk_room_spanning(const mpk_slots *slots, uint32_t slot);
bool mpk_slots_adjoin(const mpk_slots *slots);

/* NULL unless the label is whole. */
const mpk_slot_label *mpk_label_of(const mpk_slots *slots, uint32_t slot);
uint32_t mpk_label_checksum(const mpk_slot_label *label);
/* Whether the label's image, if there is one, runs on past this slot. */
bool mpk_spans(const mpk_slots *slots, uint32_t slot, const mpk_slot_label *label);
bool mpk_is_committed(const mpk_slots *slots, uint32_t slot);
bool mpk_seal_is_erased(const mpk_slots *slots, uint32_t slot);
bool mpk_seal(const mpk_slots *slots, uint32_t slot, void *scratch);

/* Whether the image is the one that the label names, and runs in so large an arena. Leaves the arena alone. */
uint32_t mpk_check_image(const uint8_t *image, const mpk_slot_label *label, uint32_t arena_bytes, uint32_t *detail);
/* The same for a slot, and then the self-test, after which the caller must activate a slot again. */
uint32_t mpk_test_slot(mpk_slots *slots, uint32_t slot, const mpk_slot_label *label, uint32_t *detail);
/* Opens a slot that has been checked, with fresh state, or none for MPK_NO_SLOT. */
void mpk_activate(mpk_slots *slots, uint32_t slot);
void mpk_scan_slots(mpk_slots *slots);
/* Erases the slot's label. Where it held the active model, the other slot's takes over. */
bool mpk_discard(mpk_slots *slots, uint32_t slot);

/* upload.c: receiving an image, for an update or a trial */

enum { MPK_NO_UPLOAD, MPK_UPDATE, MPK_TRIAL_IN_FLASH, MPK_TRIAL_IN_RAM };

typedef struct {
    uint8_t purpose;      /* one of the above */
    uint8_t slot;         /* of an update */
    bool needs_label;     /* an update has yet to write it */
    mpk_slot_label label; /* a trial uses only the image's size and checksum */
    mpk_extent to_erase;  /* it starts where a sector does */
    uint32_t erased;      /* from the start of `to_erase` */
    const uint8_t *image;
    uint32_t written; /* from the image's start */
} mpk_upload;

/* `scratch` is MPK_BLOCK_BYTES long and aligned to 4, here and below. */
uint32_t mpk_upload_erase(mpk_upload *upload, mpk_slots *slots, void *scratch, mpk_erase_reply *reply);
uint32_t mpk_upload_write(mpk_upload *upload, const mpk_slots *slots, uint32_t offset, const void *data,
                          uint32_t bytes);
uint32_t mpk_upload_copy(mpk_upload *upload, const mpk_slots *slots, const mpk_copy_request *request, void *scratch);
bool mpk_upload_is_complete(const mpk_upload *upload);

/* update.c */

uint32_t mpk_update_begin(mpk_upload *upload, const mpk_slots *slots, const mpk_begin_request *request,
                          mpk_begin_reply *reply);
/* What an update does before its first erase, and after its last. Each is false where the flash fails. */
bool mpk_update_clear_the_way(const mpk_upload *upload, mpk_slots *slots);
bool mpk_update_write_label(mpk_upload *upload, const mpk_slots *slots, void *scratch);
uint32_t mpk_update_commit(mpk_upload *upload, mpk_slots *slots, void *scratch, uint32_t *detail);

/* lending.c: the host's use of the arena */

typedef struct {
    bool lent;         /* the arena is the host's, so the board's own program gets no model */
    bool has_guest;    /* and the model that is open in it is not the active one */
    mpk_cursor cursor; /* the next step, for a host that runs a few at a time */
} mpk_loan;

void mpk_lend(mpk_loan *loan, mpk_slots *slots);
/* Opens an image in place of the active model, in the first `arena_bytes` of the arena. */
uint32_t mpk_open_guest(mpk_loan *loan, mpk_slots *slots, const uint8_t *image, uint32_t image_bytes,
                        uint32_t arena_bytes);
uint32_t mpk_borrow(mpk_loan *loan, mpk_slots *slots, uint32_t image_checksum);
void mpk_drop_guest(mpk_loan *loan, mpk_slots *slots);
void mpk_end_loan(mpk_loan *loan, mpk_slots *slots);

uint32_t mpk_read_arena(const mcupack_model *model, mpk_payload *payload, uint32_t *reply_bytes);
uint32_t mpk_write_arena(mcupack_model *model, uint32_t offset, const void *data, uint32_t bytes);
uint32_t mpk_run_whole(mpk_loan *loan, mcupack_model *model, mpk_run_reply *reply);
uint32_t mpk_run_steps(mpk_loan *loan, mcupack_model *model, const mpk_step_request *request, mpk_run_reply *reply);
uint32_t mpk_push_readings(mpk_loan *loan, mcupack_model *model, const mpk_payload *payload, uint32_t bytes,
                           mpk_readings_reply *reply);
uint32_t mpk_feed_values(mpk_loan *loan, mcupack_model *model, const mpk_payload *payload, uint32_t bytes,
                         mpk_readings_reply *reply);

/* trial.c */

uint32_t mpk_trial_begin(mpk_upload *upload, mpk_loan *loan, mpk_slots *slots, const mpk_try_request *request,
                         mpk_result *result);
uint32_t mpk_trial_test(mpk_upload *upload, mpk_loan *loan, mpk_slots *slots, uint32_t *detail);

/* queries.c: each replaces the request in `payload` with its reply, and returns the reply's length */

uint32_t mpk_greet(const mpk_slots *slots, mpk_payload *payload);
uint32_t mpk_describe_target(const mpk_slots *slots, mpk_payload *payload);
uint32_t mpk_list_models(const mpk_slots *slots, mpk_payload *payload);
uint32_t mpk_excerpt(const mpk_slots *slots, mpk_payload *payload);
uint32_t mpk_sum_blocks(const mpk_slots *slots, mpk_payload *payload);

#endif
