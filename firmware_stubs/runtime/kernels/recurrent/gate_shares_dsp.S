/* mpk_add_gate_shares of gate_shares.h. packager/plan/lowering/tuned/armv7em/pairs.py explains the paired weights.

   r0: constants    r1: inputs    lr: rounds left    r2 to r5: weights    r6, r7: inputs    r8 to r11: sums
   r12: gates */
#include "../assembly.inc"
#ifdef MPK_ASSEMBLY_WITH_DSP

    .equ INPUTS, 0   /* then the number of groups, plus 1 */
    .equ FACTORS, 8  /* then the end of the gates */
    .equ FRAME, 16
    .equ SAVED, 36   /* the arguments past the fourth lie above these bytes */

.macro pair first, mixed, early, late
    smlad \mixed, r6, \early, \mixed
    smlad \mixed, r7, \late, \mixed
    sxtb16 \early, \early
    sxtb16 \late, \late
    smlad \first, r6, \early, \first
    smlad \first, r7, \late, \first
.endm

.macro group
    ldm r1!, {r6, r7}
    ldm r0!, {r2-r5}
    pair r8, r9, r2, r3
    pair r10, r11, r4, r5
.endm

/* Rescales with both of the reference's roundings, and saturates.
   1. smmlar adds the product's rounded high word to the value. It takes the doubled multiplier for negative, so for
      2^32 less, and the two together are value * multiplier / 2^31.
   2. Taking 1 from a negative result makes the ties of the next step go away from zero. It also sets the carry.
   3. The shift leaves the last bit that it drops in the carry, and adding that rounds. A shift by 0 leaves the carry
      alone, and so the 1 is given back. */
.macro rescale value, multiplier, right_shift
    smmlar \value, \value, \multiplier, \value
    adds \value, \value, \value, asr #31
    asrs \value, \value, \right_shift
    adc \value, \value, #0
    ssat \value, #16, \value
.endm

/* Leaves the shares of two gates in the halves of `first`. r1 points to their factors. */
.macro finish_pair first, mixed
    ldm r1!, {r2-r7}
    sub \mixed, \mixed, \first
    lsl \first, \first, r2
    asr \mixed, \mixed, r5
    rescale \first, r3, r4
    rescale \mixed, r6, r7
    pkhbt \first, \first, \mixed, lsl #16
.endm

begin_function mpk_add_gate_shares
    push {r4-r11, lr}
    ldrd r12, r4, [sp, #SAVED]
    adds r2, #1
    push {r1-r4}
.Lunit:
    ldm r0!, {r8-r11}
    ldrd r1, lr, [sp, #INPUTS]
    /* A round takes two groups, and with an odd number of them the first round starts in its middle. */
    lsrs lr, lr, #1
    bcc .Lsecond_group
.Lround:
    group
.Lsecond_group:
    group
    subs lr, lr, #1
    bne .Lround

    ldrd r1, lr, [sp, #FACTORS]
    finish_pair r8, r9
    finish_pair r10, r11
    ldrd r2, r3, [r12]
    qadd16 r2, r2, r8
    qadd16 r3, r3, r10
    stm r12!, {r2, r3}
    cmp r12, lr
    bne .Lunit
    add sp, #FRAME
    pop {r4-r11, pc}
end_function mpk_add_gate_shares
#endif
