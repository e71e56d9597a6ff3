/* Decides from a model's last scores whether its word was said. */
#include "../../kernel.h"
#include "params.h"

enum { OUTPUT, STATE, INPUT }; /* the operands */

typedef struct __attribute__((may_alias)) {
    uint32_t detections; /* where mcupack_heard finds them */
    uint32_t since_detection;
    uint32_t scores[];
} detector;

#define COUNTERS (sizeof(detector) / 4)

MPK_SMALL bool mpk_check_wake_word(const mpk_step *step) {
    if (!mpk_has_counts(step, 2, 1, MPK_PARAM_COUNT(wake_word))) return false;
    const mpk_operand *state = step->operands + STATE;
    return state->type == MPK_TYPE_INT32 && state->channels > COUNTERS;
}

MPK_SMALL void mpk_run_wake_word(const mpk_step *step) {
    const mpk_wake_word_params *params = step->params;
    detector *state = mpk_row(step, STATE, 0);
    uint32_t length = step->operands[STATE].channels - COUNTERS;
    uint8_t score = *(const uint8_t *)mpk_row(step, INPUT, 0);
    *(uint8_t *)mpk_row(step, OUTPUT, 0) = score;

    /* Move the last scores along by one, and add them up. */
    uint32_t sum = 0;
    for (uint32_t at = 0; at < length; at++) {
        state->scores[at] = at + 1 < length ? state->scores[at + 1] : score;
        sum += state->scores[at];
    }

    /* A sum above the threshold is a detection, once the pause after the last is over. It uses its scores up. */
    state->since_detection = mpk_min(state->since_detection + 1, params->pause);
    if (state->since_detection < params->pause || sum <= params->threshold) return;
    state->detections++;
    state->since_detection = 0;
    for (uint32_t at = 0; at < length; at++) state->scores[at] = 0;
}
