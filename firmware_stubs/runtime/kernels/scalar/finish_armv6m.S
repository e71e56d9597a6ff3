/* mpk_finish_quickly for Armv6-M, with the estimate that estimate.h explains. Values are kept 256 too high, which
   leaves their low byte alone and lets a logical shift read the largest.

   r2: the factor; r3: the rounding, with the zero point; r4: the size at which a sum is too large; r5: the lane's sums;
   r6: its channel; r7: the highest output; r8: the lowest; r9: sums below this give the lowest output;
   r10: half a step above the zero point; r11: 2^30; r12: the doubts; lr: the end of the channels. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_ARMV6M

#define FRAME_SHIFTS 0
#define FRAME_MULTIPLIERS 4
#define FRAME_SUMS 8
#define FRAME_PIXELS 12
#define FRAME_OUTPUTS 16
#define FRAME 32

/* The usual case: a sum that is not negative, not too large and not in doubt. */
.macro finish pixel
.Lpixel\pixel:
    ldr r0, [r5, #4 * \pixel]
    cmp r0, r4
    bhs .Lunusual\pixel
    movs r1, r0
    muls r1, r2
    adds r1, r3
    adds r0, r1
    lsrs r1, #22
    lsrs r0, #22
    cmp r0, r1
    bne .Ldoubt\pixel
    cmp r1, r7
    bhi .Lhighest\pixel
.Lstore\pixel:
    ldr r0, [sp, #FRAME_OUTPUTS + 4 * \pixel]
    strb r1, [r0, r6]
.endm

/* Sets these bits, counted from the lane's first sum. */
.macro doubt bits
    ldr r1, [sp, #FRAME_SUMS]
    subs r1, r5, r1
    lsrs r1, #2
    movs r0, #\bits
    lsls r0, r1
    add r12, r0
.endm

/* A negative sum's rounding is the mirror image, about half a step above the zero point. */
.macro exceptions pixel
.Lunusual\pixel:
    mov r1, r8
    cmp r0, r9
    blt .Lstore\pixel
    cmn r0, r4
    bcc .Ldoubt\pixel
    movs r1, r0
    muls r1, r2
    subs r1, r3
    add r1, r10
    add r1, r10
    adds r0, r1
    asrs r1, #22
    asrs r0, #22
    cmp r0, r1
    bne .Ldoubt\pixel
    cmp r1, r8
    bge .Lstore\pixel
    mov r1, r8
    b .Lstore\pixel
.Ldoubt\pixel:
    doubt (1 << \pixel)
.Lhighest\pixel:
    movs r1, r7
    b .Lstore\pixel
.endm

begin_function mpk_finish_quickly
    save_registers
    /* Build the frame. The multipliers and shifts are moved back, so that the channel can index them. */
    movs r3, r0
    adds r3, #TILE_OUTPUTS
    ldm r3!, {r4-r7}
    push {r4-r7}
    ldr r6, [r0, #TILE_CHANNEL]
    lsls r3, r6, #2
    subs r4, r1, r3
    subs r2, r6
    ldr r5, [r0, #TILE_SUMS]
    ldr r7, [r0, #TILE_PIXELS]
    push {r2, r4, r5, r7}
    ldr r1, [r0, #TILE_LANES]
    adds r1, r6
    mov lr, r1
    ldr r0, [r0, #TILE_PARAMS]
    adds r0, #PARAM_OUTPUT_ZERO
    consecutive_fields PARAM_OUTPUT_ZERO, PARAM_LOW, PARAM_HIGH
    ldm r0!, {r1, r2, r7}
    /* Work out the constants that the header lists. */
    movs r0, #1
    lsls r3, r0, #30
    mov r11, r3
    movs r3, #0
    mov r12, r3
    cmp r1, r2
    beq 1f
    lsls r3, r0, #31
1:  mov r9, r3
    lsls r0, #8
    adds r7, r0
    adds r2, r0
    mov r8, r2
    adds r1, r0
    lsls r1, #1
    adds r1, #1
    lsls r1, #21
    mov r10, r1
    b .Llane

    /* The exceptions lie on both sides of the loop, to be within reach of its conditional branches. */
    exceptions 3
    exceptions 2
.Lmarked:
    doubt 15
    b .Lnext_lane
.Lfewer:
    cmp r0, #2
    bhi .Lpixel2
    beq .Lpixel1
    b .Lpixel0

    /* Work out the lane's factor, rounding and limit. */
.Llane:
    ldr r0, [sp, #FRAME_MULTIPLIERS]
    lsls r2, r6, #2
    ldr r2, [r0, r2]
    cmp r2, #0
    blt .Lmarked
    ldr r0, [sp, #FRAME_SHIFTS]
    ldrsb r0, [r0, r6]
    movs r1, #9
    subs r1, r0
    lsrs r2, r1
    movs r4, #1
    lsls r4, r1
    mov r3, r11
    lsrs r3, r1
    add r3, r10
    ldr r0, [sp, #FRAME_PIXELS]
    cmp r0, #4
    bne .Lfewer
    finish 3
    finish 2
    finish 1
    finish 0
.Lnext_lane:
    adds r5, #16
    adds r6, #1
    cmp r6, lr
    bne .Llane
    mov r0, r12
    add sp, #FRAME
    restore_and_return

    exceptions 1
    exceptions 0
end_function mpk_finish_quickly
#endif
