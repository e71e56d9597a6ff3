/* What int8_lstm and int8_svdf share. Their inner loop exists twice:
   in gate_shares_dsp.S for Arm's DSP extension, and in gate_shares.c. */
#ifndef MPK_GATE_SHARES_H
#define MPK_GATE_SHARES_H

#include "../elementwise/elements.h"
#include "../halfwords.h"
#include "../small_factor.h"
#include "params.h"

enum { MPK_GATES = 4, MPK_GATE_GROUP = 4 };

MPK_INLINE uint32_t mpk_groups_of(uint32_t count) {
    return (count + MPK_GATE_GROUP - 1) / MPK_GATE_GROUP;
}

/* Of one unit, for a source of so many inputs: a word for each gate to start from, and a byte for each weight. */
MPK_INLINE uint32_t mpk_gate_constant_bytes(uint32_t count) {
    return MPK_GATES * (4 + MPK_GATE_GROUP * mpk_groups_of(count));
}

void mpk_widen(mpk_half *to, const int8_t *from, uint32_t count);
void mpk_clear_gates(mpk_half *gates, const mpk_half *gates_end);

/* For each unit, sums one source's share of its four gates, rescales those, and adds them to the gates, saturating.
   There is at least one group of inputs, and at least one unit before `gates_end`. */
void mpk_add_gate_shares(const uint8_t *constants, const mpk_half *inputs, uint32_t groups,
                         const mpk_gate_factor factors[MPK_GATES], mpk_half *gates, const mpk_half *gates_end);

#ifdef MPK_WITH_DSP
/* Multiplies the signed halves of two words. */
MPK_INLINE uint32_t mpk_add_two_products(uint32_t sum, uint32_t first, uint32_t second) {
    __asm__("smlad %0, %1, %2, %3" : "=r"(sum) : "r"(first), "r"(second), "r"(sum));
    return sum;
}
#endif

#endif
