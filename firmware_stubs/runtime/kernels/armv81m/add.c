/* The sum of two int8 tensors, as many rows at once as the rings allow. */
#include "../int8/add.h"
#include "helium.h"

#ifdef MPK_HAS_ARMV81M_LAYOUTS
MPK_SMALL bool mpk_check_helium_add(const mpk_step *step) {
    if (!mpk_is_addition(step, MPK_PARAM_COUNT(helium_add))) return false;
    uint32_t first = MPK_PARAMS(step, helium_add)->first_operand;
    return first == 1 || first == 2;
}

void mpk_run_helium_add(const mpk_step *step) {
    uint32_t first = MPK_PARAMS(step, helium_add)->first_operand;
    for (uint32_t y = step->first_row, rows;; y += rows) {
        rows = step->end_row - y;
        if (rows == 0) return;
        for (uint32_t operand = 0; operand < 3; operand++) rows = mpk_unbroken_rows(step->operands + operand, y, rows);
        mpk_helium_sum job = {
            .first = mpk_row(step, first, y),
            .second = mpk_row(step, 3 - first, y), /* the other input */
            .output = mpk_row(step, 0, y),
            .count = rows * step->operands->width * step->operands->channels,
        };
        mpk_helium_sum_elements(&job, &MPK_PARAMS(step, helium_add)->add);
    }
}
#endif
