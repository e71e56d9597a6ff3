/* mpk_mac16_finish_quickly: from sums to outputs, with the reference's two roundings and no high multiply.

   a2: the tile; a3: the channel; a4: the bias; a5: the multiplier; a6: the shift, and then n, the bits it drops. */
#include "mac16.inc"

#ifdef MPK_ON_XTENSA_MAC16

#define LONGEST_QUICK_SHIFT 11 /* beyond it, too many tiles are in doubt */

begin_function mpk_mac16_finish_quickly
    l32i.n a7, a2, TILE_ZERO
    l32i.n a8, a2, TILE_LOW
    neg a6, a6
    bne a7, a8, .Lexactly
    bgeui a6, LONGEST_QUICK_SHIFT + 1, .Lexactly

    /* After a ReLU, a negative sum counts as 0, and one over 2^(n + 9) saturates as that does. One multiplication, by
       the multiplier without its lowest n + 9 bits, then gives an estimate with 22 fraction bits. It is short by less
       than the sum, so it is right unless adding the sum would change its whole part. If it would for any pixel, all
       are done again exactly. Outputs have 256 added, which keeps the estimate unsigned and leaves their byte alone.

       a7: the rounding, with the zero point; a8: the pixel; a9: the shortened multiplier; a10: the largest sum;
       a11: the highest output; a12: the bits that any addition changed. */
    addi a9, a6, 9
    ssl a9
    movi a11, 1
    sll a10, a11
    slli a11, a11, 30
    ssr a9
    srl a9, a5
    srl a11, a11 /* the first rounding's half */
    addmi a7, a7, 256
    slli a7, a7, 1
    addi a7, a7, 1 /* the second's */
    slli a7, a7, FRACTION_BITS - 1
    add a7, a7, a11
    l32i a11, a2, TILE_HIGH
    l32i a14, a2, TILE_COUNT
    addmi a11, a11, 256
    addi a8, a2, TILE_FIRST_PIXEL
    movi a12, 0
    loop a14, 1f
    l32i a14, a8, PIXEL_SUM
    movi a13, 0
    add a14, a14, a4
    max a14, a14, a13
    min a14, a14, a10
    mull a15, a14, a9
    l32i a13, a8, PIXEL_OUTPUT
    add a15, a15, a7
    add a14, a14, a15
    xor a14, a14, a15
    or a12, a12, a14
    extui a15, a15, FRACTION_BITS, 32 - FRACTION_BITS
    min a15, a15, a11
    add a13, a13, a3
    s8i a15, a13, 0
    addi a8, a8, PIXEL_BYTES
1:  extui a12, a12, FRACTION_BITS, 32 - FRACTION_BITS
    bnez a12, .Lin_doubt
    retw
.Lin_doubt:
    l32i.n a7, a2, TILE_ZERO
    l32i.n a8, a2, TILE_LOW

    /* Long multiplication by halfwords. The middle column, with the first rounding's half, would not fit a word whether
       signed or not, so it is lowered by 2^30, and the second rounding makes up for that. A negative sum adds 1 less
       to that rounding, so that its ties go away from zero.

       a2: the pixel; a6: the multiplier's upper half; a7: the second rounding, with the zero point; a8, a9: the lowest
       and highest output; a10: what the middle column gains; a15: the multiplier's lower half. */
.Lexactly:
    slli a7, a7, 1
    addi a7, a7, 1
    addi a9, a6, -1
    ssl a9
    sll a7, a7
    addmi a7, a7, 0x4000
    addmi a7, a7, 0x4000 /* 2^30, shifted as the middle column is */
    ssr a6
    movi a10, -1
    slli a10, a10, 30
    addmi a10, a10, 0x4000
    l32i a11, a2, TILE_COUNT
    l32i a9, a2, TILE_HIGH
    extui a6, a5, 16, 16
    extui a15, a5, 0, 16
    addi a2, a2, TILE_FIRST_PIXEL
    loop a11, 1f
    l32i a11, a2, PIXEL_SUM
    l32i a5, a2, PIXEL_OUTPUT
    add a11, a11, a4
    mul16u a12, a11, a15
    mul16u a13, a11, a6
    srai a11, a11, 16
    mull a14, a11, a15
    extui a12, a12, 16, 16
    add a12, a12, a13
    mull a13, a11, a6
    add a12, a12, a14
    add a12, a12, a10
    srai a12, a12, 15
    addx2 a12, a13, a12
    srai a11, a11, 31
    add a12, a12, a11
    add a12, a12, a7
    sra a12, a12
    max a12, a12, a8
    min a12, a12, a9
    add a5, a5, a3
    s8i a12, a5, 0
    addi a2, a2, PIXEL_BYTES
1:  retw
end_function mpk_mac16_finish_quickly

#endif
