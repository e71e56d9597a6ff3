/* What the decoders share: reading scores, taking candidates in order, and listing objects. */
#ifndef MPK_FOUND_H
#define MPK_FOUND_H

#include "../../real.h"
#include "params.h"

#define MPK_WHOLE_SHARE 65536 /* a *share* is a score, or a length as a part of the frame's, in fixed point */
#define MPK_MOST_CANDIDATES 65535u
#define MPK_NO_CANDIDATE INT32_MIN

typedef int32_t __attribute__((may_alias)) mpk_signed_word;

/* All of an input, wherever it lies. */
typedef struct {
    const void *values;
    uint32_t type;
} mpk_raw;

MPK_INLINE void mpk_open_raw(const mpk_step *step, uint32_t operand, mpk_raw *raw) {
    raw->values = mpk_row(step, operand, 0);
    raw->type = step->operands[operand].type;
}

/* Whether an operand is an input of a type that a decoder reads, with so many elements. */
bool mpk_is_raw(const mpk_step *step, uint32_t operand, uint32_t elements);

/* An integer that compares as the element does. NaN gives MPK_NO_CANDIDATE. */
int32_t mpk_order_at(const mpk_raw *raw, uint32_t index);

/* Which of `count` elements, `stride` apart, is the first of the largest. */
uint32_t mpk_best_of(const mpk_raw *raw, uint32_t first, uint32_t stride, uint32_t count);

/* Strikes out the first of the highest scores, and gives its index. False where all are struck out. */
bool mpk_take_best(mpk_signed_word *scores, uint32_t count, uint32_t *index, int32_t *score);

/* The rest serves FOMO and YOLO. */

typedef struct {
    int32_t left, top, right, bottom;
} mpk_edges;

MPK_INLINE bool mpk_is_share_factor(const mpk_to_share *factor) {
    return factor->places <= 24;
}

int32_t mpk_share_at(const mpk_raw *raw, uint32_t index, const mpk_to_share *factor);

/* Whether the layer has one input and these params, and its output is a list of objects. */
bool mpk_lists_objects(const mpk_step *step, uint32_t params);

/* The rows of that list. */
uint32_t mpk_most_objects(const mpk_step *step);

void mpk_clear_objects(const mpk_step *step);

/* Puts an object after all that score as much or more. The last one may drop out. */
void mpk_add_object(const mpk_step *step, uint32_t kind, int32_t score, const mpk_edges *edges);

#endif
