/* mpk_slide_along for RV32IM. sliding.c explains the method, and finish_rv32.S the rescaling.

   s0 to s8: the weights; s9: the bias; s10: the sum that is begun; s11: the one that lacks only its right column; t0:
   the sum that is complete; a1 to a3: the next column; a4: the input's step; a5: the output; a6: its step; a7: the
   first of the row's `ends`; t1: the multiplier; t2: the bits to drop; t3: the rounding, with the zero point; t4: the
   highest output; t5: the lowest; t6: sums below this give the lowest output. Within the loops, ra and a0 are spare. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_RV32

#define SAVED ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
#define FRAME_ROW 52
#define FRAME_INPUT_ZERO 56
#define FRAME_ODD_ZERO 60 /* twice the output's zero point, plus 1 */
#define FRAME_HIGHEST 64
#define FRAME_FLOOR 68
#define FRAME_TAIL_END 72 /* a1 is here or further once the row is done */
#define FRAME 80

/* Each row's pointer, and its weights from left to right. */
.macro each_row operation
    \operation 0, a1, s0, s1, s2
    \operation 1, a2, s3, s4, s5
    \operation 2, a3, s6, s7, s8
.endm

.macro load_weights row, pointer, left, middle, right
    lb \left, SLIDING_BLOCK_ROWS + 4 * \row(t0)
    lb \middle, SLIDING_BLOCK_ROWS + 4 * \row + 1(t0)
    lb \right, SLIDING_BLOCK_ROWS + 4 * \row + 2(t0)
.endm

/* ra: the padded rows' bits. */
.macro move_into_bias row, pointer, left, middle, right
    andi t0, ra, 1 << \row
    beqz t0, 1f
    add_padding s9, s9, \left, \middle, \right
    li \left, 0
    li \middle, 0
    li \right, 0
1:
.endm

/* Three taps of the padding. It overwrites t0 and a1, so it is for before and after a row. */
.macro add_padding sum, addend, first, second, third
    lw a1, FRAME_INPUT_ZERO(sp)
    add t0, \first, \second
    add t0, t0, \third
    mul t0, t0, a1
    add \sum, \addend, t0
.endm

.macro load_input pointer
    lb ra, 0(\pointer)
    add \pointer, \pointer, a4
.endm

/* A column's first row adds to another sum, and the others to the same. */
.macro weigh row, sum, addend, weight
    mul a0, ra, \weight
    .if \row == 0
    add \sum, \addend, a0
    .else
    add \sum, \sum, a0
    .endif
.endm

.macro left_only row, pointer, left, middle, right
    load_input \pointer
    weigh \row, s10, s9, \left
.endm

.macro middle_only row, pointer, left, middle, right
    load_input \pointer
    weigh \row, s11, s10, \middle
.endm

.macro middle_and_left row, pointer, left, middle, right
    middle_only \row, \pointer, \left, \middle, \right
    weigh \row, s10, s9, \left
.endm

.macro right_and_left row, pointer, left, middle, right
    left_only \row, \pointer, \left, \middle, \right
    weigh \row, t0, s11, \right
.endm

.macro all_three row, pointer, left, middle, right
    load_input \pointer
    weigh \row, t0, s11, \right
    weigh \row, s11, s10, \middle
    weigh \row, s10, s9, \left
.endm

.macro scale
    slli a0, t0, 2
    mulh a0, a0, t1
    add a0, a0, t3
.endm

/* Goes on after its end where only the tail is left. */
.macro finish stride
.Lfinish\stride:
    bltz t0, .Lnegative\stride
    scale
    sra a0, a0, t2
    bgt a0, t4, .Lhighest\stride
.Lstore\stride:
    sb a0, 0(a5)
    add a5, a5, a6
.Lnext\stride:
    bltu a1, a7, .Lloop\stride
.Lafter_loop\stride:
    lw ra, FRAME_TAIL_END(sp)
    bgeu a1, ra, .Lnext_channel
.endm

.macro finish_tail stride
    add_padding t0, s11, s2, s5, s8
    lw a1, FRAME_TAIL_END(sp)
    j .Lfinish\stride
.endm

/* In a marked channel, t4 and t6 are below everything, so each sum comes to a test of the multiplier. */
.macro exceptions stride
.Lnegative\stride:
    bge t0, t6, 2f
1:  sb t5, 0(a5)
    add a5, a5, a6
    bltu a1, a7, .Lloop\stride
    j .Lafter_loop\stride
2:  bltz t1, 3f
    scale
    addi a0, a0, -2
    sra a0, a0, t2
    bge a0, t5, .Lstore\stride
    j 1b
.Lhighest\stride:
    mv a0, t4
    bgez t1, .Lstore\stride
3:  lw a0, FRAME_ROW(sp)
    jal mpk_sliding_marked_output
    j .Lstore\stride
.endm

