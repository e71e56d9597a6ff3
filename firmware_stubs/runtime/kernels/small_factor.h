/* Rescaling by a factor below 1 that the writer has prepared. It is mpk_rescale, with both of its roundings. */
#ifndef MPK_SMALL_FACTOR_H
#define MPK_SMALL_FACTOR_H

#include "fixed_point.h"
#include "params.h"

#ifdef MPK_WITH_DSP
MPK_INLINE int32_t mpk_scale_down(int32_t value, const mpk_small_factor *factor) {
    /* recurrent/gate_shares_dsp.S explains these four. */
    __asm__("smmlar %0, %0, %1, %0\n adds %0, %0, %0, asr #31\n asrs %0, %0, %2\n adc %0, %0, #0"
            : "+&r"(value)
            : "r"(factor->doubled_multiplier), "r"(factor->right_shift)
            : "cc");
    return value;
}

#define mpk_scale_down_inline mpk_scale_down
#else
int32_t mpk_scale_down(int32_t value, const mpk_small_factor *factor);

/* The same, for an innermost loop. */
MPK_INLINE int32_t mpk_scale_down_inline(int32_t value, const mpk_small_factor *factor) {
#ifdef MPK_WITHOUT_WIDE_MULTIPLY
    uint32_t multiplier = factor->doubled_multiplier / 2;
    /* From halves, since these cores multiply 32 bits only. The two middle terms go in one at a time, so that neither
       sum overflows; of the lower one, only the bits that can reach the rounding are kept. */
    int32_t high = value >> 16;
    uint32_t low = (uint32_t)value % 65536;
    int32_t first = high * (int32_t)(multiplier % 65536) + (int32_t)(low * (multiplier % 65536) >> 16);
    uint32_t second = low * (multiplier >> 16) + (uint32_t)first % 65536;
    uint32_t whole = (uint32_t)(high * (int32_t)(multiplier >> 16) + (first >> 16));
    int32_t product = (int32_t)(2 * whole + (((second >> 14) + 1) >> 1));
#else
    int64_t wide = (int64_t)value * factor->doubled_multiplier;
    int32_t product = mpk_add((int32_t)(wide >> 32), (int32_t)((uint32_t)wide >> 31));
#endif
    uint32_t shift = factor->right_shift;
    if (shift == 0) return product;
    /* Taking 1 from a negative product makes ties go away from zero. */
    return mpk_add(mpk_add(product, product >> 31) >> ((shift - 1) % 32), 1) >> 1;
}
#endif

#endif
