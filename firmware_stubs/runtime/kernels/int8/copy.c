/* A run of bytes, from one tensor to another. */
#include "../../kernel.h"
#include "params.h"

MPK_SMALL bool mpk_check_copy(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(copy))) return false;
    for (uint32_t operand = 0; operand < 2; operand++) {
        uint32_t stored = mpk_stored_bytes(step->operands + operand);
        uint32_t offset = MPK_PARAMS(step, copy)->offsets[operand];
        if (offset > stored || MPK_PARAMS(step, copy)->byte_count > stored - offset) return false;
    }
    return true;
}

void mpk_run_copy(const mpk_step *step) {
    uint8_t *to = (uint8_t *)mpk_row(step, 0, 0) + MPK_PARAMS(step, copy)->offsets[0];
    const uint8_t *from = (const uint8_t *)mpk_row(step, 1, 0) + MPK_PARAMS(step, copy)->offsets[1];
    uint32_t bytes = MPK_PARAMS(step, copy)->byte_count;
    uint32_t done = 0;
    bool both_aligned = ((uintptr_t)to | (uintptr_t)from) % 4 == 0;
    if (both_aligned) {
        MPK_NO_UNROLL
        for (; done + 4 <= bytes; done += 4)
            *(mpk_word *)(void *)(to + done) = *(const mpk_word *)(const void *)(from + done);
    }
    MPK_NO_UNROLL
    for (; done < bytes; done++) to[done] = from[done];
}
