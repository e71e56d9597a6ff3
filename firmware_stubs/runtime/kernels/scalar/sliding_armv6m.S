/* mpk_slide_along for Armv6-M. sliding.c explains the method, and estimate.h the rescaling.

   There are too few registers for the weights, so they lie in the frame as words, in the order in which the loop with
   a stride of 1 reads them. Outputs are kept 256 too high, as in finish_armv6m.S.

   r0 to r2: a column of inputs; r5: a sum; r6: a place in the frame; r7: the index; r8: the sum that is begun; r9: the
   one that lacks only its right column; r10: the output; r11: the bias; r12, lr: the output's and the input's step. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_ARMV6M

#define FRAME_ENDS 0
#define FRAME_RIGHT 12 /* the weights, by column */
#define FRAME_MIDDLE 24
#define FRAME_LEFT 36
#define FRAME_LIMIT 48 /* then the factor and the rounding */
#define FRAME_HIGHEST 60
#define FRAME_LOWEST 64
#define FRAME_HALF 68      /* a step above the zero point */
#define FRAME_RELU 72      /* the output for every negative sum, or 0 where they have to be rescaled */
#define FRAME_RECTIFIED 76 /* the same, or 0 in a marked channel */
#define FRAME_COPY 80      /* of the row's other fields */
#define FRAME (FRAME_COPY + 48)
#define ROW(field) (FRAME_COPY + field - SLIDING_PADDED_ROWS)

/* Leaves r6 at the right column's weights. */
.macro load_column
    mov r6, sp
    ldm r6!, {r0-r2}
    ldrsb r0, [r0, r7]
    ldrsb r1, [r1, r7]
    ldrsb r2, [r2, r7]
    add r7, lr
.endm

/* Weighs the column with the weights at r6. Leaves that in `result`, and overwrites the rest of r3 to r5. */
.macro weigh result=r5, other=r3
    ldm r6!, {r3-r5}
    muls r3, r0
    muls r4, r1
    muls r5, r2
    adds \result, r4
    adds \result, \other
.endm

/* Adds the column, as the middle of a window, to the sum that is begun. */
.macro weigh_middle
    add r6, sp, #FRAME_MIDDLE
    weigh
    add r8, r5
.endm

