/* Runs a list of inner layers once for each time step. params.h gives the format of the list. */
#include "../../kernel.h"
#include "params.h"

enum {
    LAYER_WORDS = sizeof(mpk_layer) / 4,
    OPERAND_WORDS = sizeof(mpk_operand) / 4,
};

/* The inner layers' arena. As in a model's, their offsets start after the context, so this lies within the real one. */
MPK_INLINE uint8_t *inner_arena(const mpk_step *step) {
    return (uint8_t *)mpk_scratch(step) - MPK_CONTEXT_BYTES;
}

MPK_INLINE uint32_t operand_count(const mpk_layer *layer) {
    return layer->output_count + layer->input_count;
}

MPK_INLINE uint32_t state_count(const mpk_step *step) {
    return step->layer->input_count - MPK_PARAMS(step, scan)->sequence_count;
}

MPK_INLINE const uint32_t *first_inner_layer(const mpk_step *step) {
    return MPK_PARAMS(step, scan)->program + operand_count(step->layer) + state_count(step);
}

MPK_INLINE const uint32_t *end_of_program(const mpk_step *step) {
    return (const uint32_t *)step->params + step->layer->param_count;
}

/* Describes the one step of the inner layer whose record starts here. Returns where the next record starts. */
static const uint32_t *describe(const mpk_step *step, const uint32_t *record, mpk_step *inner) {
    const mpk_layer *layer = (const void *)record;
    const uint32_t *params = record + LAYER_WORDS + OPERAND_WORDS * operand_count(layer);
    inner->arena = inner_arena(step);
    inner->layer = layer;
    inner->operands = (const void *)(record + LAYER_WORDS);
    inner->params = params;
    inner->blocks = (const uint8_t *)((uintptr_t)step->blocks + layer->constants); /* which may not be in memory yet */
    inner->first_block = 0;
    inner->end_block = layer->block_count;
    inner->first_row = 0;
    inner->end_row = layer->rows;
    return params + layer->param_count;
}

static MPK_SMALL bool inner_layers_are_sound(const mpk_step *step, uint32_t arena_bytes) {
    const uint32_t *end = end_of_program(step);
    for (const uint32_t *record = first_inner_layer(step); record != end;) {
        const mpk_layer *layer = (const void *)record;
        uint32_t words_left = (uint32_t)(end - record);
        if (words_left < LAYER_WORDS) return false;
        if (words_left < LAYER_WORDS + OPERAND_WORDS * operand_count(layer) + layer->param_count) return false;
        mpk_step inner;
        record = describe(step, record, &inner);
        if (!mpk_inner_layer_is_sound(&inner, arena_bytes, step->layer->block_bytes)) return false;
        if (!mpk_check_inner_layout(&inner)) return false;
    }
    return true;
}

MPK_SMALL bool mpk_check_scan(const mpk_step *step) {
    const mpk_layer *layer = step->layer;
    if (layer->param_count < MPK_PARAM_COUNT(scan) || layer->block_count > 1) return false;
    const mpk_scan_params *params = MPK_PARAMS(step, scan);
    if (params->sequence_count > layer->input_count || params->steps > UINT16_MAX) return false;
    uint32_t operands = operand_count(layer);
    uint32_t places = operands + state_count(step);
    if (layer->param_count < MPK_PARAM_COUNT(scan) + places) return false;

    /* A row of each operand must fit at its place in the inner arena. */
    uint32_t arena_bytes = MPK_CONTEXT_BYTES + layer->scratch_bytes;
    for (uint32_t place = 0; place < places; place++) {
        /* A state's next value has the size of its first, and those are the last operands. */
        uint32_t operand = place < operands ? place : place - state_count(step);
        uint32_t offset = params->program[place];
        if (offset < MPK_CONTEXT_BYTES || offset > arena_bytes) return false;
        if (mpk_row_bytes(step->operands + operand) > arena_bytes - offset) return false;
    }
    return inner_layers_are_sound(step, arena_bytes);
}

static MPK_NOINLINE void copy_row(uint8_t *to, const uint8_t *from, const mpk_operand *operand) {
    const uint8_t *end = from + mpk_row_bytes(operand);
    if (((uintptr_t)to | (uintptr_t)from | (uintptr_t)end) % 4 == 0) {
        MPK_NO_UNROLL
        for (; from != end; from += 4, to += 4) *(mpk_word *)(void *)to = *(const mpk_word *)(const void *)from;
    }
    MPK_NO_UNROLL
    while (from != end) *to++ = *from++;
}

/* Gives the inner layers their rows, and their states: the first ones, or those that the step before computed. */
static MPK_NOINLINE MPK_SMALL void bring_in(const mpk_step *step, uint32_t time) {
    const mpk_scan_params *params = MPK_PARAMS(step, scan);
    uint8_t *arena = inner_arena(step);
    uint32_t first_state = step->layer->output_count + params->sequence_count;
    uint32_t row = params->backwards ? params->steps - 1 - time : time;
    for (uint32_t operand = step->layer->output_count; operand < operand_count(step->layer); operand++) {
        const uint8_t *from;
        if (operand < first_state)
            from = mpk_row(step, operand, row);
        else if (time == 0)
            from = mpk_row(step, operand, 0);
        else
            from = arena + params->program[operand + state_count(step)];
        copy_row(arena + params->program[operand], from, step->operands + operand);
    }
}

static MPK_NOINLINE MPK_SMALL void put_out(const mpk_step *step, uint32_t time) {
    const mpk_scan_params *params = MPK_PARAMS(step, scan);
    for (uint32_t operand = 0; operand < step->layer->output_count; operand++) {
        const mpk_operand *output = step->operands + operand;
        if (output->height > 1 || time + 1 == params->steps)
            copy_row(mpk_row(step, operand, time), inner_arena(step) + params->program[operand], output);
    }
}

void mpk_run_scan(const mpk_step *step) {
    /* A layer without a window has one row, which stands for all the time steps. */
    uint32_t end_time = step->end_row < step->layer->rows ? step->end_row : MPK_PARAMS(step, scan)->steps;
    const uint32_t *end = end_of_program(step);
    for (uint32_t time = step->first_row; time < end_time; time++) {
        bring_in(step, time);
        for (const uint32_t *record = first_inner_layer(step); record != end;) {
            mpk_step inner;
            record = describe(step, record, &inner);
            mpk_call_inner_layout(&inner);
        }
        put_out(step, time);
    }
}
