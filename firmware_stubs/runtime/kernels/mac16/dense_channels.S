/* The loops of dense.c, which has the method and the C twins. convolution_sums.S explains the streams. */
#include "mac16.inc"

#ifdef MPK_ON_XTENSA_MAC16

/* a2: the sums; a3: the weights; a4: their words, less the whole fours, which a14 counts; a5: the chunk, whose patch
   streams through m0 and m1 by a13; a6: the channels; a7: from one channel's weights to the next one's; a8: the even
   bytes' mask; a15: two halves whose product takes the chunk's excess off. */
begin_function mpk_mac16_add_chunk
    l32i a15, a5, CHUNK_TOTAL
    in_both_halves a8, 0xFF, a9
    movi a9, -1
    slli a9, a9, 31
    or a15, a15, a9
    slli a9, a4, 2
    sub a7, a7, a9
    srli a14, a4, 2
    extui a4, a4, 0, 2
.Lchannel:
    mov.n a13, a5
    ldinc m0, a13
    ldinc m1, a13
    mul.aa.lh a15, a15
    loopnez a14, 1f
    l32i.n a9, a3, 0
    l32i.n a10, a3, 4
    l32i.n a11, a3, 8
    l32i.n a12, a3, 12
    addi a3, a3, 16
    four_products a9, a13
    four_products a10, a13
    four_products a11, a13
    four_products a12, a13
1:  loopnez a4, 2f
    l32i.n a9, a3, 0
    addi a3, a3, 4
    four_products a9, a13
2:  l32i a10, a2, 0
    add a3, a3, a7
    rsr a9, acclo
    addi a6, a6, -1
    srai a9, a9, 8
    add a9, a9, a10
    s32i a9, a2, 0
    addi a2, a2, 4
    bnez a6, .Lchannel
    retw
end_function mpk_mac16_add_chunk

/* a2: the sums; a3: the blocks; a4: the outputs; a5: their count; a6: a block's bytes; a7: the params, and then twice
   the zero point, plus 1; a8, a9: the lowest and highest output; a14: sums below this give the lowest; a15: the
   multipliers' marks. */
begin_function mpk_mac16_finish_channels
    l32i a10, a7, PARAM_OUTPUT_ZERO
    l32i a8, a7, PARAM_LOW
    l32i a9, a7, PARAM_HIGH
    slli a7, a10, 1
    addi a7, a7, 1
    movi a15, 0
    movi a14, 0
    beq a8, a10, 1f
    movi a14, -1
    slli a14, a14, 31
1:  loop a5, 3f
    l32i.n a10, a2, 0
    l32i a11, a3, CHANNEL_BIAS
    l32i a12, a3, CHANNEL_MULTIPLIER
    add a10, a10, a11
    or a15, a15, a12
    mov a11, a8
    blt a10, a14, 2f
    l32i a13, a3, CHANNEL_SHIFT
    half_steps a11, a10, a12, a13, a5
    add a11, a11, a7
    srai a11, a11, 1
    max a11, a11, a8
    min a11, a11, a9
2:  s8i a11, a4, 0
    addi a2, a2, 4
    add a3, a3, a6
    addi a4, a4, 1
3:  extui a2, a15, 31, 1
    retw
end_function mpk_mac16_finish_channels

#endif
