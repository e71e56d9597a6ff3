/* The layers that count for push.c. */
#include "stream.h"

/* Whether the layer's one operand is this many int32. */
static MPK_SMALL bool keeps_words(const mpk_step *step, uint32_t words, uint32_t param_count) {
    if (!mpk_has_counts(step, 1, 0, param_count)) return false;
    return step->operands->type == MPK_TYPE_INT32 && mpk_stored(step->operands) == words;
}

MPK_SMALL bool mpk_check_intake(const mpk_step *step) {
    if (!keeps_words(step, sizeof(mpk_intake_state) / 4, MPK_PARAM_COUNT(intake))) return false;
    const mpk_intake_params *params = MPK_PARAMS(step, intake);
    return params->head_start < params->run_values && params->is_audio <= 1;
}

void mpk_run_intake(const mpk_step *step) {
    mpk_intake_state *state = mpk_row(step, 0, 0);
    state->values = 0;
    state->has_started = true;
}

MPK_SMALL bool mpk_check_gate(const mpk_step *step) {
    return keeps_words(step, 1, MPK_PARAM_COUNT(gate));
}

void mpk_run_gate(const mpk_step *step) {
    const mpk_gate_params *params = MPK_PARAMS(step, gate);
    mpk_word *countdown = mpk_row(step, 0, 0);
    *countdown = mpk_gate_is_open(*countdown) ? params->period : *countdown - 1;
}
