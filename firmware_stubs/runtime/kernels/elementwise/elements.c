#include "elements.h"

MPK_SMALL bool mpk_can_walk(const mpk_step *step, uint32_t inputs, uint32_t param_count) {
    const mpk_operand *output = step->operands;
    /* The other extent that an input may have: 1 where there are two inputs, and else 0, which none has. */
    uint32_t repeats = inputs - 1;
    if (!mpk_has_counts(step, 1, inputs, param_count)) return false;
    for (const mpk_operand *input = output + inputs; input > output; input--)
        if ((input->height != output->height && input->height != repeats) ||
            (input->width != output->width && input->width != repeats) ||
            (input->channels != output->channels && input->channels != repeats))
            return false;
    return step->layer->rows == output->height;
}

MPK_SMALL bool mpk_can_walk_as(const mpk_step *step, uint32_t inputs, uint32_t param_count, uint32_t type,
                               uint32_t block_bytes) {
    const mpk_operand *operands = step->operands;
    return mpk_can_walk(step, inputs, param_count) && operands[0].type == type && operands[1].type == type &&
           operands[inputs].type == type && step->layer->block_count <= 1 && step->layer->block_bytes >= block_bytes;
}

void mpk_begin_walk(const mpk_step *step, mpk_walk *walk, bool join) {
    const mpk_operand *operand = step->operands;
    uint32_t channels = operand->channels;
    MPK_ASSERT(step->layer->input_count == 1 || step->layer->input_count == 2);
    /* A second input that is absent stays put, so that mpk_next_run need not ask. */
    walk->advance[2] = 0;
    walk->at[2] = step->arena;
    MPK_NO_UNROLL
    for (uint32_t index = 0; index <= step->layer->input_count; index++, operand++) {
        walk->at[index] = (operand->constant ? (uint8_t *)(uintptr_t)step->blocks : step->arena) + operand->offset;
        uint32_t bytes = mpk_type_bytes(operand->type);
        bool repeats = operand->channels != channels;
        bool is_scalar = (operand->height | operand->channels) == 1; /* both are 1, since neither is 0 */
        walk->stride[index] = repeats || is_scalar ? 0 : bytes;
        walk->advance[index] = operand->width > 1 ? operand->channels * bytes : 0;
        /* Rows join into one run only if each is one pixel, and they follow one another or are all the same value. */
        if (operand->width > 1 || (!is_scalar && (repeats || operand->ring_rows < step->end_row))) join = false;
    }
    walk->pixels_left = 0;
    walk->next_row = step->first_row;
    walk->rows_at_once = join ? step->end_row - step->first_row : 1;
    walk->count = walk->rows_at_once * channels;
}

MPK_SMALL bool mpk_next_run(const mpk_step *step, mpk_walk *walk) {
    /* The row's next pixel, or else the next rows. */
    if (walk->pixels_left) {
        walk->pixels_left--;
        walk->at[0] = (uint8_t *)walk->at[0] + walk->advance[0];
        walk->at[1] = (uint8_t *)walk->at[1] + walk->advance[1];
        walk->at[2] = (uint8_t *)walk->at[2] + walk->advance[2];
        return true;
    }
    if (walk->next_row >= step->end_row) return false;
    if (walk->next_row > 0) { /* the walk began at row 0, which is all that a small layer has */
        for (uint32_t index = 0; index <= step->layer->input_count; index++)
            walk->at[index] = mpk_row(step, index, step->operands[index].height > 1 ? walk->next_row : 0);
    }
    walk->next_row += walk->rows_at_once;
    walk->pixels_left = step->operands->width - 1u;
    return true;
}

int32_t mpk_scaled(int32_t value, const mpk_factor *factor) {
    int32_t multiplier = factor->multiplier;
    int32_t shift = factor->shift;
    if (shift > 0 || shift < -31) return mpk_rescale(value, multiplier, shift);
#ifdef MPK_WITHOUT_WIDE_MULTIPLY
    int32_t product = mpk_multiply(value, multiplier);
#else
    int32_t product = (int32_t)(((int64_t)value * multiplier + (1 << 30)) >> 31);
#endif
    if (shift == 0) return product;
    /* Shifting by all bits but one, adding 1 and shifting again rounds ties up. Taking 1 from a negative product first
       makes them go away from zero. */
    int32_t lowered = mpk_add(product, product < 0 ? -1 : 0);
    int32_t halves = lowered >> (-shift - 1);
    return mpk_add(halves, 1) >> 1;
}

uint32_t mpk_headroom(int32_t value) {
    if (value < 0) return 0;
    return (uint32_t)__builtin_clz((uint32_t)value << 1 | 1); /* the low one, because it is undefined for 0 */
}
