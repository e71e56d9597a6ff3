/* The inner loops of convolution.c, which has their C twins.

   `mula.dd.ll.ldinc m3, a8, m0, m2` adds the product of the lower halves of m0 and m2 to the accumulator, adds 4 to a8,
   and loads m3 from there. So a stream's pointer starts a word early, and its loads run ahead of its products. */
#include "mac16.inc"

#ifdef MPK_ON_XTENSA_MAC16

/* a2: the patch; a3: the inputs; a4: their words; a5: the even bytes' mask; a6: the sign bits; a7: 1. */
begin_function mpk_mac16_widen
    in_both_halves a5, 0xFF, a7
    sign_bits a6, a7
    or a11, a5, a6 /* 0x80FF80FF */
    movi a7, 0
    wsr a7, acclo
    movi a7, 1
    loop a4, 1f
    l32i.n a8, a3, 0
    addi a3, a3, 4
    xor a8, a8, a6
    and a9, a8, a5
    srli a8, a8, 8
    and a8, a8, a5
    mula.aa.ll a9, a7
    mula.aa.hl a9, a7
    slli a9, a9, 8
    or a9, a9, a8
    xor a9, a9, a11
    s32i a8, a2, 0
    s32i a9, a2, 4
    addi a2, a2, 8
1:  rsr a2, acclo
    retw
end_function mpk_mac16_widen

/* Both sums take a2: the tile, and then its pixel; a3: the weights; a4: their words; a5: the patches, which stream
   through m0 and m1. They keep a7: the pixels left; a8: the even bytes' mask; a15: 0. */
.macro start_sums
    l32i a7, a2, TILE_COUNT
    addi a2, a2, TILE_FIRST_PIXEL
    addi a5, a5, -4
    ldinc m0, a5
    ldinc m1, a5
    in_both_halves a8, 0xFF, a15
    movi a15, 0
    ssai 8
.endm

.macro store_sum_and_repeat label
    l32i a11, a2, PIXEL_EXCESS
    rsr a9, acclo
    rsr a10, acchi
    addi a7, a7, -1
    src a9, a10, a9
    sub a9, a9, a11
    s32i a9, a2, PIXEL_SUM
    addi a2, a2, PIXEL_BYTES
    bnez a7, \label
    retw
.endm

begin_function mpk_mac16_sum_directly
    start_sums
    srli a6, a4, 2
    extui a4, a4, 0, 2
.Ldirect_pixel:
    mov a13, a3
    mul.aa.ll a15, a15
    loopnez a6, 1f
    l32i a9, a13, 0
    l32i a10, a13, 4
    l32i a11, a13, 8
    l32i a12, a13, 12
    addi a13, a13, 16
    four_products a9, a5
    four_products a10, a5
    four_products a11, a5
    four_products a12, a5
1:  loopnez a4, 2f
    l32i.n a9, a13, 0
    addi a13, a13, 4
    four_products a9, a5
2:  store_sum_and_repeat .Ldirect_pixel
end_function mpk_mac16_sum_directly

/* a6: the masked weights, which stream through m3, as the weights do through m2. */
begin_function mpk_mac16_sum_masked
    start_sums
    addi a6, a6, -4
    mov a9, a3
    mov a10, a6
    addi a3, a3, -4
    loop a4, 1f
    l32i a11, a9, 0
    addi a9, a9, 4
    and a11, a11, a8
    s32i a11, a10, 4
    addi a10, a10, 4
1:
.Lmasked_pixel:
    mov.n a9, a3
    ldinc m2, a9
    mov a10, a6
    mul.aa.ll a15, a15
    loop a4, 2f
    mula.dd.ll.ldinc m3, a10, m0, m2
    mula.dd.hh.ldinc m0, a5, m0, m2
    mula.dd.ll.ldinc m2, a9, m1, m3
    mula.dd.hh.ldinc m1, a5, m1, m3
2:  store_sum_and_repeat .Lmasked_pixel
end_function mpk_mac16_sum_masked

#endif
