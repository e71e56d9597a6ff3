/* Two pixels by four channels, or one pixel where only one is left. Eight sums take every even register.

   For each block:
   1. vmladav multiplies 16 inputs by 16 weights and adds them all up. The tails start the sums, and the chunks follow.
   2. Each pixel's four sums move into a vector, and get their biases.
   3. vqrdmulh and vrshl are the two roundings. The rectified mode goes straight through them, and the others take a
      detour for left shifts, for the ties of negative values and for the weights' offset.
   4. The outputs are clamped, and stored under a predicate that leaves out the lanes past the last channel.

   r1: blocks    r3: output    r5: channels left    r7: chunks left    r9, r11: inputs
   q4, q5: lowest and highest output    q6, q7: the inputs' tails, with zeros after them */
#include "helium.inc"
#ifdef MPK_ON_ARMV81M

    /* The frame. */
    .equ CHUNKS, 0 /* then the two inputs, and the tail's bytes */
    .equ INPUTS, 4
    .equ NEXT_OUTPUT, 16 /* then the pixels left */
    .equ MORE_PARAMS, 24 /* those after the mode */
    .equ BLOCKS, 28 /* then the channels */
    .equ DEPTH, 36
    .equ OUTPUT_STEP, 40
    .equ MODE_AND_ZERO, 44
    .equ CORRECTIONS, 52 /* for each pixel, its inputs' sum times the weights' offset */
    .equ FRAME, 60

/* The load runs on into what follows in the block, which the inputs' zeros cancel. */
.macro weigh_tail pixels, first, second
    vldrb.u8 q2, [r1]
    add r1, lr
    vmladav.s8 \first, q6, q2
.if \pixels == 2
    vmladav.s8 \second, q7, q2
.endif
.endm

.macro weigh_channel pixels, first, second, weights
    vldrb.u8 \weights, [r1], #16
    vmladava.s8 \first, q0, \weights
.if \pixels == 2
    vmladava.s8 \second, q1, \weights
.endif
.endm

.macro weigh_chunk pixels
    vldrb.u8 q0, [r9], #16
    vldrb.u8 q2, [r1], #16
    vmladava.s8 r0, q0, q2
.if \pixels == 2
    vldrb.u8 q1, [r11], #16
    vmladava.s8 r8, q1, q2
.endif
    weigh_channel \pixels, r2, r10, q3
    weigh_channel \pixels, r4, r12, q2
    weigh_channel \pixels, r6, lr, q3
.endm

/* Applies an instruction to each pixel's sums. */
.macro both pixels, instruction, operand
    \instruction q0, q0, \operand
.if \pixels == 2
    \instruction q1, q1, \operand
.endif
.endm

.macro sum_block pixels
    ldm sp, {r7, r9, r11, lr}
    weigh_tail \pixels, r0, r8
    weigh_tail \pixels, r2, r10
    weigh_tail \pixels, r4, r12
    weigh_tail \pixels, r6, lr
.if \pixels == 2
    /* lr holds a sum, so this loop counts for itself, two chunks at a time. */
    cbz r7, 13f
    tst r7, #1
    bne 12f
11: weigh_chunk 2
12: weigh_chunk 2
    subs r7, #2
    bgt 11b
13: vmov q1[2], q1[0], r8, r12
    vmov q1[3], q1[1], r10, lr
.else
    wls lr, r7, 13f
11: weigh_chunk 1
    le lr, 11b
13:
.endif
    vmov q0[2], q0[0], r0, r4
    vmov q0[3], q0[1], r2, r6
.endm

