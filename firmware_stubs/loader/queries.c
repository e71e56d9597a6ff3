/* What the loader tells the host of itself and its models. Nothing here changes anything. */
#include "loader.h"

/* Sets one bit for each layout that this build has a kernel for, from `first_layout` on. */
static void list_layouts(uint8_t *mask, uint32_t mask_bytes, uint32_t first_layout) {
    for (uint32_t bit = 0; bit < 8 * mask_bytes; bit++)
        if (mpk_has_layout(first_layout + bit)) mask[bit / 8] |= (uint8_t)(1u << (bit % 8));
}

uint32_t mpk_greet(const mpk_slots *slots, mpk_payload *payload) {
    const mcupack_loader_config *config = slots->config;
    mpk_greeting *greeting = &payload->greeting;
    mpk_fill(greeting, sizeof *greeting, 0);
    greeting->protocol_version = MPK_PROTOCOL_VERSION;
    greeting->image_version = MPK_VERSION;
#ifdef MPK_CORE
    greeting->core = MPK_CORE;
#else
    greeting->core = MPK_ANY_CORE;
#endif
    greeting->arena_bytes = config->arena_bytes;
    greeting->first_slot_room = mpk_room_alone(slots, 0);
    greeting->second_slot_room = mpk_room_alone(slots, 1);
    greeting->both_slots_room = mpk_room_spanning(slots, 0);
    greeting->timer_hz = config->timer_hz;
    greeting->program_bytes = config->program_bytes;
    greeting->abilities = MPK_ABILITY_TRIALS | MPK_ABILITY_PUSH | MPK_ABILITY_EXCERPTS;
    greeting->features = (1u << MPK_FEATURE_COUNT) - 1; /* every one that this runtime knows */
    list_layouts(greeting->layouts, sizeof greeting->layouts, 0);
    list_layouts(greeting->more_layouts, sizeof greeting->more_layouts, 8 * sizeof greeting->layouts);
    return sizeof *greeting;
}

uint32_t mpk_describe_target(const mpk_slots *slots, mpk_payload *payload) {
    const char *text = slots->config->description;
    for (uint32_t skipped = 0; skipped < payload->at_offset.offset && *text; skipped++) text++;
    uint32_t bytes = 0;
    while (bytes < MPK_BLOCK_BYTES && text[bytes]) bytes++;
    mpk_copy(payload->bytes, text, bytes);
    return bytes;
}

uint32_t mpk_list_models(const mpk_slots *slots, mpk_payload *payload) {
    mpk_slot_list *list = &payload->slot_list;
    mpk_fill(list, sizeof *list, 0);
    list->active_slot = slots->active;
    for (uint32_t slot = 0; slot < 2; slot++)
        if (slots->stored[slot]) mpk_copy(&list->labels[slot], slots->config->slots[slot].start, sizeof *list->labels);
    return sizeof *list;
}

/* Where the texts of an image start, if it has this list of them and that comes before `start`. */
static uint32_t earlier_texts(const mcupack_model *model, uint32_t field, uint32_t start) {
    const mpk_text_list *list = mpk_optional(model, field);
    uint32_t offset = list ? mpk_header_of(model)->head_bytes + list->offset : start;
    return mpk_min(offset, start);
}

/* The texts end an image. Between the head and them lie the weights, which stay on the board. */
uint32_t mpk_excerpt(const mpk_slots *slots, mpk_payload *payload) {
    uint32_t slot = payload->excerpt_request.slot;
    uint32_t offset = payload->excerpt_request.offset;
    mcupack_model model;
    mcupack_info info;
    if (slot >= 2 || !slots->stored[slot]) return 0;
    if (mpk_parse(mpk_image_of(slots, slot), mpk_room_spanning(slots, slot), true, &model, &info)) return 0;
    uint32_t texts = earlier_texts(&model, MPK_FIELD_LABELS, info.image_bytes);
    texts = earlier_texts(&model, MPK_FIELD_FEATURE_NAMES, texts);
    uint32_t end = offset < texts ? mpk_header_of(&model)->head_bytes : info.image_bytes;
    if (offset >= end) return 0;
    uint32_t bytes = mpk_min(end - offset, MPK_BLOCK_BYTES);
    mpk_copy(payload->bytes, model.image + offset, bytes);
    return bytes;
}

/* A multiplicative hash, which shares no structure with a CRC. The host's delta.py has the same. */
static uint32_t hash_block(const uint8_t *block) {
    const mpk_word *words = (const mpk_word *)(const void *)block;
    uint32_t mixed = 0;
    for (uint32_t index = 0; index < MPK_SUMMED_BYTES / sizeof *words; index++) {
        mixed = (mixed ^ words[index]) * MPK_SUM_MULTIPLIER;
        mixed ^= mixed >> 15;
    }
    return mixed;
}

/* As many whole blocks of the active image as fit in one reply. */
uint32_t mpk_sum_blocks(const mpk_slots *slots, mpk_payload *payload) {
    const mcupack_model *model = slots->model;
    uint32_t block_count = model ? mpk_header_of(model)->image_bytes / MPK_SUMMED_BYTES : 0;
    uint32_t bytes = 0;
    for (uint32_t block = payload->sums_request.first_block; block < block_count && bytes < MPK_BLOCK_BYTES; block++) {
        const uint8_t *data = model->image + block * MPK_SUMMED_BYTES;
        mpk_block_sums sums;
        sums.crc = mpk_crc32(0, data, MPK_SUMMED_BYTES);
        sums.hash = hash_block(data);
        mpk_copy(payload->bytes + bytes, &sums, sizeof sums);
        bytes += sizeof sums;
    }
    return bytes;
}
