/* The functions of int16_tiles.h. The inputs need no widening, and widening a weight serves the whole tile.

   r0: weights    r1: tile    lr: pairs left    r2, r3: a pair's weights, by lane    r4 to r6: its inputs, by pixel
   r7 to r12: the sums, in the order in which they are stored */
#include "../assembly.inc"
#ifdef MPK_ASSEMBLY_WITH_DSP

/* Takes a word of weights apart by lanes, and multiplies them with each pixel's pair of inputs. */
.macro multiply weights, a, b, c
    sxtb16 r2, \weights
    sxtb16 \weights, \weights, ror #8
    smlad r7, \a, r2, r7
    smlad r8, \a, \weights, r8
    .ifnb \b
    smlad r9, \b, r2, r9
    smlad r10, \b, \weights, r10
    .endif
    .ifnb \c
    smlad r11, \c, r2, r11
    smlad r12, \c, \weights, r12
    .endif
.endm

/* Smaller tiles have fewer sums, and load more at once into the registers that this leaves. */
.macro pair_of_1
    ldr r3, [r0], #4
    ldr r4, [r1], #4
    multiply r3, r4
.endm

.macro four_pairs_of_1
    ldm r0!, {r3, r9-r11}
    ldm r1!, {r4-r6, r12}
    multiply r3, r4
    multiply r9, r5
    multiply r10, r6
    multiply r11, r12
.endm

.macro pair_of_2
    ldr r3, [r0], #4
    ldm r1!, {r4, r5}
    multiply r3, r4, r5
.endm

.macro four_pairs_of_2
    .rept 2
    ldm r0!, {r3, r11}
    ldm r1!, {r4-r6, r12}
    multiply r3, r4, r5
    multiply r11, r6, r12
    .endr
.endm

.macro pair_of_3
    ldr r3, [r0], #4
    ldm r1!, {r4-r6}
    multiply r3, r4, r5, r6
.endm

.macro four_pairs_of_3
    .rept 4
    pair_of_3
    .endr
.endm

.macro tile pixels, sums:vararg
begin_function mpk_sum_int16_tile_of_\pixels
    push {r3-r11, lr}
    .irp sum, \sums
    mov \sum, #0
    .endr
    subs lr, r2, #4
    blo 2f
1:  four_pairs_of_\pixels
    subs lr, lr, #4
    bhs 1b
2:  adds lr, lr, #4
    beq 4f
3:  pair_of_\pixels
    subs lr, lr, #1
    bne 3b
4:  ldr r3, [sp]
    stm r3, {\sums}
    pop {r3-r11, pc}
end_function mpk_sum_int16_tile_of_\pixels
.endm

    tile 1, r7, r8
    tile 2, r7, r8, r9, r10
    tile 3, r7, r8, r9, r10, r11, r12
#endif
