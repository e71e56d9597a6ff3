/* Makes a new image the active model. slots.c has the format. An update takes the slot that is not active, and goes:

       1. erase   from the front, so the slot's old label goes first
       2. label   with a generation above the other slot's
       3. image   from front to back
       4. test    validate the image, and run its self-test
       5. seal    the one write that changes which model starts

   Why a power cut leaves the old model or the new one, whole:

   - No step touches the active model's image or label.
   - Until step 5 has finished, the slot has no whole label or its seal is not all zeros, so it never starts. A torn
     write cannot forge either: the label has a CRC-32, and the seal is complete only when every one of its bits is.
   - A cut during step 1 may leave the previous model's label. It loses to the active model by its generation, and its
     image is validated before it counts as a model to go back to.
   - Once the seal is complete, the image has passed its test, and has the highest generation.

   The order also lets an update resume: a whole label with an erased seal means that step 1 finished, so all is erased
   beyond the last unit that step 3 wrote.

   An image that does not fit the free slot gives up the first point, and so needs the host's leave. A cut then leaves
   the old model, the new one, or none. */
#include "loader.h"

/* The slot that is not active, or the first for an image that does not fit there. */
static uint32_t choose_slot(mpk_upload *upload, const mpk_slots *slots, bool may_take_both) {
    bool active_takes_both = slots->active == 0 && mpk_spans(slots, 0, mpk_label_of(slots, 0));
    uint32_t slot = slots->active == 0 && !active_takes_both ? 1 : 0;
    bool needs_both = mpk_spans(slots, slot, &upload->label);
    if (needs_both) slot = 0;
    uint32_t image_bytes = upload->label.image_bytes;
    if (image_bytes == 0 || image_bytes > mpk_room_spanning(slots, slot)) return MPK_NO_ROOM;
    if ((needs_both || active_takes_both) && !may_take_both) return MPK_NO_FALLBACK;
    MPK_ASSERT(slot != slots->active || may_take_both);
    upload->slot = (uint8_t)slot;
    return MCUPACK_OK;
}

static uint32_t next_generation(const mpk_upload *upload, const mpk_slots *slots) {
    const mpk_slot_label *other = mpk_label_of(slots, mpk_other_slot(upload->slot));
    bool other_survives = other && !mpk_spans(slots, upload->slot, &upload->label);
    return other_survives ? other->generation + 1 : 1;
}

/* Picks up an interrupted update. To keep less than it wrote, it goes back to the start of a sector. */
static void resume(mpk_upload *upload, const mcupack_loader_config *config, uint32_t most_kept_bytes) {
    /* Find the end of the last unit that was written. */
    uint32_t written = mpk_whole_units(config, upload->label.image_bytes);
    while (written && upload->image[written - 1] == MPK_ERASED) written--;
    written = mpk_whole_units(config, written);

    uint32_t erased = upload->to_erase.bytes;
    if (most_kept_bytes < written) {
        const uint8_t *sector = mpk_sector_of(config, upload->image + most_kept_bytes).start;
        if (sector < upload->image) return; /* it holds the label too, so the update starts afresh */
        written = (uint32_t)(sector - upload->image);
        erased = (uint32_t)(sector - upload->to_erase.start);
    }
    upload->erased = erased;
    upload->written = written;
    upload->needs_label = false;
}

/* Touches no flash. */
uint32_t mpk_update_begin(mpk_upload *upload, const mpk_slots *slots, const mpk_begin_request *request,
                          mpk_begin_reply *reply) {
    mpk_fill(upload, sizeof *upload, 0);
    mpk_slot_label *label = &upload->label;
    label->image_bytes = request->image_bytes;
    uint32_t status = choose_slot(upload, slots, request->may_take_both_slots != 0);
    if (status != MCUPACK_OK) return status;

    label->magic = MPK_LABEL_MAGIC;
    label->generation = next_generation(upload, slots);
    label->image_checksum = request->image_checksum;
    mpk_copy(label->name, request->name, sizeof label->name);
    label->checksum = mpk_label_checksum(label);

    upload->purpose = MPK_UPDATE;
    upload->needs_label = true;
    upload->image = mpk_image_of(slots, upload->slot);
    upload->to_erase.start = slots->config->slots[upload->slot].start;
    upload->to_erase.bytes = 2 * mpk_cell_bytes(slots) + mpk_whole_units(slots->config, label->image_bytes);

    /* The very same label with no seal is this update, interrupted. The host checks the CRC-32 of what is kept. */
    bool has_this_label = mpk_are_equal(upload->to_erase.start, label, sizeof *label);
    if (has_this_label && mpk_seal_is_erased(slots, upload->slot))
        resume(upload, slots->config, request->most_kept_bytes);
    reply->kept_bytes = upload->written;
    reply->kept_crc = mpk_crc32(0, upload->image, upload->written);
    return MCUPACK_OK;
}

bool mpk_update_clear_the_way(const mpk_upload *upload, mpk_slots *slots) {
    bool takes_both = mpk_spans(slots, upload->slot, &upload->label);
    bool overwrites_active = slots->active == upload->slot; /* then that is the first */
    /* The previous model goes before the active one, so that no power cut can bring it back. */
    if (overwrites_active && slots->stored[1] && !mpk_discard(slots, 1)) return false;
    slots->stored[upload->slot] = false;
    if (takes_both) slots->stored[1] = false;
    if (takes_both || overwrites_active) mpk_activate(slots, MPK_NO_SLOT);
    return true;
}

bool mpk_update_write_label(mpk_upload *upload, const mpk_slots *slots, void *scratch) {
    MPK_ASSERT(upload->purpose == MPK_UPDATE && mpk_seal_is_erased(slots, upload->slot));
    upload->needs_label = false;
    mpk_fill(scratch, mpk_cell_bytes(slots), MPK_ERASED);
    mpk_copy(scratch, &upload->label, sizeof upload->label);
    return mpk_program(slots->config, upload->to_erase.start, scratch, mpk_cell_bytes(slots));
}

/* A model that a programmer wrote would outrank the new one, so it is sealed first. Its generation is 0. */
static bool seal_last(const mpk_slots *slots, uint32_t slot, void *scratch) {
    uint32_t other = mpk_other_slot(slot);
    bool other_was_just_programmed = slots->stored[other] && mpk_seal_is_erased(slots, other);
    if (other_was_just_programmed && !mpk_seal(slots, other, scratch)) return false;
    return mpk_seal(slots, slot, scratch);
}

uint32_t mpk_update_commit(mpk_upload *upload, mpk_slots *slots, void *scratch, uint32_t *detail) {
    if (upload->purpose != MPK_UPDATE || !mpk_upload_is_complete(upload)) return MPK_BAD_REQUEST;
    upload->purpose = MPK_NO_UPLOAD;
    uint32_t slot = upload->slot;
    MPK_ASSERT(slot != slots->active);
    uint32_t status = mpk_test_slot(slots, slot, &upload->label, detail);
    if (status == MCUPACK_OK && !seal_last(slots, slot, scratch)) status = MPK_FLASH_FAILED;
    slots->stored[slot] = status == MCUPACK_OK;
    mpk_activate(slots, slots->stored[slot] ? slot : slots->active);
    return status;
}
