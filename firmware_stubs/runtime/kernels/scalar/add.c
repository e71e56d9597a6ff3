/* The sum of two int8 tensors, from a linear estimate that the writer has tried on every pair of inputs. */
#include "../int8/add.h"

#include "walk.h"

#ifdef MPK_HAS_SCALAR_LAYOUTS

enum { FRACTION_BITS = 16 };

MPK_SMALL bool mpk_check_scalar_add(const mpk_step *step) {
    return mpk_is_addition(step, MPK_PARAM_COUNT(scalar_add));
}

typedef struct {
    int8_t *output;
    const int8_t *first, *second;
} row_ends;

/* `index` is negative, and counts up to the rows' ends. Returns 0 there, or the index of an element in doubt. */
static MPK_NOINLINE ptrdiff_t estimate(const row_ends *ends, ptrdiff_t index, const mpk_scalar_add_params *params) {
    /* Copies, which the stores below cannot be suspected of changing. */
    const row_ends rows = *ends;
    const uint32_t first_weight = params->first_weight;
    const uint32_t second_weight = params->second_weight;
    const uint32_t offset = params->offset;
    const uint32_t doubt = params->doubt;
    const int32_t low = params->add.low;
    const int32_t high = params->add.high;
    MPK_NO_UNROLL
    for (; index; index++) {
        uint32_t value = offset + (uint32_t)rows.first[index] * first_weight;
        value += (uint32_t)rows.second[index] * second_weight;
        if (value % (1u << FRACTION_BITS) < doubt) break;
        rows.output[index] = (int8_t)mpk_clamp((int32_t)value >> FRACTION_BITS, low, high);
    }
    return index;
}

void mpk_run_scalar_add(const mpk_step *step) {
    ptrdiff_t count = (ptrdiff_t)(step->operands->width * step->operands->channels);
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        row_ends ends = {
            .output = (int8_t *)mpk_row(step, 0, y) + count,
            .first = (const int8_t *)mpk_row(step, 1, y) + count,
            .second = (const int8_t *)mpk_row(step, 2, y) + count,
        };
        for (ptrdiff_t index = -count;; index++) {
            index = estimate(&ends, index, step->params);
            if (index == 0) break;
            ends.output[index] = mpk_add_element(MPK_PARAMS(step, addition), ends.first[index], ends.second[index]);
        }
    }
}

#endif
