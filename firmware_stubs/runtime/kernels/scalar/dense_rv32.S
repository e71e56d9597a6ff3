/* mpk_dense_outputs for RV32IM. dense.c explains the three totals, and finish_rv32.S the rescaling.

   a0: the pixel; a1: the block's next word; a4 to a7: its sums; s0: its outputs; s1: the mask of the even bytes. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_RV32

#define SUMS a4, a5, a6, a7

/* a2: the inputs; t3: whole; t4: upper; t5: odd. */
.macro multiply index
    lw t1, 4 * \index(a1)
    lb t0, \index(a2)
    srli t2, t1, 16
    mul t2, t2, t0
    add t4, t4, t2
    mul t2, t1, t0
    srli t1, t1, 8
    and t1, t1, s1
    mul t1, t1, t0
    add t3, t3, t2
    add t5, t5, t1
.endm

/* Adds the totals' four sums to those of the chunks before. */
.macro separate
    slli t0, t4, 16
    sub t3, t3, t0 /* S0 + 2^8 * S1 */
    slli t0, t5, 8
    sub t0, t3, t0
    slli t0, t0, 8
    srai t0, t0, 8
    add a4, a4, t0
    sub t3, t3, t0
    srai t3, t3, 8
    add a5, a5, t3
    sub t5, t5, t3 /* 2^16 * S3 */
    slli t0, t4, 8
    sub t0, t0, t5
    srai t0, t0, 8
    add a6, a6, t0
    sub t4, t4, t0
    srai t4, t4, 8
    add a7, a7, t4
.endm

/* a2: the scales; t1: the multiplier; t3: twice the zero point, plus 1; t4: the highest output; t5: the lowest;
   t6: sums below this give the lowest output. Leaves the output in t0. */
.macro rescale lane, sum, tie
    lb t2, SCALES_SHIFTS + \lane(a2)
    slli t0, \sum, 2
    mulh t0, t0, t1
    neg t2, t2
    addi t0, t0, \tie
    sra t0, t0, t2
    add t0, t0, t3
    srai t0, t0, 1
.endm

.macro finish lane, sum
.Llane\lane:
    lw t1, 4 * \lane(a2)
    bltz t1, .Lmarked\lane
    bltz \sum, .Lnegative\lane
    rescale \lane, \sum, 1
    bgt t0, t4, .Lhighest\lane
.Lstore\lane:
    sb t0, \lane(s0)
.endm

.macro exceptions lane, sum
.Lnegative\lane:
    blt \sum, t6, 1f
    rescale \lane, \sum, -1
    bge t0, t5, .Lstore\lane
1:  mv t0, t5
    j .Lstore\lane
.Lhighest\lane:
    mv t0, t4
    j .Lstore\lane
.Lmarked\lane:
    mv t0, \sum
    lb t2, SCALES_SHIFTS + \lane(a2)
    jal mpk_dense_marked_output
    j .Lstore\lane
.endm

.macro load_limits
    lw t0, DENSE_PARAMS(a0)
    lw t3, PARAM_OUTPUT_ZERO(t0)
    lw t5, PARAM_LOW(t0)
    lw t4, PARAM_HIGH(t0)
    slt t6, t5, t3
    slli t6, t6, 31
    slli t3, t3, 1
    addi t3, t3, 1
.endm

begin_function mpk_dense_outputs
    addi sp, sp, -16
    each_register sw, 0, ra, s0, s1
    lw s0, DENSE_OUTPUT(a0)
    li s1, 0x00FF00FF
    lw a1, DENSE_BLOCKS(a0)
.Lblock:
    lw t0, DENSE_EXCESS(a0)
    .set .Lat, 0
    .irp sum, SUMS
    lw \sum, .Lat(a1)
    .set .Lat, .Lat + 4
    .endr
    .irp sum, SUMS
    sub \sum, \sum, t0
    .endr
    addi a1, a1, 16
    lw t6, DENSE_DEPTH(a0)
    lw a2, DENSE_INPUT(a0)

    /* The first chunk is the short one, and its first inputs are those that do not make up eight. t6: the inputs that
       are left after the chunk; a3: its end. */
.Lchunk:
    addi a3, t6, -1
    andi a3, a3, 255
    addi a3, a3, 1
    sub t6, t6, a3
    andi ra, a3, 7
    add a3, a3, a2
    li t3, 0
    li t4, 0
    li t5, 0
    beqz ra, 2f
    add ra, ra, a2
1:  multiply 0
    addi a2, a2, 1
    addi a1, a1, 4
    bne a2, ra, 1b
    beq a2, a3, 3f
2:  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
    multiply \index
    .endr
    addi a2, a2, 8
    addi a1, a1, 32
    bne a2, a3, 2b
3:  separate
    bnez t6, .Lchunk

    /* a3: the outputs that are left after the block, which is negative where it has fewer than four. */
    lw a2, DENSE_SHARED(a0)
    lw a3, DENSE_OUTPUT_END(a0)
    bnez a2, 4f
    mv a2, a1
    addi a1, a1, SCALES_BYTES
4:  load_limits
    sub a3, a3, s0
    addi a3, a3, -4
    bltz a3, .Lfewer
    finish 3, a7
    finish 2, a6
    finish 1, a5
    finish 0, a4
    addi s0, s0, 4
    bgtz a3, .Lblock
    each_register lw, 0, ra, s0, s1
    addi sp, sp, 16
    ret

.Lfewer:
    addi t0, a3, 2
    bgtz t0, .Llane2
    beqz t0, .Llane1
    j .Llane0
    exceptions 3, a7
    exceptions 2, a6
    exceptions 1, a5
    exceptions 0, a4
end_function mpk_dense_outputs

/* mpk_finish_exactly for the sum in t0, the multiplier in t1 and the shift in t2. It leaves the output in t0, and the
   other registers as mpk_dense_outputs needs them; a7 is the first sum to be finished. */
begin_function mpk_dense_marked_output
    addi sp, sp, -32
    each_register sw, 0, ra, a0, a1, a2, a3, a4, a5, a6
    lw a0, DENSE_PARAMS(a0)
    mv a1, t0
    mv a2, t1
    mv a3, t2
    call mpk_finish_exactly
    mv t1, a0
    each_register lw, 0, ra, a0, a1, a2, a3, a4, a5, a6
    load_limits
    mv t0, t1
    addi sp, sp, 32
    ret
end_function mpk_dense_marked_output
#endif