begin_function mpk_slide_along
    addi sp, sp, -FRAME
    each_register sw, 0, SAVED
    sw a0, FRAME_ROW(sp)
    lw a4, SLIDING_INPUT_STEP(a0)
    lw a6, SLIDING_OUTPUT_STEP(a0)
    lw a7, SLIDING_ENDS(a0)
    lw t0, SLIDING_TAIL_BYTES(a0)
    add t0, t0, a7
    sw t0, FRAME_TAIL_END(sp)
    lw t0, SLIDING_PARAMS(a0)
    lw t1, PARAM_INPUT_ZERO(t0)
    lw t3, PARAM_OUTPUT_ZERO(t0)
    lw t4, PARAM_HIGH(t0)
    lw t5, PARAM_LOW(t0)
    slt t6, t5, t3
    slli t6, t6, 31
    slli t3, t3, 1
    addi t3, t3, 1
    each_register sw, FRAME_INPUT_ZERO, t1, t3, t4, t6
    lw t0, SLIDING_BLOCK(a0)
    lw a5, SLIDING_OUTPUT(a0)
    lw a3, SLIDING_INDEX(a0)
    j .Lchannel

.Lnext_channel:
    lw a0, FRAME_ROW(sp)
    lw ra, SLIDING_CHANNELS(a0)
    lw a2, SLIDING_DEPTH_MULTIPLIER(a0)
    addi ra, ra, -1
    beqz ra, .Ldone
    sw ra, SLIDING_CHANNELS(a0)
    lw t0, SLIDING_BLOCK(a0)
    lw a5, SLIDING_OUTPUT(a0)
    lw a3, SLIDING_INDEX(a0)
    li ra, SLIDING_BLOCK_BYTES
    mul ra, ra, a2
    add a5, a5, a2
    addi a3, a3, 1
    add t0, t0, ra
    sw t0, SLIDING_BLOCK(a0)
    sw a5, SLIDING_OUTPUT(a0)
    sw a3, SLIDING_INDEX(a0)

    /* a0: the row; t0: the block; a3: the index. */
.Lchannel:
    lw s9, SLIDING_BLOCK_BIAS(t0)
    lw t1, SLIDING_BLOCK_MULTIPLIER(t0)
    lb t2, SLIDING_BLOCK_SHIFT(t0)
    lb ra, SLIDING_BLOCK_WEIGHT_ZERO(t0)
    each_row load_weights
    bnez ra, .Lweight_zero
.Lcentred:
    each_register lw, FRAME_ODD_ZERO, t3, t4, t6
    neg t2, t2
    sll t3, t3, t2
    addi t3, t3, 1
    addi t2, t2, 1
    lw ra, SLIDING_PADDED_ROWS(a0)
    bltz t1, .Lmarked
.Lweights:
    beqz ra, .Lfirst_column
    each_row move_into_bias
.Lfirst_column:
    lw ra, SLIDING_PAD_LEFT(a0)
    add_padding s10, s9, s0, s3, s6
    lw a2, SLIDING_ENDS + 4(a0)
    lw t0, SLIDING_ENDS + 8(a0)
    add a1, a7, a3
    add a2, a2, a3
    add a3, t0, a3
    lw t0, SLIDING_STRIDE(a0)
    bnez ra, 1f
    each_row left_only
1:  addi t0, t0, -1
    bnez t0, .Lnext2
    each_row middle_and_left
    j .Lnext1

.Lloop1:
    each_row all_three
    finish 1
    finish_tail 1

.Lloop2:
    each_row middle_only
    each_row right_and_left
    finish 2
    each_row middle_only
    finish_tail 2

    exceptions 1
    exceptions 2
.Lweight_zero:
    .irp weight, s0, s1, s2, s3, s4, s5, s6, s7, s8
    sub \weight, \weight, ra
    .endr
    j .Lcentred
.Lmarked:
    li t4, 0x80000000
    mv t6, t4
    li t2, 31
    j .Lweights
.Ldone:
    each_register lw, 0, SAVED
    addi sp, sp, FRAME
    ret
end_function mpk_slide_along

/* mpk_finish_exactly for the sum in t0, in the current channel of the row in a0. It leaves the output in a0, and
   keeps the other registers that a marked channel needs. */
begin_function mpk_sliding_marked_output
    addi sp, sp, -48
    each_register sw, 0, ra, a1, a2, a3, a4, a5, a6, a7, t1, t2, t4, t5
    lw a3, SLIDING_BLOCK(a0)
    lw a0, SLIDING_PARAMS(a0)
    mv a1, t0
    mv a2, t1
    lb a3, SLIDING_BLOCK_SHIFT(a3)
    call mpk_finish_exactly
    each_register lw, 0, ra, a1, a2, a3, a4, a5, a6, a7, t1, t2, t4, t5
    mv t6, t4
    addi sp, sp, 48
    ret
end_function mpk_sliding_marked_output
#endif
