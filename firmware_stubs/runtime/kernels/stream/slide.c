/* A window that moves on by some rows at each run. Its rows stay in order, so any kernel can read them. */
#include "../copying.h"
#include "params.h"

enum { WINDOW, NEWEST, OLDEST };

MPK_INLINE uint32_t stored_bytes(const mpk_step *step, uint32_t operand) {
    return mpk_stored_bytes(step->operands + operand);
}

MPK_INLINE uint32_t oldest_bytes(const mpk_step *step) {
    return step->layer->input_count == 2 ? stored_bytes(step, OLDEST) : 0;
}

MPK_SMALL bool mpk_check_slide(const mpk_step *step) {
    const mpk_slide_params *params = MPK_PARAMS(step, slide);
    uint32_t param_count = MPK_PARAM_COUNT(slide);
    if (!mpk_has_counts(step, 1, 1, param_count) && !mpk_has_counts(step, 1, 2, param_count)) return false;
    uint32_t newest_bytes = stored_bytes(step, NEWEST);
    return params->shift_bytes <= newest_bytes && newest_bytes + oldest_bytes(step) <= stored_bytes(step, WINDOW);
}

void mpk_run_slide(const mpk_step *step) {
    const mpk_slide_params *params = MPK_PARAMS(step, slide);
    uint8_t *window = mpk_row(step, WINDOW, 0);
    uint32_t kept_start = oldest_bytes(step);
    uint32_t newest_bytes = stored_bytes(step, NEWEST);
    uint32_t kept_end = stored_bytes(step, WINDOW) - newest_bytes;
    mpk_move_down(window + kept_start, window + kept_start + params->shift_bytes, kept_end - kept_start);
    mpk_move_down(window + kept_end, mpk_row(step, NEWEST, 0), newest_bytes);
    if (kept_start) mpk_move_down(window, mpk_row(step, OLDEST, 0), kept_start);
}
