/* scalar_sliding by MAC16. ../scalar/sliding.c explains the layout's rows, and ../scalar/estimate.h the rescaling.

   With one accumulator, each output is summed whole. Each of the window's rows keeps its two latest inputs in the
   halves of a register, and a funnel shift takes the next one in. The weights are halves too, 256 times too large.

   a3 to a5: the next column; a6: the input's step; a7 to a9: the latest inputs; a13: the output; a14: where the loop
   for a stride of 1 ends, or 0; a15: the factor; m0 to m2: each row's left and right weight; m3, a12: the middle
   weights. a2, a10 and a11 are spare. Outputs are kept 256 too high, which leaves their byte alone. */
#include "mac16.inc"

#ifdef MPK_ON_XTENSA_MAC16

#define FRAME_ROW 0
#define FRAME_BIAS 4
#define FRAME_LIMIT 8
#define FRAME_ROUNDING 12
#define FRAME_HIGHEST 16
#define FRAME_LOWEST 20
#define FRAME_HALF 24      /* a step above the zero point */
#define FRAME_RECTIFIED 28 /* the output for every negative sum, or 0 where they have to be rescaled */
#define FRAME_PADDING 32   /* the input's zero point, in the upper half */
#define FRAME_OUTPUT_STEP 36
#define FRAME_INNER_END 40 /* a3 is here or further once only the tail is left */
#define FRAME_TAIL_END 44  /* and here, once the row is done */
#define FRAME_SPILLED 48
#define FRAME 80

.macro take_column
    l8ui a10, a3, 0
    l8ui a11, a4, 0
    l8ui a2, a5, 0
    sext a10, a10, 7
    sext a11, a11, 7
    sext a2, a2, 7
    src a7, a10, a7
    src a8, a11, a8
    src a9, a2, a9
.endm

.macro advance
    add a3, a3, a6
    add a4, a4, a6
    add a5, a5, a6
.endm

.macro take_padding
    l32i a7, a1, FRAME_PADDING
    l32i a8, a1, FRAME_PADDING
    l32i a9, a1, FRAME_PADDING
.endm

.macro weigh_left_and_middle
    mul.da.ll m0, a7
    mula.da.ll m1, a8
    mula.ad.ll a9, m2
    mula.ad.hl a7, m3
    mula.ad.hh a8, m3
    mula.aa.hl a9, a12
.endm

.macro weigh_right
    mula.da.hh m0, a7
    mula.da.hh m1, a8
    mula.ad.hh a9, m2
.endm

/* a10: the padded rows' bits; a11: the bias. It overwrites a3 and a4. */
.macro move_into_bias row, weights
    bbci a10, \row, 1f
    sext a3, \weights, 7
    .irp bits, 16, 8
    slli a4, \weights, \bits
    srai a4, a4, 24
    add a3, a3, a4
    .endr
    l32i a4, a1, FRAME_PADDING
    movi \weights, 0
    srai a4, a4, 16
    mull a3, a3, a4
    add a11, a11, a3
1:
.endm

/* From a row's word to its left and right weight. a3: the mask of the odd bytes. */
.macro outer_weights target, weights
    slli a4, \weights, 8
    and a4, a4, a3
    wsr a4, \target
.endm

/* The estimate is in a11, and the sum in a10. Leaves the bits that may be wrong in a2. */
.macro doubt
    add a2, a11, a10
    xor a2, a2, a11
    extui a2, a2, FRACTION_BITS, 32 - FRACTION_BITS
    bnez a2, .Lexactly
.endm

begin_function mpk_mac16_slide_along, FRAME
    s32i a2, a1, FRAME_ROW
    l32i a3, a2, SLIDING_PARAMS
    l32i a6, a2, SLIDING_INPUT_STEP
    l32i a4, a3, PARAM_INPUT_ZERO
    l32i a5, a3, PARAM_OUTPUT_ZERO
    l32i a7, a3, PARAM_LOW
    l32i a8, a3, PARAM_HIGH
    slli a4, a4, 16
    s32i a4, a1, FRAME_PADDING
    addmi a5, a5, 256
    addmi a7, a7, 256
    addmi a8, a8, 256
    s32i a7, a1, FRAME_LOWEST
    s32i a8, a1, FRAME_HIGHEST
    beq a5, a7, 1f
    movi a7, 0
1:  s32i a7, a1, FRAME_RECTIFIED
    slli a5, a5, 1
    addi a5, a5, 1
    slli a5, a5, FRACTION_BITS - 1
    s32i a5, a1, FRAME_HALF
    l32i a3, a2, SLIDING_OUTPUT_STEP
    l32i a14, a2, SLIDING_ENDS
    l32i a4, a2, SLIDING_TAIL_BYTES
    l32i a5, a2, SLIDING_STRIDE
    s32i a3, a1, FRAME_OUTPUT_STEP
    s32i a14, a1, FRAME_INNER_END
    add a4, a4, a14
    s32i a4, a1, FRAME_TAIL_END
    beqi a5, 1, 2f
    movi a14, 0
2:  l32i a12, a2, SLIDING_BLOCK
    l32i a13, a2, SLIDING_OUTPUT
    l32i a5, a2, SLIDING_INDEX

    /* a2: the row; a5: the index; a12: the block. */
.Lchannel:
    l32i a15, a12, SLIDING_BLOCK_MULTIPLIER
    l32i a7, a12, SLIDING_BLOCK_ROWS
    l8ui a3, a12, SLIDING_BLOCK_WEIGHT_ZERO
    bltz a15, 6f
    beqz a3, 3f
