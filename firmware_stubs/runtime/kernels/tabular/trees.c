/* Decision trees. params.h has the format of the records. The walk compares integers, so a core without an FPU computes
   in software only for the leaves. */
#include "../float_math.h"

enum { SUMS, FEATURES };

typedef struct __attribute__((may_alias)) {
    uint32_t value;
    uint16_t slot;
    uint16_t skip;
} record;

enum { NEGATES = 1, NAN_SKIPS = 2, FLAG_BITS = 2 };

MPK_SMALL bool mpk_check_trees(const mpk_step *step) {
    const mpk_operand *operands = step->operands;
    return mpk_has_counts(step, 1, 1, 0) && operands[SUMS].type == MPK_TYPE_FLOAT32 &&
           operands[FEATURES].type == MPK_TYPE_FLOAT32 && !operands[FEATURES].constant &&
           step->layer->scratch_bytes >= 4 && step->layer->block_bytes % sizeof(record) == 0;
}

/* An integer that sorts as the float does, with -0 just below 0. No threshold is -0, so the two fare alike. */
MPK_INLINE int32_t sorting_key(uint32_t bits) {
    uint32_t all_if_negative = -(bits >> 31);
    return (int32_t)(bits ^ (all_if_negative >> 1));
}

/* Follows the branches from record `at`. Returns the first record that is none, or a place from `count` on.
   It is apart from the sums, so that it calls nothing and keeps all in registers. */
static MPK_NOINLINE uint32_t follow_branches(const record *records, uint32_t at, uint32_t count,
                                             const mpk_step *step) {
    const mpk_word *features = (const void *)(step->arena + step->operands[FEATURES].offset);
    uint32_t feature_count = step->operands[FEATURES].channels;
    MPK_NO_UNROLL
    for (; at < count; at++) {
        const record *branch = records + at;
        uint32_t slot = branch->slot;
        if (slot >> FLAG_BITS >= feature_count) break;
        uint32_t bits = features[slot >> FLAG_BITS] ^ (slot & NEGATES ? MPK_FLOAT_SIGN : 0);
        if (__builtin_expect(mpk_is_nan(bits), 0)) {
            if (slot & NAN_SKIPS) at += branch->skip;
        } else if (sorting_key(bits) > (int32_t)branch->value) {
            at += branch->skip;
        }
    }
    return at;
}

MPK_INLINE void add_to(mpk_word *sum, uint32_t weight) {
    *sum = mpk_bits_of(mpk_float_of(*sum) + mpk_float_of(weight));
}

void mpk_run_trees(const mpk_step *step) {
    const record *records = (const void *)step->blocks;
    uint32_t count = (step->end_block - step->first_block) * (step->layer->block_bytes / sizeof(record));
    mpk_word *sums = mpk_row(step, SUMS, 0);
    uint32_t sum_count = step->operands[SUMS].channels;
    mpk_word *place = mpk_scratch(step); /* counted from the first record of this step's blocks */
    if (step->first_block == 0) {
        *place = 0;
        /* Volatile, or the loop would become a call of memset. */
        for (volatile mpk_word *sum = sums; sum < sums + sum_count; sum++) *sum = 0;
    }

    /* Follow the branches to a leaf, add that to its sum, and skip what is left of its tree. */
    uint32_t at = *place;
    while ((at = follow_branches(records, at, count, step)) < count) {
        const record *leaf = records + at;
        uint32_t target = (uint32_t)(leaf->slot >> FLAG_BITS) - step->operands[FEATURES].channels;
        if (target < sum_count) add_to(sums + target, leaf->value);
        at += leaf->skip + 1u;
    }
    *place = at - count;
}
