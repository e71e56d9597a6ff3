/* Opening a model, and reaching its inputs, outputs and state. */
#include "runtime.h"

MPK_STATIC_ASSERT(context_fits_its_place_in_the_arena, sizeof(mcupack_model) <= MPK_CONTEXT_BYTES);

mcupack_status mpk_open(const void *image, uint32_t available, bool head_only, void *arena, uint32_t arena_bytes,
                        mcupack_model **model) {
    *model = NULL;
    if ((uintptr_t)arena % MCUPACK_ALIGNMENT) return MCUPACK_MISALIGNED;
    if (arena_bytes < MPK_CONTEXT_BYTES) return MCUPACK_ARENA_TOO_SMALL;
    mcupack_info info;
    mcupack_status status = mpk_parse(image, available, head_only, arena, &info);
    if (status != MCUPACK_OK) return status;
    if (arena_bytes < info.arena_bytes) return MCUPACK_ARENA_TOO_SMALL;
    *model = arena;
    mpk_choose_marks(*model);
    mcupack_reset(*model);
    return MCUPACK_OK;
}

mcupack_status mcupack_open(const void *image, uint32_t available, void *arena, uint32_t arena_bytes,
                            mcupack_model **model) {
    return mpk_open(image, available, false, arena, arena_bytes, model);
}

/* `field` is the inputs or the outputs. */
static void *find_tensor(const mcupack_model *model, int field, uint32_t index, uint32_t *bytes) {
    if (index >= mpk_length(model, field)) return NULL;
    const mpk_interface_tensor *tensor = MPK_FIELD(model, field, mpk_interface_tensor) + index;
    if (bytes) *bytes = tensor->bytes;
    return tensor->bytes ? mpk_values_of(model, tensor) : NULL;
}

void *mcupack_input(mcupack_model *model, uint32_t index, uint32_t *bytes) {
    return find_tensor(model, MPK_FIELD_INPUTS, index, bytes);
}

const void *mcupack_output(const mcupack_model *model, uint32_t index, uint32_t *bytes) {
    return find_tensor(model, MPK_FIELD_OUTPUTS, index, bytes);
}

/* Fills each state tensor by repeating its pattern. */
void mcupack_reset(mcupack_model *model) {
    const mpk_state *state = MPK_FIELD(model, MPK_FIELD_STATES, mpk_state);
    for (uint32_t count = mpk_length(model, MPK_FIELD_STATES); count--; state++) {
        const uint32_t *pattern = MPK_FIELD(model, MPK_FIELD_PARAMS, uint32_t) + state->first_param;
        mpk_word *words = (mpk_word *)(void *)model + state->offset / 4;
        uint32_t in_pattern = 0;
        for (uint32_t word = 0; word < state->words; word++) {
            MPK_ASSERT(in_pattern < state->param_count);
            words[word] = pattern[in_pattern];
            if (++in_pattern == state->param_count) in_pattern = 0;
        }
    }
}
