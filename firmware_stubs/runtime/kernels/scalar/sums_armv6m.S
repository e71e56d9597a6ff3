/* The innermost loops for Armv6-M. The C files beside this one say what each function does.

   A signed byte loads only from the sum of two registers. So the pointer that steps through the inputs serves as the
   index of the weights too, from a base that has been moved back by its first value. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_ARMV6M

/* Sets up a loop over a tile's lanes. r7: the weights' base; r10: the first slot; r11: the end of the slots; r12: the
   lane's bias; lr: the lane's sums; on the stack: the end of the biases, then r1. */
.macro start_lanes
    ldr r2, [r0, #TILE_BLOCK]
    mov r12, r2
    ldr r3, [r0, #TILE_INPUTS]
    mov r10, r3
    subs r7, r2, r3
    adds r7, #BLOCK_WEIGHTS
    ldr r3, [r0, #TILE_SUMS]
    mov r11, r3
    mov lr, r3
    ldr r3, [r0, #TILE_LANES]
    lsls r3, #2
    adds r2, r3
    ldr r3, [r0, #TILE_PIXELS]
    mov r0, r2
    push {r0, r1}
.endm

/* Leaves the lane's bias in r0 and the first slot in r6. */
.macro start_lane
    mov r6, r12
    ldm r6!, {r0}
    mov r12, r6
    mov r6, r10
.endm

/* Stores the lane's sums, and sets Z after the last lane. */
.macro end_lane sums:vararg
    mov r6, lr
    stm r6!, {\sums}
    mov lr, r6
    ldr r6, [sp]
    cmp r6, r12
.endm

/* The shift leaves the lower half's sign in the carry, which gives back what that half borrowed from the upper. */
.macro multiply_pair whole, upper
    muls r0, r2
    muls r4, r5
    adds r0, r4
    add \whole, r0
    asrs r0, #16
    adcs \upper, r0
.endm

.macro first_pair
    ldrsb r2, [r7, r6]
    ldm r6!, {r0, r4}
    ldrsb r5, [r7, r6]
    multiply_pair r8, r1
.endm

.macro both_pairs
    first_pair
    ldm r6!, {r0, r4}
    multiply_pair r9, r3
.endm

.macro separate first, whole, upper
    mov \first, \whole
    lsls r4, \upper, #16
    subs \first, r4
.endm

/* One word of a pair. The index in r3 counts up to zero, and sets the flags. */
.macro pack_word word
    ldrsb \word, [r1, r3]
    ldrsb r6, [r2, r3]
    lsls r6, #16
    adds \word, r6
    adds r3, #1
.endm

begin_function mpk_pack_pair
    push {r4-r6, lr}
    lsrs r4, r3, #1
    lsls r5, r4, #1
    adds r1, r5
    adds r2, r5
    subs r3, r5
    mov r12, r3
    subs r0, #8
    negs r3, r5
    beq 2f
1:  adds r0, #8
    pack_word r4
    pack_word r5
    stm r0!, {r4, r5}
    bne 1b
2:  cmp r3, r12
    beq 3f
    pack_word r4
    str r4, [r0, #8]
3:  pop {r4-r6, pc}
end_function mpk_pack_pair

begin_function mpk_sum_pairs
    save_registers
    start_lanes
    cmp r3, #2
    bhi 1f
    b .Lone_pair
    /* The loop takes four slots, and is entered part of the way through for the odd ones. */
1:  mov r0, r11
    mov r1, r10
    subs r0, r1
    lsls r0, #26
    str r0, [sp, #4]
.Lpairs_lane:
    start_lane
    movs r1, r0
    movs r3, r0
    lsls r2, r0, #16
    adds r0, r2
    mov r8, r0
    mov r9, r0
    ldr r0, [sp, #4]
    lsls r2, r0, #1
    bhi 3f /* both bits */
    bcs 2f
    bne 1f
4:  both_pairs
3:  both_pairs
2:  both_pairs
1:  both_pairs
    cmp r6, r11
    bne 4b
    separate r0, r8, r1
    separate r2, r9, r3
    adds r7, #1
    end_lane r0-r3
    bne .Lpairs_lane
.Lpairs_done:
    add sp, #8
    restore_and_return

.Lone_pair:
    start_lane
    movs r1, r0
    lsls r2, r0, #16
    adds r0, r2
    mov r8, r0
1:  first_pair
    adds r6, #8
    cmp r6, r11
    bne 1b
    separate r0, r8, r1
    adds r7, #1
    end_lane r0-r3
    bne .Lone_pair
    b .Lpairs_done
end_function mpk_sum_pairs

/* r0 to r3 are not enough for sums and taps, so sums lie in r2, r3, r8 and r9. r5: the lane's input. */
.macro multiply_taps first, second
    ldm r6!, {r0, r1}
    ldrsb r0, [r5, r0]
    ldrsb r1, [r5, r1]
    muls r0, r4
    muls r1, r4
    add \first, r0
    add \second, r1
.endm

.macro four_taps
    ldrsb r4, [r7, r6]
    multiply_taps r8, r9
    multiply_taps r2, r3
    subs r7, #8
.endm

begin_function mpk_sum_taps
    save_registers
    movs r5, r1
    start_lanes
    /* A slot is 8 bytes longer than a tap's weights, so the base goes back by half the slots' bytes in each lane. */
    mov r0, r11
    mov r1, r10
    subs r0, r1
    lsrs r0, #1
    adds r0, #1
    str r0, [sp, #4]
    cmp r3, #2
    bls .Ltwo_taps_lane
.Ltaps_lane:
    start_lane
    mov r8, r0
    mov r9, r0
    movs r2, r0
    movs r3, r0
1:  four_taps
    cmp r6, r11
    beq 2f
    four_taps
    cmp r6, r11
    beq 2f
    four_taps
    cmp r6, r11
    bne 1b
2:  ldr r0, [sp, #4]
    adds r7, r0
    adds r5, #1
    mov r0, r8
    mov r1, r9
    end_lane r0-r3
    bne .Ltaps_lane
.Ltaps_done:
    add sp, #8
    restore_and_return

.Ltwo_taps_lane:
    start_lane
    movs r2, r0
    movs r3, r0
1:  ldrsb r4, [r7, r6]
    multiply_taps r2, r3
    adds r6, #8
    subs r7, #8
    cmp r6, r11
    bne 1b
    ldr r0, [sp, #4]
    adds r7, r0
    adds r5, #1
    end_lane r2-r5
    bne .Ltwo_taps_lane
    b .Ltaps_done
end_function mpk_sum_taps

/* r10: the weights' zero point, negated; r11: the end of the slots; r12: the lane's sums. */
begin_function mpk_sum_lane
    save_registers
    movs r5, r1
    negs r3, r3
    mov r10, r3
    fields_from_start TILE_INPUTS, TILE_SUMS, TILE_BLOCK
    ldm r0, {r0, r1, r7}
    movs r6, r0
    mov r11, r1
    lsls r3, r2, #4
    adds r3, r1
    mov r12, r3
    lsls r3, r2, #2
    ldr r3, [r7, r3]
    adds r7, r2
    subs r7, r6
    adds r7, #BLOCK_WEIGHTS
    movs r2, r3
    mov r8, r3
    mov r9, r3
1:  ldrsb r4, [r7, r6]
    add r4, r10
    multiply_taps r8, r9
    multiply_taps r2, r3
    subs r7, #8
    cmp r6, r11
    bne 1b
    mov r0, r8
    mov r1, r9
    mov r6, r12
    stm r6!, {r0-r3}
    restore_and_return
end_function mpk_sum_lane
#endif