/* Weighs a column of the padding, and adds a sum to that, in r5. */
.macro weigh_padding weights, addend
    add r6, sp, #\weights
    ldm r6!, {r3-r5}
    adds r5, r3
    adds r5, r4
    ldr r4, [sp, #ROW(SLIDING_PARAMS)]
    ldr r4, [r4, #PARAM_INPUT_ZERO]
    muls r5, r4
    add r5, \addend
.endm

.macro load_steps
    ldr r2, [sp, #ROW(SLIDING_INPUT_STEP)]
    mov lr, r2
    ldr r2, [sp, #ROW(SLIDING_OUTPUT_STEP)]
    mov r12, r2
.endm

/* Takes the sum in r5, with r6 at the limit. Goes on after its end where only the tail is left. */
.macro finish stride
.Lfinish\stride:
    cmp r5, #0
    blt .Lnegative\stride
    ldm r6!, {r0-r2, r4}
    cmp r5, r0
    bhs .Ldoubt\stride
    muls r1, r5
    adds r1, r2
    adds r2, r1, r5
    lsrs r1, #22
    lsrs r2, #22
    cmp r1, r2
    bne .Ldoubt\stride
    cmp r1, r4
    bhi .Lhighest\stride
.Lstore\stride:
    mov r0, r10
    strb r1, [r0]
    add r10, r12
.Lnext\stride:
    cmp r7, #0
    blt .Lloop\stride
    ldr r0, [sp, #ROW(SLIDING_TAIL_BYTES)]
    cmp r7, r0
    blt 1f
    b .Lnext_channel
1:
.endm

/* A negative sum's rounding is the mirror image, about half a step above the zero point. */
.macro exceptions stride
.Lnegative\stride:
    ldr r1, [sp, #FRAME_RECTIFIED]
    cmp r1, #0
    bne .Lstore\stride
    ldm r6!, {r0-r2}
    cmn r5, r0
    bcc .Ldoubt\stride
    muls r1, r5
    subs r1, r2
    ldr r2, [sp, #FRAME_HALF]
    adds r1, r2
    adds r1, r2
    adds r2, r1, r5
    asrs r1, #22
    asrs r2, #22
    cmp r1, r2
    bne .Ldoubt\stride
    ldr r4, [sp, #FRAME_LOWEST]
    cmp r1, r4
    bge .Lstore\stride
.Lhighest\stride: /* or lowest */
    movs r1, r4
    b .Lstore\stride
.Ldoubt\stride:
    ldr r0, [sp, #ROW(SLIDING_PARAMS)]
    movs r1, r5
    ldr r3, [sp, #ROW(SLIDING_BLOCK)]
    ldr r2, [r3, #SLIDING_BLOCK_MULTIPLIER]
    ldr r3, [r3, #SLIDING_BLOCK_ROWS]
    asrs r3, #24
    bl mpk_finish_exactly
    movs r1, r0
    load_steps
    b .Lstore\stride
.endm

/* One byte of each of the three rows in r2 to r4, as signed words at r6. */
.macro widen byte
    lsls r0, r2, #24 - 8 * \byte
    lsls r1, r3, #24 - 8 * \byte
    lsls r5, r4, #24 - 8 * \byte
    asrs r0, #24
    asrs r1, #24
    asrs r5, #24
    stm r6!, {r0, r1, r5}
.endm

begin_function mpk_slide_along
    save_registers
    sub sp, #FRAME
    fields_from_start SLIDING_ENDS, SLIDING_ENDS + 4, SLIDING_ENDS + 8, SLIDING_PADDED_ROWS
    mov r1, sp
    ldm r0!, {r2-r4}
    stm r1!, {r2-r4}
    add r1, sp, #FRAME_COPY
    .rept 2
    ldm r0!, {r2-r7}
    stm r1!, {r2-r7}
    .endr
    load_steps
    ldr r0, [sp, #ROW(SLIDING_PARAMS)]
    adds r0, #PARAM_OUTPUT_ZERO
    consecutive_fields PARAM_OUTPUT_ZERO, PARAM_LOW, PARAM_HIGH
    ldm r0!, {r3-r5}
    movs r0, #1
    lsls r0, #8
    adds r1, r5, r0
    adds r2, r4, r0
    adds r3, r0
    movs r4, #0
    cmp r2, r3
    bne 1f
    movs r4, r2
1:  lsls r3, #1
    adds r3, #1
    lsls r3, #21
    add r0, sp, #FRAME_HIGHEST
    stm r0!, {r1-r4}
    add r6, sp, #ROW(SLIDING_INDEX)
    ldm r6!, {r3-r5}
    b .Lchannel

    /* Moves each padded row's weights into the bias. r0: its bits; r6: the row's weight in the right column. */
.Lpadded_rows:
    add r6, sp, #FRAME_RIGHT
    ldr r1, [sp, #ROW(SLIDING_PARAMS)]
    ldr r1, [r1, #PARAM_INPUT_ZERO]
    movs r2, #0
1:  lsrs r0, #1
    bcc 2f
    .irp column, 0, 12, 24
    ldr r3, [r6, #\column]
    str r2, [r6, #\column]
    muls r3, r1
    add r11, r3
    .endr
2:  adds r6, #4
    cmp r0, #0
    bne 1b
    b .Lfirst_column

.Lweight_zero:
    add r4, sp, #FRAME_RIGHT
    movs r5, r4
1:  ldm r4!, {r0-r2}
    .irp weight, r0, r1, r2
    subs \weight, r3
    .endr
    stm r5!, {r0-r2}
    cmp r4, r6
    bne 1b
    b .Lcentred

.Lnext_channel:
    ldr r7, [sp, #ROW(SLIDING_CHANNELS)]
    subs r7, #1
    bne 1f
    add sp, #FRAME
    restore_and_return
1:  add r6, sp, #ROW(SLIDING_INDEX)
    consecutive_fields SLIDING_INDEX, SLIDING_BLOCK, SLIDING_OUTPUT, SLIDING_CHANNELS
    ldm r6!, {r3-r5}
    ldr r2, [sp, #ROW(SLIDING_DEPTH_MULTIPLIER)]
    adds r3, #1
    adds r5, r2
    movs r1, #SLIDING_BLOCK_BYTES
    muls r2, r1
    adds r4, r2
    subs r6, #12
    stm r6!, {r3-r5, r7}

    /* r3: the index; r4: the block; r5: the output. */
.Lchannel:
    movs r7, r3
    mov r10, r5
    fields_from_start SLIDING_BLOCK_BIAS, SLIDING_BLOCK_MULTIPLIER, SLIDING_BLOCK_ROWS
    ldm r4, {r0-r4}
    mov r11, r0
    asrs r0, r1, #31
    adds r0, #1 /* 0 in a marked channel, where the limit then leaves every sum in doubt */
    ldr r5, [sp, #FRAME_RELU]
    muls r5, r0
    str r5, [sp, #FRAME_RECTIFIED]
    asrs r5, r2, #24
    movs r6, #9
    subs r6, r5 /* the bits to drop */
    lsls r0, r6
    lsrs r1, r6
    movs r5, #1
    lsls r5, #30
    lsrs r5, r6
    ldr r6, [sp, #FRAME_HALF]
    adds r5, r6
    add r6, sp, #FRAME_LIMIT
    stm r6!, {r0, r1, r5}
    add r6, sp, #FRAME_RIGHT
    widen 2
    widen 1
    sxtb r0, r2
    sxtb r1, r3
    sxtb r5, r4
    stm r6!, {r0, r1, r5}
    asrs r3, #24 /* the weights' zero point */
    bne .Lweight_zero
.Lcentred:
    ldr r0, [sp, #ROW(SLIDING_PADDED_ROWS)]
    cmp r0, #0
    bne .Lpadded_rows

.Lfirst_column:
    ldr r0, [sp, #ROW(SLIDING_PAD_LEFT)]
    cmp r0, #0
    beq .Lunpadded
    weigh_padding FRAME_LEFT, r11
.Lbegun:
    mov r8, r5
    ldr r0, [sp, #ROW(SLIDING_STRIDE)]
    cmp r0, #1
    beq 1f
    b .Lnext2
1:  load_column
    weigh_middle
    mov r9, r8
    weigh
    add r5, r11
    mov r8, r5
    b .Lnext1
.Lunpadded:
    load_column
    add r6, sp, #FRAME_LEFT
    weigh
    add r5, r11
    b .Lbegun

.Lloop1:
    load_column
    weigh
    add r9, r5
    weigh
    add r8, r5
    weigh r3, r5
    add r3, r11
    mov r5, r9
    mov r9, r8
    mov r8, r3
    finish 1
    add r7, lr
    weigh_padding FRAME_RIGHT, r9
    add r6, sp, #FRAME_LIMIT
    b .Lfinish1
    exceptions 1

.Lloop2:
    load_column
    weigh_middle
    load_column
    weigh
    add r8, r5
    add r6, sp, #FRAME_LEFT
    weigh r3, r5
    add r3, r11
    mov r5, r8
    mov r8, r3
    finish 2
    load_column
    weigh_middle
    weigh_padding FRAME_RIGHT, r8
    add r6, sp, #FRAME_LIMIT
    b .Lfinish2
    exceptions 2
end_function mpk_slide_along
#endif
