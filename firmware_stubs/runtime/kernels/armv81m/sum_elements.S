/* The sum of two int8 tensors, four elements at a time. The first input's factor is one half, so it is only multiplied
   by 2^19. The second input and the sum are rescaled as in multiply.S.

   r0, r2: inputs    r3: output    r4: the first input's zero point, times -2^19    r5: output zero point
   r6: 1 if the second input shifts at all    r7: 2^19    r8 to r10: the second's zero point, multiplier and shift
   r11, r12: the sum's multiplier and shift    q2, q3: lowest and highest output */
#include "helium.inc"
#ifdef MPK_ON_ARMV81M

begin_function mpk_helium_sum_elements
    push {r4-r11, lr}
    fields_from_start ADD_FIRST_ZERO, ADD_OUTPUT_ZERO, ADD_LOW, ADD_HIGH
    ldm r1!, {r4-r7}
    vdup.32 q2, r6
    vdup.32 q3, r7
    adds r1, #ADD_SECOND_ZERO - (ADD_HIGH + 4)
    consecutive_fields ADD_SECOND_ZERO, ADD_SECOND_MULTIPLIER, ADD_SECOND_SHIFT, ADD_SUM_MULTIPLIER, ADD_SUM_SHIFT
    ldm r1, {r8-r12}
    fields_from_start SUM_FIRST, SUM_SECOND, SUM_OUTPUT, SUM_COUNT
    ldm r0, {r0, r2, r3, lr}
    lsr r6, r10, #31
    mov r7, #1 << 19
    negs r4, r4
    lsls r4, r4, #19
    dlstp.32 lr, lr
    /* The second input. */
1:  vldrb.s32 q0, [r2], #4
    vsub.i32 q0, q0, r8
    vshl.i32 q0, q0, #20
    vqrdmulh.s32 q0, q0, r9
    vshr.s32 q1, q0, #31
    vmla.s32 q0, q1, r6
    vrshl.s32 q0, r10
    /* The first. */
    vldrb.s32 q1, [r0], #4
    vmla.s32 q0, q1, r7
    vadd.i32 q0, q0, r4
    /* Their sum. */
    vqrdmulh.s32 q0, q0, r11
    vshr.s32 q1, q0, #31
    vadd.i32 q0, q0, q1
    vrshl.s32 q0, r12
    vadd.i32 q0, q0, r5
    vmax.s32 q0, q0, q2
    vmin.s32 q0, q0, q3
    vstrb.32 q0, [r3], #4
    letp lr, 1b
    pop {r4-r11, pc}
end_function mpk_helium_sum_elements
#endif
