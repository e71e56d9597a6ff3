/* One row of a sum, two elements at a time. An odd count enters the loop half way through.

   r1: a    r2: b    r3: output    lr: pairs of elements left    r4: output zero point
   r7 to r9: b's offset, multiplier and shift    r10: a's offset    r11, r12: the sum's multiplier and shift */
#include "dsp.inc"
#ifdef MPK_ON_ARMV7EM

.macro element
    ldrsb r5, [r1], #1
    ldrsb r0, [r2], #1
    add r0, r7, r0, lsl #20
    rescale r0, r8, r9, r10
    add r0, r0, r5, lsl #19
    requantize r0, r11, r12, r4
    strb r0, [r3], #1
.endm

begin_function mpk_armv7em_add_row
    push {r4-r11, lr}
    adds r0, #ADD_OUTPUT_ZERO
    consecutive_fields ADD_OUTPUT_ZERO, ADD_LOW, ADD_HIGH, ADD_B_OFFSET, ADD_B_MULTIPLIER, ADD_B_SHIFT, \
        ADD_A_OFFSET, ADD_SUM_MULTIPLIER, ADD_SUM_SHIFT
    ldm r0, {r4-r12}
    ldr lr, [sp, #36] /* the count, above the nine saved registers */
    lsrs lr, lr, #1
    adc lr, lr, #0
    bcs 2f
1:  element
2:  element
    subs lr, lr, #1
    bne 1b
    pop {r4-r11, pc}
end_function mpk_armv7em_add_row
#endif
