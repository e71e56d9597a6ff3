/* The inner loops of depthwise.c, which has the method and the C twins. convolution_sums.S explains `ldinc`. */
#include "mac16.inc"

#ifdef MPK_ON_XTENSA_MAC16

/* a2: the slot; a3: their count; a4: the input; a5: the even bytes' mask; a6: the sign bits; a7, a8: the strips. */
begin_function mpk_mac16_spread_words
    in_both_halves a5, 0xFF, a7
    sign_bits a6, a7
    addx4 a7, a3, a2
    addx4 a8, a3, a7
    addi a8, a8, -4
    nop.n
    loop a3, 1f
    l32i a9, a2, 0
    addi a2, a2, 4
    add a9, a9, a4
    l32i a9, a9, 0
    addi a8, a8, 4
    xor a9, a9, a6
    and a10, a9, a5
    s32i a10, a7, 0
    addi a7, a7, 4
    srli a9, a9, 8
    and a9, a9, a5
    s32i a9, a8, 0
1:  retw
end_function mpk_mac16_spread_words

/* The nine weights go to a7 to a15. Then a2: the pixel; a3: its window, which streams through m0 and m1; a4: the strip,
   a word early; a6: the sum. Only the accumulator's lower 32 bits matter. */
.macro start_pass
    l8ui a7, a3, 0
    l8ui a8, a3, 1
    l8ui a9, a3, 2
    l8ui a10, a3, 3
    l8ui a11, a3, 4
    l8ui a12, a3, 5
    l8ui a13, a3, 6
    l8ui a14, a3, 7
    l8ui a15, a3, 8
    l32i.n a6, a2, TILE_COUNT
    .irp weight, a7, a8, a9, a10, a11, a12, a13, a14, a15
    sext \weight, \weight, 7
    .endr
    addi a4, a4, -4
    addi a2, a2, TILE_FIRST_PIXEL
.endm

/* `halves` names the inputs' half and the weights': ll or hl. */
.macro pass halves, is_first
    l32i.n a3, a2, PIXEL_WINDOW
    loop a6, 1f
    add.n a3, a3, a4
    ldinc m0, a3
    ldinc m1, a3
    .if \is_first
    mul.da.\halves m0, a7
    ldinc m0, a3
    .else
    l32i.n a6, a2, PIXEL_SUM
    wsr a6, acclo
    mula.da.\halves\().ldinc m0, a3, m0, a7
    .endif
    mula.da.\halves\().ldinc m1, a3, m1, a8
    mula.da.\halves\().ldinc m0, a3, m0, a9
    mula.da.\halves\().ldinc m1, a3, m1, a10
    mula.da.\halves\().ldinc m0, a3, m0, a11
    mula.da.\halves\().ldinc m1, a3, m1, a12
    mula.da.\halves\().ldinc m0, a3, m0, a13
    mula.da.\halves m1, a14
    mula.da.\halves m0, a15
    l32i a3, a2, PIXEL_BYTES + PIXEL_WINDOW /* after the last pixel, one that is not used */
    rsr a6, acclo
    s32i.n a6, a2, PIXEL_SUM
    addi a2, a2, PIXEL_BYTES
1:  retw
.endm

begin_function mpk_mac16_first_pass
    start_pass
    bnez a5, .Lfirst_upper
    pass ll, 1
.Lfirst_upper:
    pass hl, 1
end_function mpk_mac16_first_pass

begin_function mpk_mac16_later_pass
    start_pass
    bnez a5, .Llater_upper
    pass ll, 0
.Llater_upper:
    pass hl, 0
end_function mpk_mac16_later_pass

#endif
