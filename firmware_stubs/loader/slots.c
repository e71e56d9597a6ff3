/* Which slot holds what. A slot starts with two cells, each of 64 bytes or one program unit, whichever is larger:

       | label | seal | image ...

   The label is an mpk_slot_label. It is *whole* when its magic and its checksum are right. The seal is erased until an
   update commits, which zeroes its first 8 bytes. The image may run on from the first slot into the second, which then
   has no label of its own.

       label       seal            the slot holds
       not whole   any             nothing
       whole       not all zeros   an interrupted update, which never starts
       whole       zeros           a committed model; of two, the higher generation is the active one

   The exception is a model that a programmer put there, which has generation 0 and an erased seal. It counts as
   committed, but must pass its self-test at each start. It outranks whatever an earlier life left in the other slot,
   until the next update zeroes its seal. */
#include "loader.h"

#define SEAL_BYTES 8u

uint32_t mpk_cell_bytes(const mpk_slots *slots) {
    uint32_t unit = slots->config->program_bytes;
    return unit > sizeof(mpk_slot_label) ? unit : sizeof(mpk_slot_label);
}

static const uint8_t *seal_of(const mpk_slots *slots, uint32_t slot) {
    MPK_ASSERT(slot < 2);
    return slots->config->slots[slot].start + mpk_cell_bytes(slots);
}

const uint8_t *mpk_image_of(const mpk_slots *slots, uint32_t slot) {
    return seal_of(slots, slot) + mpk_cell_bytes(slots);
}

bool mpk_slots_adjoin(const mpk_slots *slots) {
    const mcupack_slot *both = slots->config->slots;
    return both[0].start + both[0].bytes == both[1].start;
}

uint32_t mpk_room_alone(const mpk_slots *slots, uint32_t slot) {
    return slots->config->slots[slot].bytes - 2 * mpk_cell_bytes(slots);
}

uint32_t mpk_room_spanning(const mpk_slots *slots, uint32_t slot) {
    uint32_t room = mpk_room_alone(slots, slot);
    if (slot == 0 && mpk_slots_adjoin(slots)) room += slots->config->slots[1].bytes;
    return room;
}

uint32_t mpk_label_checksum(const mpk_slot_label *label) {
    return mpk_crc32(0, label, sizeof *label - sizeof label->checksum);
}

const mpk_slot_label *mpk_label_of(const mpk_slots *slots, uint32_t slot) {
    MPK_ASSERT(slot < 2);
    const mpk_slot_label *label = (const mpk_slot_label *)(const void *)slots->config->slots[slot].start;
    if (label->magic != MPK_LABEL_MAGIC || label->checksum != mpk_label_checksum(label)) return NULL;
    return label->image_bytes <= mpk_room_spanning(slots, slot) ? label : NULL;
}

bool mpk_spans(const mpk_slots *slots, uint32_t slot, const mpk_slot_label *label) {
    return label && label->image_bytes > mpk_room_alone(slots, slot);
}

bool mpk_is_committed(const mpk_slots *slots, uint32_t slot) {
    const mpk_slot_label *label = mpk_label_of(slots, slot);
    if (!label) return false;
    return label->generation == MPK_PROGRAMMED_GENERATION || mpk_is_filled(seal_of(slots, slot), SEAL_BYTES, 0);
}

bool mpk_seal_is_erased(const mpk_slots *slots, uint32_t slot) {
    return mpk_is_filled(seal_of(slots, slot), mpk_cell_bytes(slots), MPK_ERASED);
}

bool mpk_seal(const mpk_slots *slots, uint32_t slot, void *scratch) {
    uint32_t bytes = mpk_whole_units(slots->config, SEAL_BYTES);
    mpk_fill(scratch, bytes, 0);
    return mpk_program(slots->config, seal_of(slots, slot), scratch, bytes);
}

uint32_t mpk_check_image(const uint8_t *image, const mpk_slot_label *label, uint32_t arena_bytes, uint32_t *detail) {
    mcupack_info info;
    mcupack_status status = mcupack_validate(image, label->image_bytes, &info);
    *detail = info.detail;
    if (status != MCUPACK_OK) return status;
    if (info.checksum != label->image_checksum) return MCUPACK_BAD_CHECKSUM;
    if (info.arena_bytes > arena_bytes) return MCUPACK_ARENA_TOO_SMALL;
    return MCUPACK_OK;
}

/* The image has been checked, so this reads only its head. */
static mcupack_status open_slot(mpk_slots *slots, uint32_t slot, const mpk_slot_label *label) {
    const mcupack_loader_config *config = slots->config;
    const bool head_only = true;
    return mpk_open(mpk_image_of(slots, slot), label->image_bytes, head_only, config->arena, config->arena_bytes,
                    &slots->model);
}

uint32_t mpk_test_slot(mpk_slots *slots, uint32_t slot, const mpk_slot_label *label, uint32_t *detail) {
    uint32_t status = mpk_check_image(mpk_image_of(slots, slot), label, slots->config->arena_bytes, detail);
    if (status == MCUPACK_OK) status = open_slot(slots, slot, label);
    if (status == MCUPACK_OK) status = mcupack_self_test(slots->model);
    return status;
}

void mpk_activate(mpk_slots *slots, uint32_t slot) {
    const mpk_slot_label *label = slot == MPK_NO_SLOT ? NULL : mpk_label_of(slots, slot);
    slots->model = NULL;
    if (label) open_slot(slots, slot, label);
    slots->active = slots->model ? slot : MPK_NO_SLOT;
    if (slots->model) mpk_mark_inputs(slots->model); /* what the arena holds is no input of this model's */
}

static bool holds_a_model_that_runs(mpk_slots *slots, uint32_t slot) {
    if (!mpk_is_committed(slots, slot)) return false;
    const mpk_slot_label *label = mpk_label_of(slots, slot);
    uint32_t detail;
    if (label->generation == MPK_PROGRAMMED_GENERATION) return mpk_test_slot(slots, slot, label, &detail) == MCUPACK_OK;
    return mpk_check_image(mpk_image_of(slots, slot), label, slots->config->arena_bytes, &detail) == MCUPACK_OK;
}

/* Of a stored model. Only one that a programmer has just written has an erased seal. */
static uint32_t rank(const mpk_slots *slots, uint32_t slot) {
    return mpk_seal_is_erased(slots, slot) ? UINT32_MAX : mpk_label_of(slots, slot)->generation;
}

static uint32_t newest_slot(const mpk_slots *slots) {
    if (slots->stored[0] && slots->stored[1]) return rank(slots, 1) > rank(slots, 0) ? 1 : 0;
    if (slots->stored[0]) return 0;
    return slots->stored[1] ? 1 : MPK_NO_SLOT;
}

void mpk_scan_slots(mpk_slots *slots) {
    bool first_takes_both = mpk_spans(slots, 0, mpk_label_of(slots, 0));
    slots->stored[0] = holds_a_model_that_runs(slots, 0);
    slots->stored[1] = !first_takes_both && holds_a_model_that_runs(slots, 1);
    mpk_activate(slots, newest_slot(slots));
}

bool mpk_discard(mpk_slots *slots, uint32_t slot) {
    slots->stored[slot] = false;
    if (slots->active == slot) mpk_activate(slots, newest_slot(slots));
    return mpk_erase(slots->config, slots->config->slots[slot].start);
}
