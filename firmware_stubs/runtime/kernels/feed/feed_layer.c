/* The layer whose output is an input that is fed by rows. A program's rows go straight to that, so the kernel runs only
   where no program feeds: it makes the rows of the self-test's input. */
#include "feed_layer.h"

#include "../../runtime.h"
#include "../../test_words.h"

MPK_SMALL bool mpk_check_feed(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, 0)) return false;
    const mpk_operand *state = step->operands + MPK_FEED_STATE;
    if (state->constant || state->type != MPK_TYPE_INT32) return false;
    if (mpk_stored(state) != sizeof(mpk_feed_state) / 4) return false;
    return step->layer->rows == step->operands[MPK_FED_ROWS].height;
}

MPK_SMALL void mpk_run_feed(const mpk_step *step) {
    const mpk_operand *rows = step->operands + MPK_FED_ROWS;
    uint32_t row_bytes = mpk_row_bytes(rows);
    uint32_t seed = mpk_header_of((const mcupack_model *)(const void *)step->arena)->self_test_seed;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        uint8_t *to = mpk_row(step, MPK_FED_ROWS, y);
        MPK_NO_UNROLL
        for (uint32_t byte = y * row_bytes; byte < (y + 1) * row_bytes; byte++)
            *to++ = (uint8_t)(mpk_test_word(seed + byte / 4, rows->type) >> 8 * (byte % 4));
    }
}
