/* scalar_dense for Armv6-M. dense.c explains the three totals, and estimate.h the rescaling.

   Swapping the bytes of each halfword takes one instruction, where picking out the odd bytes takes two. So the third
   total is `swapped` here, and 2^8 * whole - swapped = (2^16 - 1) * odd. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_ARMV6M

/* The frame holds a block's sums, three more words, and a copy of the pixel. */
#define FRAME_LEFT 16   /* of the inputs, after this chunk */
#define FRAME_LOWEST 20 /* output, 256 too high */
#define FRAME_FLOOR 24  /* sums below this give the lowest output */
#define FRAME_PIXEL 28
#define FRAME (FRAME_PIXEL + 32)

/* r0: the input; r8: whole; r9: upper; r10: swapped. */
.macro multiply word
    rev16 r1, \word
    muls r1, r0
    add r10, r1
    lsrs r1, \word, #16
    muls r1, r0
    add r9, r1
    muls \word, r0
    add r8, \word
.endm

/* r4 counts up to zero, and sets the flags; r5: the weights; r6: the end of the chunk's inputs; r7: a byte after it. */
.macro multiply_two
    ldm r5!, {r2, r3}
    ldrsb r0, [r6, r4]
    multiply r2
    ldrsb r0, [r7, r4]
    multiply r3
    adds r4, #2
.endm

/* From the totals to the four sums, in r0 to r3. */
.macro separate
    mov r0, r8
    mov r2, r10
    mov r3, r9
    lsls r1, r0, #8
    subs r2, r1, r2 /* (2^16 - 1) * odd, whose low half is that of -S1 */
    lsls r1, r3, #16
    subs r1, r0, r1 /* S0 + 2^8 * S1 */
    lsls r0, r2, #8
    adds r0, r1
    lsls r0, #8
    asrs r0, #8
    subs r1, r0
    asrs r1, #8
    adds r2, r1
    lsls r4, r1, #16
    subs r2, r4 /* -2^16 * S3 */
    lsls r4, r3, #8
    adds r2, r4
    asrs r2, #8
    subs r3, r2
    asrs r3, #8
.endm

