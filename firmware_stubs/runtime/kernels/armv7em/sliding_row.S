/* One output row of a 3x3 depthwise convolution, a channel at a time, with that channel's weights in registers.

   It is a filter in the *transposed form*. Each column of three inputs is loaded once, and at once multiplied by all
   three columns of weights, for the three windows that it lies in:

       window x - 1   [ . . c ]         the column c finishes this one's sum,
       window x         [ . c . ]       adds to this one's,
       window x + 1       [ c . . ]     and starts this one's from the bias.

   So only two sums last from one column to the next, and no input does. With a stride of 2, the columns take turns:
   one is a window's middle, and the next is its right column and the next window's left. Then only one sum lasts.

   A column's upper two inputs share a word, so a column times a column takes one smlad and one single product.

   r0: upper inputs    r1: spare, and the finished sum    r2: lowest input
   r3: the column's offset from the job's rows, which counts up to 0    r4: output    r6: the job's steps    r7: bias
   r8, r9, r10: the upper weights of the left, middle and right column    r11: the lowest of the left and the middle
   r5: the shift, and above it the lowest of the right    lr: the sum of one column    r12: the sum of two
   With a stride of 2, lr holds both sums in turn, and r12 the multiplier. */
#include "dsp.inc"
#ifdef MPK_ON_ARMV7EM

/* The frame is a copy of the job, in which `blocks` moves on and `multiplier` is the current channel's. */
    fields_from_start SLIDING_JOB_TOP_ROW, SLIDING_JOB_MIDDLE_ROW, SLIDING_JOB_BOTTOM_ROW, SLIDING_JOB_ZERO_POINT, \
        SLIDING_JOB_MULTIPLIER, SLIDING_JOB_BLOCKS, SLIDING_JOB_WEIGHT_OFFSETS, SLIDING_JOB_BLOCKS_END, \
        SLIDING_JOB_COLUMN_REWIND, SLIDING_JOB_OUTPUT_REWIND, SLIDING_JOB_EDGES, SLIDING_JOB_PADDING, \
        SLIDING_JOB_PADS_RIGHT, SLIDING_JOB_UPPER_PADDED, SLIDING_JOB_BOTTOM_PADDED, SLIDING_JOB_STEPS
    .equ FRAME, SLIDING_JOB_STEPS

.macro load_column
    ldm sp, {r0-r2}
    ldrsb r0, [r0, r3]
    ldrsb r1, [r1, r3]
    ldrsb r2, [r2, r3]
    pkhbt r0, r0, r1, lsl #16
.endm

.macro next_column
    adds r3, r3, r6, lsr #16
.endm

/* Each adds a column of inputs times one column of weights to a sum. The left comes last, as it overwrites r0. */
.macro as_left upper=r0, lowest=r2
    smlad r0, \upper, r8, r7
    smlabb lr, \lowest, r11, r0
.endm

.macro as_middle sum
    smlad \sum, r0, r9, lr
    smlabt \sum, r2, r11, \sum
.endm

.macro as_right sum, upper=r0, lowest=r2
    smlad r1, \upper, r10, \sum
    smlabt r1, \lowest, r5, r1
.endm

/* r0: blocks    r2: weight offsets    r5: their end    r7, r8: the rewinds    r12: edges    lr: padding */
.macro load_channel_fields
    add r0, sp, #SLIDING_JOB_BLOCKS
    ldm r0, {r0, r2, r5, r7, r8, r12, lr}
.endm

/* A row in the padding adds the same to every sum. So that goes into the bias, and the row's weights become 0.
   It does so where the sign flag is set, and leaves the flags alone. */
.macro drop_padded_rows
    bpl 8f
    ldrd r0, r1, [sp, #SLIDING_JOB_UPPER_PADDED] /* and the bottom's */
    cbz r0, 7f
    and r2, lr, r0
    .irp weights, r8, r9, r10
    smlad r7, r2, \weights, r7
    bic \weights, \weights, r0
    .endr
7:  cbz r1, 8f
    smlad r7, lr, r11, r7
    smlabt r7, lr, r5, r7
    mov r11, #0
    uxtb r5, r5
8:
.endm

/* Copies the job, and starts the loop over channels at 1, which takes in a block and widens its weights. */
.macro begin_sliding name
begin_function \name
    push {r4-r11, lr}
    mov lr, r1
    mov r4, r2
    add r1, r0, #SLIDING_JOB_OUTPUT_REWIND
    ldm r1, {r1-r3, r5-r8}
    push {r1-r3, r5-r7}
    mov r6, r8
    ldm r0, {r0-r3, r5, r7-r10}
    push {r0-r3, r5, r7-r10}
    mov r3, lr
    load_channel_fields
1:  ldm r0!, {r1, r5, r7, r9, r11}
    sxtab16 r8, r2, r9
    sxtab16 r9, r2, r9, ror #8
    sxtab16 r10, r2, r11
    sxtab16 r11, r2, r11, ror #8
    lsls r12, r12, #31 /* SLIDING_PADS_ROWS goes to the sign, and SLIDING_PADS_LEFT to the carry */
.endm

.macro next_channel
    load_channel_fields
    add r3, r7
    add r4, r8
    cmp r0, r5
    bne 1b
    add sp, #FRAME
    pop {r4-r11, pc}
.endm

.macro store_output finish
    ldrd r0, r2, [sp, #SLIDING_JOB_ZERO_POINT] /* and the multiplier */
    \finish r1, r2, r5, r0
    strb r1, [r4]
.endm

.macro slide_by_1 name, finish
begin_sliding \name
    strd r1, r0, [sp, #SLIDING_JOB_MULTIPLIER] /* and the blocks */
    drop_padded_rows

    /* The first window's left column, which is most often padding, and its middle one. */
    bcc 6f
    as_left lr, lr
3:  load_column
    next_column
    as_middle r12
    as_left

    /* For each window whose right column is in the input. */
4:  load_column
    as_right r12
    as_middle r12
    as_left
    store_output \finish
    uxtah r4, r4, r6
    next_column
    bmi 4b

    /* One more, where its right column is padding. */
    ldrd r7, r1, [sp, #SLIDING_JOB_PADDING] /* and whether it is */
    cbz r1, 5f
    as_right r12, r7, r7
    store_output \finish
5:  next_channel

6:  load_column
    next_column
    as_left
    b 3b
end_function \name
.endm

slide_by_1 mpk_armv7em_slide_by_1, requantize
slide_by_1 mpk_armv7em_slide_by_1_rectified, requantize_rectified

/* A stride of 2 saves fewer loads. It pays only with a zero point of -128, which needs no register. */
begin_sliding mpk_armv7em_slide_by_2
    str r0, [sp, #SLIDING_JOB_BLOCKS]
    mov r12, r1
    drop_padded_rows

    /* The first window's left column, which is most often in the input. */
    bcs 6f
    load_column
    next_column
    as_left

    /* For each window whose right column is in the input. */
4:  load_column
    next_column
    as_middle lr
    load_column
    as_right lr
    as_left
    requantize_rectified r1, r12, r5, #-128
    strb r1, [r4]
    uxtah r4, r4, r6
    next_column
    bmi 4b

    /* One more, where its right column is padding. */
    ldrd r7, r1, [sp, #SLIDING_JOB_PADDING] /* and whether it is */
    cbz r1, 5f
    load_column
    as_middle lr
    as_right lr, r7, r7
    requantize_rectified r1, r12, r5, #-128
    strb r1, [r4]
5:  next_channel

6:  as_left lr, lr
    b 4b
end_function mpk_armv7em_slide_by_2
#endif
