/* mpk_finish_quickly for RV32IM. The product keeps one bit more than the first rounding does, so that both roundings
   are one addition, and only marked multipliers are in doubt.

   a0: the doubts; a1, a2: the lane's multiplier and shift; a3: its sums; a4 to a7: its outputs; t1: the multiplier;
   t2: the bits to drop; t3: the rounding, with the zero point; t4: the highest output; t5: the lowest; t6: the end of
   the sums; s0: sums below this give the lowest output; s1: twice the zero point, plus 1; s2: the pixels, less 4. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_RV32

.macro scale
    slli t0, t0, 2
    mulh t0, t0, t1
    add t0, t0, t3
.endm

/* The usual case: a sum that is not negative. */
.macro finish pixel, output
.Lpixel\pixel:
    lw t0, 4 * \pixel(a3)
    bltz t0, .Lnegative\pixel
    scale
    sra t0, t0, t2
    bgt t0, t4, .Lhighest\pixel
.Lstore\pixel:
    sb t0, 0(\output)
    addi \output, \output, 1
.endm

/* A negative sum's ties go the other way. */
.macro exceptions pixel
.Lnegative\pixel:
    blt t0, s0, 1f
    scale
    addi t0, t0, -2
    sra t0, t0, t2
    bge t0, t5, .Lstore\pixel
1:  mv t0, t5
    j .Lstore\pixel
.Lhighest\pixel:
    mv t0, t4
    j .Lstore\pixel
.endm

begin_function mpk_finish_quickly
    addi sp, sp, -16
    sw s0, 0(sp)
    sw s1, 4(sp)
    sw s2, 8(sp)
    lw t0, TILE_CHANNEL(a0)
    .set .Lat, TILE_OUTPUTS
    .irp output, a4, a5, a6, a7
    lw \output, .Lat(a0)
    add \output, \output, t0
    .set .Lat, .Lat + 4
    .endr
    lw a3, TILE_SUMS(a0)
    sw a3, 12(sp)
    lw t6, TILE_LANES(a0)
    slli t6, t6, 4
    add t6, t6, a3
    lw s2, TILE_PIXELS(a0)
    addi s2, s2, -4
    lw a0, TILE_PARAMS(a0)
    lw s1, PARAM_OUTPUT_ZERO(a0)
    lw t5, PARAM_LOW(a0)
    lw t4, PARAM_HIGH(a0)
    slt s0, t5, s1
    slli s0, s0, 31
    slli s1, s1, 1
    addi s1, s1, 1
    li a0, 0
.Llane:
    lw t1, 0(a1)
    bltz t1, .Lmarked
    lb t2, 0(a2)
    neg t2, t2
    sll t3, s1, t2
    addi t3, t3, 1
    addi t2, t2, 1
    bnez s2, .Lfewer
    finish 3, a7
    finish 2, a6
    finish 1, a5
    finish 0, a4
.Lnext_lane:
    addi a1, a1, 4
    addi a2, a2, 1
    addi a3, a3, 16
    bne a3, t6, .Llane
    lw s0, 0(sp)
    lw s1, 4(sp)
    lw s2, 8(sp)
    addi sp, sp, 16
    ret

.Lfewer:
    addi t0, s2, 2
    bgtz t0, .Lpixel2
    beqz t0, .Lpixel1
    j .Lpixel0
    /* All four of the lane's sums are in doubt. */
.Lmarked:
    lw t0, 12(sp)
    sub t0, a3, t0
    srli t0, t0, 2
    li t1, 15
    sll t1, t1, t0
    or a0, a0, t1
    .irp output, a4, a5, a6, a7
    addi \output, \output, 1
    .endr
    j .Lnext_lane
    .irp pixel, 0, 1, 2, 3
    exceptions \pixel
    .endr
end_function mpk_finish_quickly
#endif