6:  retw
3:  srai a3, a7, 24
    movi a4, 9
    sub a3, a4, a3 /* the bits to drop */
    ssl a3
    movi a4, 1
    sll a8, a4
    s32i a8, a1, FRAME_LIMIT
    ssr a3
    l32i a8, a1, FRAME_HALF
    srl a15, a15
    slli a4, a4, 30
    srl a4, a4
    add a4, a4, a8
    s32i a4, a1, FRAME_ROUNDING
    ssai 16
    l32i a10, a2, SLIDING_PADDED_ROWS
    l32i a11, a12, SLIDING_BLOCK_BIAS
    l32i a8, a12, SLIDING_BLOCK_ROWS + 4
    l32i a9, a12, SLIDING_BLOCK_ROWS + 8
    beqz a10, 4f
    move_into_bias 0, a7
    move_into_bias 1, a8
    move_into_bias 2, a9
4:  s32i a11, a1, FRAME_BIAS
    in_both_halves a3, 0xFF, a4
    slli a3, a3, 8
    outer_weights m0, a7
    outer_weights m1, a8
    outer_weights m2, a9
    and a12, a9, a3
    slli a7, a7, 16
    src a7, a8, a7
    and a7, a7, a3
    wsr a7, m3

    l32i a3, a2, SLIDING_ENDS
    l32i a4, a2, SLIDING_ENDS + 4
    l32i a10, a2, SLIDING_ENDS + 8
    l32i a11, a2, SLIDING_PAD_LEFT
    add a3, a3, a5
    add a4, a4, a5
    add a5, a10, a5
    take_padding
    bnez a11, .Lmiddle
    take_column
    advance
    j .Lmiddle

.Ltail:
    weigh_left_and_middle
    take_padding
    weigh_right
    l32i a3, a1, FRAME_TAIL_END
    j .Lsummed

.Lmiddle:
    take_column
    l32i a10, a1, FRAME_INNER_END
    advance
    bgeu a3, a10, .Ltail
.Lright:
    weigh_left_and_middle
    take_column
    weigh_right
    advance
.Lsummed:
    l32i a11, a1, FRAME_BIAS
    rsr a10, acclo
    l32i a2, a1, FRAME_LIMIT
    srai a10, a10, 8
    add a10, a10, a11
    bgeu a10, a2, .Lunusual
    mull a11, a10, a15
    l32i a2, a1, FRAME_ROUNDING
    add a11, a11, a2
    doubt
    l32i a2, a1, FRAME_HIGHEST
    extui a11, a11, FRACTION_BITS, 32 - FRACTION_BITS
    min a11, a11, a2
.Lstore:
    l32i a2, a1, FRAME_OUTPUT_STEP
    s8i a11, a13, 0
    add a13, a13, a2
    bltu a3, a14, .Lright
    l32i a10, a1, FRAME_TAIL_END
    bgeu a3, a10, .Lnext_channel
    beqz a14, .Lmiddle
    j .Ltail

    /* The sum is too large, or negative. Then its rounding is the mirror image. */
.Lunusual:
    l32i a11, a1, FRAME_RECTIFIED
    bgez a10, .Lexactly
    bnez a11, .Lstore
    add a2, a10, a2
    bltz a2, .Lexactly
    l32i a2, a1, FRAME_ROUNDING
    mull a11, a10, a15
    sub a11, a11, a2
    l32i a2, a1, FRAME_HALF
    addx2 a11, a2, a11
    doubt
    l32i a2, a1, FRAME_LOWEST
    srai a11, a11, FRACTION_BITS
    max a11, a11, a2
    j .Lstore

.Lnext_channel:
    l32i a2, a1, FRAME_ROW
    l32i a3, a2, SLIDING_CHANNELS
    l32i a4, a2, SLIDING_DEPTH_MULTIPLIER
    addi a3, a3, -1
    s32i a3, a2, SLIDING_CHANNELS
    bnez a3, 5f
    retw
5:  l32i a12, a2, SLIDING_BLOCK
    l32i a13, a2, SLIDING_OUTPUT
    l32i a5, a2, SLIDING_INDEX
    add a13, a13, a4
    addx4 a4, a4, a4
    addx4 a12, a4, a12 /* 20 bytes for each block */
    addi a5, a5, 1
    s32i a12, a2, SLIDING_BLOCK
    s32i a13, a2, SLIDING_OUTPUT
    s32i a5, a2, SLIDING_INDEX
    j .Lchannel

.Lexactly:
    s32i a3, a1, FRAME_SPILLED
    s32i a4, a1, FRAME_SPILLED + 4
    l32i a2, a1, FRAME_ROW
    l32i a2, a2, SLIDING_BLOCK
    l8ui a3, a2, SLIDING_BLOCK_SHIFT
    l32i a2, a2, SLIDING_BLOCK_MULTIPLIER
    half_steps a11, a10, a2, a3, a4
    l32i a2, a1, FRAME_HALF
    l32i a3, a1, FRAME_LOWEST
    l32i a4, a1, FRAME_HIGHEST
    extui a2, a2, FRACTION_BITS - 1, 33 - FRACTION_BITS
    add a11, a11, a2
    srai a11, a11, 1
    max a11, a11, a3
    min a11, a11, a4
    l32i a3, a1, FRAME_SPILLED
    l32i a4, a1, FRAME_SPILLED + 4
    ssai 16
    j .Lstore
end_function mpk_mac16_slide_along

#endif
