/* A tile of 1 to 3 pixels by one pair of channels at a time.

   Paired weights. smlad adds two products of halfwords to a sum, so int8 weights must first be widened, which usually
   takes two sxtb16 for every word. Here each halfword is the number 256 * w2 + w1, where w1 and w2 are the weights of
   a pair's two channels for the same input. For every word of weights:
   1. smlad with the word as it is adds to the mixed sum, which so comes to 256 * S2 + S1.
   2. A halfword's low byte, read as signed, is w1. So one sxtb16 leaves the first channel's weights.
   3. smlad with those adds to the first channel's sum, S1.
   Both sums start from the first bias, so at the end their difference is 256 * S2. The writer has made sure that this
   fits a word. So four products take one widening, and that serves every pixel of the tile.

   r0: blocks    r1: tile    lr: groups left    r2, r3: weights    r4 to r6 (r7 in the smaller tiles): inputs
   The first channel's and the mixed sums: r8 and r9, r10 and r11, r12 and r7, for the three pixels. */
#include "dsp.inc"
#ifdef MPK_ON_ARMV7EM

    /* The frame. */
    .equ FIRST_HEADER, 0 /* then the output's address and its pixel's bytes */
    .equ ZERO_POINT, 12
    .equ TILE, 16        /* then the later groups */
    .equ END, 24
    .equ FRAME, 28

/* A group is four input bytes, widened to two words, and each of these is one of its halves.

   With `bias`, which is the register written last, it starts the sums. */
.macro multiply sum, input, weights, bias
    .ifb \bias
    smlad \sum, \input, \weights, \sum
    .else
    smlad \sum, \input, \weights, \bias
    .endif
.endm

.macro half_of_1 weights, a, bias
    multiply r9, \a, \weights, \bias
    sxtb16 \weights, \weights
    multiply r8, \a, \weights, \bias
.endm

.macro group_of_1 bias
    ldm r0!, {r2, r3}
    ldm r1!, {r4, r5}
    half_of_1 r2, r4, \bias
    half_of_1 r3, r5
.endm

.macro groups_of_1
    ldm r0!, {r2, r3, r10, r11}
    ldm r1!, {r4-r7}
    half_of_1 r2, r4
    half_of_1 r3, r5
    half_of_1 r10, r6
    half_of_1 r11, r7
.endm

.macro half_of_2 weights, a, b, bias
    multiply r9, \a, \weights, \bias
    multiply r11, \b, \weights, \bias
    sxtb16 \weights, \weights
    multiply r8, \a, \weights, \bias
    multiply r10, \b, \weights, \bias
.endm

.macro group_of_2 bias
    ldm r0!, {r2, r3}
    ldm r1!, {r4-r7}
    half_of_2 r2, r4, r5, \bias
    half_of_2 r3, r6, r7
.endm

.macro groups_of_2
    group_of_2
    group_of_2
.endm

.macro half_of_3 weights, bias
    ldm r1!, {r4-r6}
    multiply r9, r4, \weights, \bias
    multiply r11, r5, \weights, \bias
    multiply r7, r6, \weights, \bias
    sxtb16 \weights, \weights
    multiply r8, r4, \weights, \bias
    multiply r10, r5, \weights, \bias
    multiply r12, r6, \weights, \bias
.endm

.macro group_of_3 bias
    ldm r0!, {r2, r3}
    half_of_3 r2, \bias
    half_of_3 r3
.endm

.macro groups_of_3
    group_of_3
    group_of_3
.endm

/* Expands `action` with each pixel's mixed and first sum. */
.macro for_pixels pixels, action
    \action r9, r8
    .if \pixels > 1
    \action r11, r10
    .endif
    .if \pixels > 2
    \action r7, r12
    .endif
.endm

.macro separate mixed, first
    sub \mixed, \mixed, \first
.endm

.macro add_second_bias mixed, first
    add \mixed, r4, \mixed, asr #8
.endm

/* One channel of each pixel. r5: output    r6: its pixel's bytes */
.macro store_channel pixels, finish, zero_point, a, b, c, multiplier, shift
    .if \pixels > 2
    \finish \c, \multiplier, \shift, \zero_point
    strb \c, [r5, r6, lsl #1]
    .endif
    .if \pixels > 1
    \finish \b, \multiplier, \shift, \zero_point
    strb \b, [r5, r6]
    .endif
    \finish \a, \multiplier, \shift, \zero_point
    strb \a, [r5], #1
.endm

/* Sums a pair, whose output is at r5. A header is 256 * its bias + its shift, so it serves as the shift just as it is.
   It leaves the second header and both multipliers in r1 to r3, and the frame's first four words in r4 to r6 and lr. */
.macro sum_pair pixels, bias
    ldr r4, [r0], #4
    strd r4, r5, [sp, #FIRST_HEADER]
    asr \bias, r4, #8
    ldrd r1, lr, [sp, #TILE]
    group_of_\pixels \bias
    for_groups group_of_\pixels, groups_of_\pixels, r2
    ldm r0!, {r1-r3}
    ldm sp, {r4-r6, lr}
    for_pixels \pixels, separate
.endm

.macro store_second_channel pixels, finish, zero_point
    asrs r4, r1, #8
    for_pixels \pixels, add_second_bias
    store_channel \pixels, \finish, \zero_point, r9, r11, r7, r3, r1
.endm

/* A quicker loop for a zero point of -128, which is what a ReLU gets. Negative sums then need no rounding, and the
   zero point's place in the frame can hold the last channel's address. It leaves an odd last channel to the other. */
.macro rectified_pairs pixels, bias
    cmn r4, #128
    bne 1f
    sub lr, r7, #1
    str lr, [sp, #ZERO_POINT]
    cmp r5, lr
    beq 4f
3:  sum_pair \pixels, \bias
    store_channel \pixels, requantize_rectified, #-128, r8, r10, r12, r2, r4
    store_second_channel \pixels, requantize_rectified, #-128
    cmp r5, lr
    blo 3b
    bne 2f
4:  mvn r4, #127
    str r4, [sp, #ZERO_POINT]
.endm

.macro tile pixels, bias
begin_function mpk_armv7em_tile_of_\pixels
    push {r4-r11, lr}
    fields_from_start TILE_JOB_BLOCKS, TILE_JOB_CHANNELS, TILE_JOB_PIXEL_BYTES, TILE_JOB_ZERO_POINT, TILE_JOB_TILE, \
        TILE_JOB_LATER_GROUPS
    ldm r0, {r0, r2-r6}
    add r7, r1, r2
    push {r0, r1, r3-r7}
    mov r5, r1
    .if \pixels == 3
    rectified_pairs \pixels, \bias
    .endif
1:  sum_pair \pixels, \bias
    store_channel \pixels, requantize, lr, r8, r10, r12, r2, r4
    ldr r2, [sp, #END]
    cmp r5, r2
    beq 2f /* after an odd last channel */
    store_second_channel \pixels, requantize, lr
    cmp r5, r2
    bne 1b
2:  add sp, #FRAME
    pop {r4-r11, pc}
end_function mpk_armv7em_tile_of_\pixels
.endm

    tile 1, r8
    tile 2, r10
    tile 3, r12
#endif
