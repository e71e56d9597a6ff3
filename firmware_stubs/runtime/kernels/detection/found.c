/* What the decoders share. */
#include "found.h"

#define OBJECT_VALUES 6
#define SCORE_COLUMN 1
#define SHARE_POWER (-16)

/* As in packager/graph/detection_parameters.py. */
#define FACTOR_SHIFT 30
#define MOST_FLOAT_UNITS (1u << 23)
#define LARGEST_SHARE (4 * MPK_WHOLE_SHARE)

MPK_SMALL bool mpk_is_raw(const mpk_step *step, uint32_t operand, uint32_t elements) {
    return mpk_holds_reals(step->operands[operand].type) && step->operands[operand].channels == elements;
}

MPK_NOINLINE int32_t mpk_order_at(const mpk_raw *raw, uint32_t index) {
    if (raw->type == MPK_TYPE_INT8) return ((const int8_t *)raw->values)[index];
    int32_t element = mpk_element(raw->values, raw->type, index);
    if (raw->type != MPK_TYPE_FLOAT32) return element;
    return mpk_is_nan((uint32_t)element) ? MPK_NO_CANDIDATE : mpk_float_order((uint32_t)element);
}

uint32_t mpk_best_of(const mpk_raw *raw, uint32_t first, uint32_t stride, uint32_t count) {
    uint32_t best = 0;
    int32_t highest = MPK_NO_CANDIDATE;
    MPK_NO_UNROLL
    for (uint32_t position = 0; position < count; position++, first += stride) {
        int32_t order = mpk_order_at(raw, first);
        if (order > highest) {
            highest = order;
            best = position;
        }
    }
    return best;
}

/* A selection sort that goes only as far as it is asked. Few candidates are usually looked at, and it needs no room. */
bool mpk_take_best(mpk_signed_word *scores, uint32_t count, uint32_t *index, int32_t *score) {
    uint32_t best = 0;
    int32_t highest = MPK_NO_CANDIDATE;
    MPK_NO_UNROLL
    for (uint32_t candidate = 0; candidate < count; candidate++) {
        if (scores[candidate] > highest) {
            highest = scores[candidate];
            best = candidate;
        }
    }
    scores[best] = MPK_NO_CANDIDATE;
    *index = best;
    *score = highest;
    return highest != MPK_NO_CANDIDATE;
}

int32_t mpk_share_at(const mpk_raw *raw, uint32_t index, const mpk_to_share *factor) {
    uint32_t element = (uint32_t)mpk_element(raw->values, raw->type, index);
    uint32_t whole = (element - (uint32_t)factor->zero_point) << factor->places;
    if (raw->type == MPK_TYPE_FLOAT32) {
        whole = mpk_is_nan(element) ? 0 : mpk_whole_number(element, (int32_t)factor->places, MOST_FLOAT_UNITS);
        if (element >= MPK_FLOAT_SIGN) whole = -whole;
    }
    int64_t share = ((int64_t)(int32_t)whole * factor->multiplier + (1 << (FACTOR_SHIFT - 1))) >> FACTOR_SHIFT;
    if (share > LARGEST_SHARE) return LARGEST_SHARE;
    return share < -LARGEST_SHARE ? -LARGEST_SHARE : (int32_t)share;
}

MPK_SMALL bool mpk_lists_objects(const mpk_step *step, uint32_t params) {
    return mpk_has_counts(step, 1, 1, params) && step->operands->type == MPK_TYPE_FLOAT32 && mpk_most_objects(step) > 0;
}

MPK_SMALL uint32_t mpk_most_objects(const mpk_step *step) {
    return step->operands->channels / OBJECT_VALUES;
}

MPK_SMALL void mpk_clear_objects(const mpk_step *step) {
    volatile mpk_word *values = mpk_row(step, 0, 0); /* or the compiler would call memset */
    for (uint32_t index = 0; index < step->operands->channels; index++) values[index] = 0;
}

static uint32_t edge_bits(int32_t edge) {
    return mpk_nearest_float((uint32_t)mpk_clamp(edge, 0, MPK_WHOLE_SHARE), SHARE_POWER);
}

/* An insertion sort. The bits of positive floats compare as the floats do. */
MPK_SMALL void mpk_add_object(const mpk_step *step, uint32_t kind, int32_t score, const mpk_edges *edges) {
    volatile mpk_word *values = mpk_row(step, 0, 0);
    uint32_t end = mpk_most_objects(step) * OBJECT_VALUES;
    uint32_t score_bits = mpk_nearest_float((uint32_t)score, SHARE_POWER);
    uint32_t start = 0;
    while (start < end && values[start + SCORE_COLUMN] >= score_bits) start += OBJECT_VALUES;
    if (start == end) return;
    while (--end >= start + OBJECT_VALUES) values[end] = values[end - OBJECT_VALUES];
    values += start;
    *values++ = mpk_nearest_float(kind, 0);
    *values++ = score_bits;
    *values++ = edge_bits(edges->left);
    *values++ = edge_bits(edges->top);
    *values++ = edge_bits(edges->right);
    *values = edge_bits(edges->bottom);
}
