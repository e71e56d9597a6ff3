/* One pixel by four channels at a time. Pairs work as in convolution_tiles.S.

   r0: blocks    r1: input    lr: groups left    r2 to r5: weights    r6, r7: widened inputs    r8 to r11: sums */
#include "dsp.inc"
#ifdef MPK_ON_ARMV7EM

    /* The frame has what a block starts from, and then what it ends with, each for one ldm.
       1. The second group's address, the first group, the starts of the four sums, and the later groups.
       2. The job's multiplier four times, its shifts, the zero point, the output's end, and the output. */
    .equ ENDING, 28
    .equ OUTPUT, 56
    .equ FRAME, 60

/* Widens the group of inputs in r7, and loads its weights. */
.macro widen
    sxtb16 r6, r7
    sxtb16 r7, r7, ror #8
    ldm r0!, {r2-r5}
.endm

.macro multiply sum, input, weights
    smlad \sum, \input, \weights, \sum
.endm

.macro pair first, mixed, even, odd
    multiply \mixed, r6, \even
    multiply \mixed, r7, \odd
    sxtb16 \even, \even
    sxtb16 \odd, \odd
    multiply \first, r6, \even
    multiply \first, r7, \odd
.endm

.macro sum_pairs
    widen
    pair r8, r9, r2, r3
    pair r10, r11, r4, r5
.endm

.macro channel sum, weights
    sxtb16 r12, \weights
    sxtb16 \weights, \weights, ror #8
    multiply \sum, r6, r12
    multiply \sum, r7, \weights
.endm

.macro sum_bytes
    widen
    channel r8, r2
    channel r9, r3
    channel r10, r4
    channel r11, r5
.endm

.macro group_of_pairs
    ldr r7, [r1], #4
    sum_pairs
.endm

.macro groups_of_pairs
    group_of_pairs
    group_of_pairs
.endm

/* Starts the sums, and takes in the first group, which the second may overlap. */
.macro start_block sum
    ldm sp, {r1, r7-r11, lr}
    \sum
.endm

/* lr: output    r12: its end    r7: its zero point    r6: shifts, the next one lowest */
.macro store_channel finish, sum, multiplier
    \finish \sum, \multiplier, r6, r7, r1
    strb \sum, [lr], #1
    cmp lr, r12
.endm

.macro store_and_go_on finish, sum, multiplier
    store_channel \finish, \sum, \multiplier
    beq 3f
    lsrs r6, r6, #8
.endm

.macro begin_dense name
begin_function \name
    push {r4-r11, lr}
    fields_from_start DENSE_JOB_BLOCKS, DENSE_JOB_CHANNELS, DENSE_JOB_SECOND_GROUP, DENSE_JOB_SHIFTS, \
        DENSE_JOB_ZERO_POINT, DENSE_JOB_MULTIPLIER, DENSE_JOB_EVEN_START, DENSE_JOB_ODD_START, DENSE_JOB_LATER_GROUPS
    mov lr, r2
    ldm r0, {r0, r2-r7, r8, r12}
    add r2, lr
    push {r2, lr}
    push {r4, r5}
    mov r4, r6
    push {r4, r6}
    push {r4, r6}
    push {r7, r8, r12}
    ldr r4, [r1]
    add r1, r3
    push {r1, r4, r7, r8}
.endm

/* Takes the rescales from the block, unless the job has one for all. Then stores, and goes back to 1 for the next. */
.macro end_dense name, finish
    add r1, sp, #ENDING
    ldm r1, {r2-r7, r12, lr}
    cbnz r6, 2f
    ldm r0!, {r2-r6}
2:  store_and_go_on \finish, r8, r2
    store_and_go_on \finish, r9, r3
    store_and_go_on \finish, r10, r4
    store_channel \finish, r11, r5
    str lr, [sp, #OUTPUT]
    bne 1b
3:  add sp, #FRAME
    pop {r4-r11, pc}
end_function \name
.endm

begin_dense mpk_armv7em_dense_pairs
1:  start_block sum_pairs
    for_groups group_of_pairs, groups_of_pairs, r2
    /* Takes the mixed sums apart, and adds the biases. */
    ldm r0!, {r2-r5}
    sub r9, r9, r8
    sub r11, r11, r10
    add r8, r2
    add r9, r3, r9, asr #8
    add r10, r4
    add r11, r5, r11, asr #8
end_dense mpk_armv7em_dense_pairs, requantize

begin_dense mpk_armv7em_dense_bytes
1:  start_block sum_bytes
    b 7f
6:  ldr r7, [r1], #4
    sum_bytes
7:  subs lr, lr, #1
    bhs 6b
    ldm r0!, {r2-r5}
    add r8, r2
    add r9, r3
    add r10, r4
    add r11, r5
end_dense mpk_armv7em_dense_bytes, requantize_any
#endif
