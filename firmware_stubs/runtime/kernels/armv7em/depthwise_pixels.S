/* Four channels at a time. Each has its own inputs, so the two products of an smlad must come from two taps:
   1. A word from each tap holds its four channels: s0 s1 s2 s3 and t0 t1 t2 t3.
   2. pkhbt and pkhtb interleave their halves, to s0 s1 t0 t1 and s2 s3 t2 t3. The weights are stored in that order.
   3. sxtb16 takes bytes 0 and 2 of such a word, or after a rotation 1 and 3. Those are both taps of one channel.
   An odd tap goes first, by itself.

   r0: blocks    r1: origin, at the block's first channel    r2: taps    lr: output
   r3 to r6: sums    r7 to r12: spare */
#include "dsp.inc"
#ifdef MPK_ON_ARMV7EM

    /* The frame. */
    .equ ZERO_POINT, 0
    .equ LAST_BLOCK, 4   /* of this pixel, in the output */
    .equ NEXT_PIXEL, 8   /* pixels left, blocks, and the steps of the output and the origin from the last block */
    .equ TAPS, 24        /* then their count */
    .equ OUTPUT, 32
    .equ PIXEL_BYTES, 36
    .equ WEIGHT_OFFSETS, 40
    .equ FRAME, 44

/* `offsets` names the register that holds them, if the weights have any. */
.macro widen_weights to, from, rotation, offsets
    .ifb \offsets
    sxtb16 \to, \from, ror #\rotation
    .else
    sxtab16 \to, \offsets, \from, ror #\rotation
    .endif
.endm

/* r7: the tap's offset    r10: its weights */
.macro one_tap offsets
    ldr r7, [r1, r7]
    sxtb16 r8, r7
    widen_weights r9, r10, 0, \offsets
    smlabb r3, r8, r9, r3
    smlatt r5, r8, r9, r5
    sxtb16 r8, r7, ror #8
    widen_weights r9, r10, 8, \offsets
    smlabb r4, r8, r9, r4
    smlatt r6, r8, r9, r6
.endm

.macro two_channels first, second, inputs, weights, offsets
    sxtb16 r7, \inputs
    widen_weights r12, \weights, 0, \offsets
    smlad \first, r7, r12, \first
    sxtb16 r7, \inputs, ror #8
    widen_weights r12, \weights, 8, \offsets
    smlad \second, r7, r12, \second
.endm

/* r7, r8: the taps' offsets */
.macro two_taps offsets
    ldr r7, [r1, r7]
    ldr r8, [r1, r8]
    pkhbt r9, r7, r8, lsl #16
    pkhtb r8, r8, r7, asr #16
    .ifb \offsets
    ldm r0!, {r10, r11}
    two_channels r3, r4, r9, r10
    two_channels r5, r6, r8, r11
    .else
    ldr r10, [r0], #4
    two_channels r3, r4, r9, r10, \offsets
    ldr r10, [r0], #4
    two_channels r5, r6, r8, r10, \offsets
    .endif
.endm

/* A 3x3 window, with no loop. */
.macro nine_taps
    ldm r0!, {r3-r6, r10}
    ldr r7, [r2]
    one_tap
    .irp offset, 4, 12, 20, 28
    ldrd r7, r8, [r2, #\offset]
    two_taps
    .endr
.endm

.macro any_taps offsets
    ldm r0!, {r3-r6}
    str lr, [sp, #OUTPUT]
    ldrd r2, lr, [sp, #TAPS]
    lsrs lr, lr, #1
    bcc 5f
    ldr r10, [r0], #4
    ldr r7, [r2], #4
    one_tap \offsets
5:  beq 7f
6:  ldrd r7, r8, [r2], #8
    two_taps \offsets
    subs lr, lr, #1
    bne 6b
7:  ldr lr, [sp, #OUTPUT]
.endm

.macro offset_taps
    ldr r11, [sp, #WEIGHT_OFFSETS]
    any_taps r11
.endm

/* All blocks of all pixels: `taps` sums a block, and `finish` requantizes each sum.
   any_taps loads r2 afresh, so it is spare for requantize_any. */
.macro pixels taps, finish
1:  \taps
    ldm r0!, {r7-r11}
    ldr r12, [sp, #ZERO_POINT]
    \finish r3, r7, r11, r12, r2
    lsr r7, r11, #8
    \finish r4, r8, r7, r12, r2
    lsrs r7, r7, #8
    \finish r5, r9, r7, r12, r2
    lsrs r7, r7, #8
    \finish r6, r10, r7, r12, r2
    ldr r7, [sp, #LAST_BLOCK]
    strb r4, [lr, #1]
    strb r5, [lr, #2]
    strb r6, [lr, #3]
    strb r3, [lr], #4
    adds r1, #4
    subs r3, lr, r7
    bls 1b
    /* The last block starts early where the channels do not divide by four. */
    sub lr, lr, r3
    subs r1, r1, r3
    cmp r3, #4
    bne 1b
    /* On to the next pixel, and back to the first block. */
    add r3, sp, #NEXT_PIXEL
    ldm r3, {r3-r6}
    mov r0, r4
    add lr, r5
    add r1, r6
    ldr r4, [sp, #PIXEL_BYTES]
    add r7, r4
    subs r3, #1
    strd r7, r3, [sp, #LAST_BLOCK]
    bne 1b
    add sp, #FRAME
    pop {r4-r11, pc}
.endm

begin_function mpk_armv7em_depthwise_pixels
    push {r4-r11, lr}
    mov lr, r2
    fields_from_start DEPTHWISE_JOB_BLOCKS, DEPTHWISE_JOB_TAPS, DEPTHWISE_JOB_TAP_COUNT, DEPTHWISE_JOB_ZERO_POINT, \
        DEPTHWISE_JOB_CHANNELS, DEPTHWISE_JOB_OUTPUT_STEP, DEPTHWISE_JOB_INPUT_STEP, DEPTHWISE_JOB_ANY_SHIFT, \
        DEPTHWISE_JOB_WEIGHT_OFFSETS
    ldm r0, {r0, r2, r4-r8, r11, r12}
    subs r6, #4
    push {r2, r4, r6, r7, r12}
    sub r9, r7, r6
    sub r10, r8, r6
    mov r8, r0
    push {r3, r8-r10}
    add r6, lr
    push {r5, r6}
    /* Three copies of the loop: for nine taps, for any number, and for any shift and weights with an offset. */
    cmp r11, #0
    bne 3f
    cmp r4, #9
    bne 2f
    pixels nine_taps, requantize
2:  pixels any_taps, requantize
3:  pixels offset_taps, requantize_any
end_function mpk_armv7em_depthwise_pixels
#endif
