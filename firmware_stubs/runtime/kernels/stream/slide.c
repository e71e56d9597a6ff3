/* A window that moves on by some rows at each run. Its rows stay in order, so any kernel can read them. */
#include "stream.h"

enum { WINDOW, NEWEST, OLDEST };

MPK_INLINE uint32_t stored_bytes(const mpk_step *step, uint32_t operand) {
    return step->operands[operand].ring_rows * mpk_row_bytes(step->operands + operand);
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

MPK_NOINLINE void mpk_move_down(uint8_t *to, const uint8_t *from, uint32_t bytes) {
    enum { WORDS_AT_ONCE = 4 };
    const uint8_t *end = from + bytes;
    MPK_NO_UNROLL
    while ((uintptr_t)to % 4 && from < end) *to++ = *from++;
    if ((uintptr_t)from % 4 == 0) {
        MPK_NO_UNROLL
        for (uint32_t groups = (uint32_t)(end - from) / (4 * WORDS_AT_ONCE); groups; groups--) {
            for (uint32_t word = 0; word < WORDS_AT_ONCE; word++)
                ((mpk_word *)(void *)to)[word] = ((const mpk_word *)(const void *)from)[word];
            to += 4 * WORDS_AT_ONCE;
            from += 4 * WORDS_AT_ONCE;
        }
    }
    MPK_NO_UNROLL
    for (uint32_t words = (uint32_t)(end - from) / 4; words; words--) {
        *(mpk_word *)(void *)to = mpk_load_loose(from);
        to += 4;
        from += 4;
    }
    MPK_NO_UNROLL
    while (from < end) *to++ = *from++;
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