/* Works the corrections out in the first block, before any output can cover the inputs. */
.macro correct pixels
    ldr r4, [sp, #BLOCKS + 4]
    cmp r4, r5
    bne 13f
    ldm sp, {r7, r9, r11}
    vaddv.s8 r8, q6
    vaddv.s8 r10, q7
    wls lr, r7, 12f
11: vldrb.u8 q2, [r9], #16
    vaddva.s8 r8, q2
.if \pixels == 2
    vldrb.u8 q3, [r11], #16
    vaddva.s8 r10, q3
.endif
    le lr, 11b
12: ldr r4, [sp, #MORE_PARAMS]
    ldr r4, [r4]
    mul r8, r8, r4
    mul r10, r10, r4
    strd r8, r10, [sp, #CORRECTIONS]
13: ldrd r8, r10, [sp, #CORRECTIONS]
    vadd.i32 q0, q0, r8
.if \pixels == 2
    vadd.i32 q1, q1, r10
.endif
.endm

/* Leaves for `done` after the last block. */
.macro all_blocks pixels, done
    ldrd r1, r5, [sp, #BLOCKS]
1:  sum_block \pixels
    vldrw.u32 q2, [r1], #16
    ldrd r0, r2, [sp, #MODE_AND_ZERO]
    both \pixels, vadd.i32, q2
    cbnz r0, 3f
    vldrw.u32 q2, [r1], #RESCALE_BYTES
    both \pixels, vqrdmulh.s32, q2
    vldrb.s32 q3, [r1, #RESCALE_SHIFTS - RESCALE_BYTES]
2:  both \pixels, vrshl.s32, q3
    both \pixels, vadd.i32, r2
    both \pixels, vmax.s32, q4
    both \pixels, vmin.s32, q5
    vctp.32 r5
.if \pixels == 2
    ldr r4, [sp, #OUTPUT_STEP]
    add r4, r3
    vpstt
    vstrbt.32 q1, [r4]
.else
    vpst
.endif
    vstrbt.32 q0, [r3], #4
    subs r5, #4
    bgt 1b
    b \done

    /* The detour. r6: the rescale */
3:  mov r6, r1
    cmp r0, #MODE_ONE_RESCALE
    bhi 5f
    ite ne
    addne r1, #RESCALE_BYTES
    ldreq r6, [sp, #MORE_PARAMS]
4:  vldrb.s32 q3, [r6, #RESCALE_SHIFTS]
    split_shifts q3, q2
    both \pixels, vshl.s32, q2
    vldrw.u32 q2, [r6]
    both \pixels, vqrdmulh.s32, q2
    lower_negatives q0, q3, q2
.if \pixels == 2
    lower_negatives q1, q3, q2
.endif
    b 2b

5:  correct \pixels
    adds r1, #RESCALE_BYTES
    b 4b
.endm

begin_function mpk_helium_multiply
    push {r4-r11, lr}
    vpush {d8-d15}
    fields_from_start PRODUCT_PARAMS, PRODUCT_BLOCKS, PRODUCT_CHANNELS, PRODUCT_DEPTH, PRODUCT_OUTPUT_STEP
    ldm r0, {r4-r8}
    consecutive_fields FILTER_LOW, FILTER_HIGH
    ldrd r9, r10, [r4, #FILTER_LOW]
    vdup.32 q4, r9
    vdup.32 q5, r10
    ldr r9, [r4, #FILTER_MODE]
    ldr r10, [r4, #FILTER_OUTPUT_ZERO]
    adds r4, #FILTER_OPTIONAL
    push {r2-r12} /* the last two only make room for the corrections */
    subs r4, r1, r7 /* each tile starts one depth after the last one's second input */
    subs r0, r7, #1
    lsrs r0, r0, #4
    sub r7, r7, r0, lsl #4
    push {r0, r1, r4, r7}

.Lnext_tile:
    ldrd r3, r0, [sp, #NEXT_OUTPUT]
    ldrd r6, r8, [sp, #DEPTH]
    ldm sp, {r7, r9, r11, lr}
    add r9, r11, r6
    add r11, r9, r6
    strd r9, r11, [sp, #INPUTS]
    vctp.8 lr
    add r9, r9, r7, lsl #4
    subs r0, #2
    blt .Lless_than_two
    add r8, r3, r8, lsl #1
    strd r8, r0, [sp, #NEXT_OUTPUT]
    add r11, r9, r6
    vpstt
    vldrbt.u8 q6, [r9]
    vldrbt.u8 q7, [r11]
    all_blocks 2, .Lnext_tile

.Lless_than_two:
    adds r0, #1
    bne .Ldone
    vpst
    vldrbt.u8 q6, [r9]
    all_blocks 1, .Ldone

.Ldone:
    add sp, #FRAME
    vpop {d8-d15}
    pop {r4-r11, pc}
end_function mpk_helium_multiply
#endif
