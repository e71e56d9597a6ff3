/* Helpers that every kernel calls. */
#include "kernel.h"

enum { ROOT_BITS = 14 }; /* a number that has no bits from here up is below the square root of MPK_TOO_BIG */
MPK_STATIC_ASSERT(root_of_too_big, 1u << (2 * ROOT_BITS) == MPK_TOO_BIG);

/* The smallest cores have neither a wide multiply nor a divide. So this first rules out, with products that cannot
   overflow, every pair whose own product could. */
uint32_t mpk_product(uint32_t a, uint32_t b) {
    uint32_t large = a > b ? a : b;
    uint32_t small = a > b ? b : a;
    if (small >> ROOT_BITS || ((large >> ROOT_BITS) * small) >> ROOT_BITS) return MPK_TOO_BIG;
    return a * b < MPK_TOO_BIG ? a * b : MPK_TOO_BIG;
}

bool mpk_has_counts(const mpk_step *step, uint32_t outputs, uint32_t inputs, uint32_t params) {
    const mpk_layer *layer = step->layer;
    return layer->output_count == outputs && layer->input_count == inputs && layer->param_count == params;
}

bool mpk_is_like_output(const mpk_step *step, uint32_t operand, uint32_t type) {
    return step->operands[operand].type == type && step->operands[operand].channels == step->operands->channels;
}

void *mpk_row(const mpk_step *step, uint32_t operand, uint32_t y) {
    MPK_ASSERT(operand < (uint32_t)step->layer->output_count + step->layer->input_count);
    const mpk_operand *tensor = step->operands + operand;
    uint8_t *base = tensor->constant ? (uint8_t *)(uintptr_t)step->blocks : step->arena;
    if (y >= tensor->ring_rows) y %= tensor->ring_rows; /* a division is slow on most cores */
    return base + tensor->offset + y * mpk_row_bytes(tensor);
}
