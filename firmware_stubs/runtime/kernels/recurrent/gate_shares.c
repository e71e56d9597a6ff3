#include "gate_shares.h"

/* The assembly loads the three words of a factor at once. */
MPK_STATIC_ASSERT(gate_factor_size, sizeof(mpk_gate_factor) == 12);
MPK_STATIC_ASSERT(gate_factor_multiplier, offsetof(mpk_gate_factor, then.doubled_multiplier) == 4);
MPK_STATIC_ASSERT(gate_factor_shift, offsetof(mpk_gate_factor, then.right_shift) == 8);

void mpk_widen(mpk_half *to, const int8_t *from, uint32_t count) {
    if (count % 2) *to++ = *from++;
    MPK_NO_UNROLL
    for (uint32_t pairs = count / 2; pairs; pairs--) {
        *to++ = *from++;
        *to++ = *from++;
    }
}

void mpk_clear_gates(mpk_half *gates, const mpk_half *gates_end) {
    MPK_NO_UNROLL
    for (; gates != gates_end; gates += MPK_GATES) {
        ((mpk_word *)(void *)gates)[0] = 0;
        ((mpk_word *)(void *)gates)[1] = 0;
    }
}

/* The twin of gate_shares_dsp.S, for other cores. */
#ifndef MPK_WITH_DSP

MPK_INLINE void add_share(mpk_half *gate, int32_t shifted_sum, const mpk_gate_factor *factor) {
    int32_t share = mpk_to_int16(mpk_scale_down_inline(shifted_sum, &factor->then));
    *gate = (int16_t)mpk_to_int16(*gate + share);
}

/* For one unit, each pair's first sum and its mixed one. Returns the next unit's constants. */
#if defined(MPK_ON_ARMV6M)
const uint8_t *mpk_sum_gates(const uint8_t *constants, const mpk_half *inputs, const mpk_half *inputs_end,
                             uint32_t sums[MPK_GATES]);
#else
MPK_INLINE const uint8_t *mpk_sum_gates(const uint8_t *constants, const mpk_half *inputs, const mpk_half *inputs_end,
                                        uint32_t sums[MPK_GATES]) {
    for (int gate = 0; gate < MPK_GATES; gate++) sums[gate] = ((const mpk_word *)(const void *)constants)[gate];
    const int8_t *bytes = (const int8_t *)constants + 4 * MPK_GATES;
    MPK_NO_UNROLL
    do {
        for (int index = 0; index < MPK_GATE_GROUP; index++) {
            int32_t input = *inputs++;
            for (int pair = 0; pair < 2; pair++) {
                /* A halfword is the weight for the mixed sum, and its low byte that of the first gate. */
                const int8_t *weight = bytes + 2 * (MPK_GATE_GROUP * pair + index);
                sums[2 * pair] += (uint32_t)(input * *weight);
                sums[2 * pair + 1] += (uint32_t)(input * *(const mpk_half *)(const void *)weight);
            }
        }
        bytes += MPK_GATES * MPK_GATE_GROUP;
    } while (inputs != inputs_end);
    return (const uint8_t *)bytes;
}
#endif

void mpk_add_gate_shares(const uint8_t *constants, const mpk_half *inputs, uint32_t groups,
                         const mpk_gate_factor factors[MPK_GATES], mpk_half *gates, const mpk_half *gates_end) {
    do {
        uint32_t sums[MPK_GATES];
        constants = mpk_sum_gates(constants, inputs, inputs + MPK_GATE_GROUP * groups, sums);
        for (int first = 0; first < MPK_GATES; first += 2) {
            int second = first + 1;
            add_share(gates++, (int32_t)(sums[first] << factors[first].shift % 32), factors + first);
            add_share(gates++, (int32_t)(sums[second] - sums[first]) >> factors[second].shift % 32, factors + second);
        }
    } while (gates != gates_end);
}
#endif
