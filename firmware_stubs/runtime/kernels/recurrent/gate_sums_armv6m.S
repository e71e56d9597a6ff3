/* mpk_sum_gates of gate_shares.c, for Armv6-M, whose compilers keep no sums in the high registers.

   r0: weights    r1: inputs    r12: their end    r2 to r5: a group of inputs    r6: two weights    r8 to r11: sums */
#include "../assembly.inc"
#ifdef MPK_ON_ARMV6M

.macro two_inputs first, mixed, early, late
    ldm r0!, {r6}
    sxtb r7, r6
    muls r7, \early
    add \first, r7
    sxth r7, r6
    muls r7, \early
    add \mixed, r7
    asrs r6, r6, #16
    sxtb r7, r6
    muls r7, \late
    add \first, r7
    muls r6, \late
    add \mixed, r6
.endm

begin_function mpk_sum_gates
    save_registers
    push {r3}
    mov r12, r2
    ldm r0!, {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
.Lgroup:
    ldm r1!, {r3, r5}
    sxth r2, r3
    asrs r3, r3, #16
    sxth r4, r5
    asrs r5, r5, #16
    two_inputs r8, r9, r2, r3
    two_inputs r8, r9, r4, r5
    two_inputs r10, r11, r2, r3
    two_inputs r10, r11, r4, r5
    cmp r1, r12
    bne .Lgroup
    pop {r3}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    stm r3!, {r4-r7}
    restore_and_return
end_function mpk_sum_gates
#endif
