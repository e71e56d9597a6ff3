/* Runs an image beside the stored models, for a host that must leave the board as it found it.

   The image goes into the arena where it fits behind the RAM that it runs in, which wears no flash:

       | the trial's own arena | image | spare |

   Otherwise it goes to whole sectors that no committed model reaches: a slot that holds none, or the rest of one that
   does.

       | label seal model .. | free sectors | label seal model .. | free sectors |

   Why no interruption can harm the board: a trial erases and programs only those sectors, and writes no label and no
   seal. So at the next start the slots say what they said before. Where a trial takes a slot that holds an interrupted
   update, its first erase removes that label, and no later update tries to resume from the trial's bytes. */
#include "loader.h"

/* The end of the last sector that the slot's committed model reaches, or the slot's start where it holds none.
   A model that this firmware cannot run is protected too. */
static const uint8_t *end_of_model(const mpk_slots *slots, uint32_t slot) {
    if (!mpk_is_committed(slots, slot)) return slots->config->slots[slot].start;
    const uint8_t *last_byte = mpk_image_of(slots, slot) + mpk_label_of(slots, slot)->image_bytes - 1;
    mpk_extent sector = mpk_sector_of(slots->config, last_byte);
    return sector.start + sector.bytes;
}

/* The free sectors that follow the slot's model. Those of the first slot run on into an empty second one. */
static mpk_extent free_sectors(const mpk_slots *slots, uint32_t slot) {
    const mcupack_slot *both = slots->config->slots;
    bool first_takes_both = mpk_is_committed(slots, 0) && mpk_spans(slots, 0, mpk_label_of(slots, 0));
    bool are_joined = first_takes_both || (mpk_slots_adjoin(slots) && !mpk_is_committed(slots, 1));
    const uint8_t *start = end_of_model(slots, are_joined ? 0 : slot);
    const mcupack_slot *last = are_joined ? &both[1] : &both[slot];
    mpk_extent sectors = {start, (uint32_t)(last->start + last->bytes - start)};
    return sectors;
}

static mpk_extent largest_free_flash(const mpk_slots *slots) {
    mpk_extent first = free_sectors(slots, 0);
    mpk_extent second = free_sectors(slots, 1);
    return first.bytes >= second.bytes ? first : second;
}

/* The arena beyond what the trial runs in, in whole program units, from an aligned address. */
static mpk_extent spare_ram(const mcupack_loader_config *config, uint32_t needed_arena_bytes) {
    mpk_extent spare = {config->arena, 0};
    if (needed_arena_bytes < MPK_CONTEXT_BYTES || needed_arena_bytes > config->arena_bytes) return spare;
    uint32_t start = (needed_arena_bytes + MCUPACK_ALIGNMENT - 1) / MCUPACK_ALIGNMENT * MCUPACK_ALIGNMENT;
    if (start > config->arena_bytes) return spare;
    spare.start += start;
    spare.bytes = (config->arena_bytes - start) & ~(config->program_bytes - 1);
    return spare;
}

/* Touches no flash. */
uint32_t mpk_trial_begin(mpk_upload *upload, mpk_loan *loan, mpk_slots *slots, const mpk_try_request *request,
                         mpk_result *result) {
    mpk_fill(upload, sizeof *upload, 0);
    if (request->image_bytes == 0) return MPK_BAD_REQUEST;
    upload->label.image_bytes = request->image_bytes;
    upload->label.image_checksum = request->image_checksum;

    mpk_extent ram = spare_ram(slots->config, request->arena_bytes);
    if (request->image_bytes <= ram.bytes) {
        mpk_lend(loan, slots); /* the active model may need that part of the arena */
        upload->purpose = MPK_TRIAL_IN_RAM;
        upload->image = ram.start;
        result->try_reply.in_ram = true;
        return MCUPACK_OK;
    }
    mpk_extent flash = largest_free_flash(slots);
    if (request->image_bytes <= flash.bytes) {
        upload->purpose = MPK_TRIAL_IN_FLASH;
        upload->image = flash.start;
        upload->to_erase.start = flash.start;
        upload->to_erase.bytes = mpk_whole_units(slots->config, request->image_bytes);
        return MCUPACK_OK;
    }
    result->failure_reply.detail = ram.bytes > flash.bytes ? ram.bytes : flash.bytes;
    return MPK_NO_ROOM;
}

/* An image that fails its self-test stays open, so that the host can look for the wrong layer. */
uint32_t mpk_trial_test(mpk_upload *upload, mpk_loan *loan, mpk_slots *slots, uint32_t *detail) {
    if (upload->purpose == MPK_UPDATE || !mpk_upload_is_complete(upload)) return MPK_BAD_REQUEST;
    uint32_t arena_bytes = slots->config->arena_bytes;
    if (upload->purpose == MPK_TRIAL_IN_RAM) {
        MPK_ASSERT(loan->lent);
        arena_bytes = (uint32_t)(upload->image - (const uint8_t *)slots->config->arena);
    }
    upload->purpose = MPK_NO_UPLOAD;
    uint32_t status = mpk_check_image(upload->image, &upload->label, arena_bytes, detail);
    if (status != MCUPACK_OK) return status;
    status = mpk_open_guest(loan, slots, upload->image, upload->label.image_bytes, arena_bytes);
    if (status != MCUPACK_OK) return status;
    return mcupack_self_test(slots->model);
}