/* Outputs are kept 256 too high, as in finish_armv6m.S. r11: half a step above the zero point; r12: the highest. */
.macro load_limits
    ldr r0, [sp, #FRAME_PIXEL + DENSE_PARAMS]
    adds r0, #PARAM_OUTPUT_ZERO
    consecutive_fields PARAM_OUTPUT_ZERO, PARAM_LOW, PARAM_HIGH
    ldm r0!, {r1, r2, r3}
    subs r0, r1, r2
    beq 1f
    movs r0, #1
    lsls r0, #31
1:  str r0, [sp, #FRAME_FLOOR]
    movs r0, #1
    lsls r0, #8
    adds r3, r0
    mov r12, r3
    adds r2, r0
    str r2, [sp, #FRAME_LOWEST]
    adds r1, r0
    lsls r1, #1
    adds r1, #1
    lsls r1, #21
    mov r11, r1
.endm

begin_function mpk_dense_outputs
    save_registers
    fields_from_start DENSE_INPUT, DENSE_DEPTH, DENSE_EXCESS, DENSE_SHARED, DENSE_OUTPUT, DENSE_OUTPUT_END, \
        DENSE_BLOCKS, DENSE_PARAMS
    ldm r0, {r0-r7}
    push {r0-r7}
    sub sp, #FRAME_PIXEL
    movs r5, r6
    load_limits
.Lblock:
    ldm r5!, {r0-r3}
    ldr r4, [sp, #FRAME_PIXEL + DENSE_EXCESS]
    .irp sum, r0, r1, r2, r3
    subs \sum, r4
    .endr
    mov r4, sp
    stm r4!, {r0-r3}
    ldr r6, [sp, #FRAME_PIXEL + DENSE_INPUT]
    ldr r7, [sp, #FRAME_PIXEL + DENSE_DEPTH]

    /* The first chunk is the short one, and its first inputs are those that do not make up eight. */
.Lchunk:
    subs r4, r7, #1
    uxtb r4, r4
    mvns r4, r4
    adds r7, r4
    str r7, [sp, #FRAME_LEFT]
    subs r6, r4
    adds r7, r6, #1
    movs r0, #0
    mov r8, r0
    mov r9, r0
    mov r10, r0
    lsls r0, r4, #29
    beq 2f
1:  ldm r5!, {r2}
    ldrsb r0, [r6, r4]
    multiply r2
    adds r4, #1
    beq 3f
    lsls r0, r4, #29
    bne 1b
2:  .rept 4
    multiply_two
    .endr
    bne 2b
3:  separate
    .set .Lat, 0
    .irp sum, r0, r1, r2, r3
    ldr r4, [sp, #.Lat]
    adds \sum, r4
    .set .Lat, .Lat + 4
    .endr
    mov r4, sp
    stm r4!, {r0-r3}
    ldr r7, [sp, #FRAME_LEFT]
    cmp r7, #0
    beq 4f
    b .Lchunk

    /* r4: the lane's sum; r5: from there to its multiplier; r6: its output; r7: from there to its shift; r8: the end of
       the block's outputs; r9: the floor; r10: the next block. */
4:  ldr r7, [sp, #FRAME_PIXEL + DENSE_SHARED]
    cmp r7, #0
    bne 5f
    movs r7, r5
    adds r5, #SCALES_BYTES
5:  mov r10, r5
    ldr r6, [sp, #FRAME_PIXEL + DENSE_OUTPUT]
    ldr r1, [sp, #FRAME_PIXEL + DENSE_OUTPUT_END]
    adds r0, r6, #4
    str r0, [sp, #FRAME_PIXEL + DENSE_OUTPUT]
    cmp r0, r1
    bls 6f
    movs r0, r1
6:  mov r8, r0
    ldr r0, [sp, #FRAME_FLOOR]
    mov r9, r0
    mov r4, sp
    subs r5, r7, r4
    subs r7, r6
    adds r7, #SCALES_SHIFTS
.Llane:
    ldr r2, [r4, r5]
    ldm r4!, {r0}
    cmp r2, #0
    blt .Ldoubt
    cmp r0, r9
    blt .Llowest
    ldrsb r1, [r6, r7]
    movs r3, #9
    subs r3, r1 /* the bits to drop */
    lsrs r2, r3
    muls r2, r0
    add r2, r11
    movs r1, r0
    lsrs r1, r3
    bne .Lunusual
    movs r1, #1
    lsls r1, #30
    lsrs r1, r3
    adds r1, r2
    adds r0, r1
    lsrs r1, #22
    lsrs r0, #22
    cmp r0, r1
    bne .Ldoubt
    cmp r1, r12
    bhi .Lhighest
.Lstore:
    strb r1, [r6]
    adds r6, #1
    cmp r6, r8
    bne .Llane
.Lblock_done:
    mov r5, r10
    ldr r0, [sp, #FRAME_PIXEL + DENSE_OUTPUT_END]
    cmp r6, r0
    beq 7f
    b .Lblock
7:  add sp, #FRAME
    restore_and_return

    /* After a ReLU, about half of all sums come here. */
.Llowest:
    ldr r1, [sp, #FRAME_LOWEST]
    strb r1, [r6]
    adds r6, #1
    cmp r6, r8
    bne .Llane
    b .Lblock_done
.Lhighest:
    mov r1, r12
    b .Lstore

    /* The sum is too large, or negative. Then its rounding is the mirror image. */
.Lunusual:
    mvns r1, r0
    lsrs r1, r3
    bne .Ldoubt
    movs r1, #1
    lsls r1, #30
    lsrs r1, r3
    subs r1, r2, r1
    adds r0, r1
    asrs r1, #22
    asrs r0, #22
    cmp r0, r1
    bne .Ldoubt
    ldr r0, [sp, #FRAME_LOWEST]
    cmp r1, r0
    bge .Lstore
    b .Llowest

.Ldoubt:
    mov r0, r12
    str r0, [sp, #FRAME_LEFT] /* which is free until the next block */
    ldr r0, [sp, #FRAME_PIXEL + DENSE_PARAMS]
    subs r2, r4, #4
    ldr r1, [r2]
    ldr r2, [r2, r5]
    ldrsb r3, [r6, r7]
    bl mpk_finish_exactly
    ldr r1, [sp, #FRAME_LEFT]
    mov r12, r1
    movs r1, r0
    b .Lstore
end_function mpk_dense_outputs
#endif
