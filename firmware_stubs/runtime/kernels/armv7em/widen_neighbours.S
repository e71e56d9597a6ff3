/* Widens the windows of three neighbours at once, so that one instruction stores all six words of a group.

   r0: windows    r1: the first pixel's next group    r2: tile    r3 to r8: widened words
   r9: pixel step    r10: from the end of a run to the next row's    r11: the ring's end    r12: rows left
   lr: groups left in this row */
#include "dsp.inc"
#ifdef MPK_ON_ARMV7EM

begin_function mpk_armv7em_widen_neighbours
    push {r4-r11, lr}
    fields_from_start WINDOWS_PIXEL_STEP, WINDOWS_ROW_STEP, WINDOWS_RING_END, WINDOWS_ROWS_INSIDE, WINDOWS_RUN_GROUPS, \
        WINDOWS_OTHER_RUNS_BYTES
    ldm r0, {r9-r12, lr}
    sub r10, r10, lr, lsl #2
1:  ldr r8, [r1, r9, lsl #1]
    ldr r7, [r1, r9]
    ldr r6, [r1], #4
    sxtb16 r3, r6
    sxtb16 r4, r7
    sxtb16 r5, r8
    sxtb16 r6, r6, ror #8
    sxtb16 r7, r7, ror #8
    sxtb16 r8, r8, ror #8
    stm r2!, {r3-r8}
    subs lr, lr, #1
    bne 1b
    subs r12, r12, #1
    beq 2f
    /* On to the next row, which past the ring's end lies at its start. */
    add r1, r10
    ldrd lr, r3, [r0, #WINDOWS_RUN_GROUPS]
    add r2, r3
    cmp r1, r11
    bmi 1b
    ldr r3, [r0, #WINDOWS_RING_BYTES]
    subs r1, r1, r3
    b 1b
2:  pop {r4-r11, pc}
end_function mpk_armv7em_widen_neighbours
#endif
