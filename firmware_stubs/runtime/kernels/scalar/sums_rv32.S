/* The innermost loops for RV32IM, which need every register. The C files here say what each function does. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_RV32

/* Each group holds the four totals of one lane. */
#define LANE_0 a4, a5, a6, a7
#define LANE_1 s0, s1, s2, s3
#define LANE_2 s4, s5, s6, s7
#define LANE_3 s8, s9, s10, s11
#define SAVED ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
#define FRAME 64
#define FRAME_TILE 52
#define FRAME_LANE 56

.macro save_registers
    addi sp, sp, -FRAME
    each_register sw, 0, SAVED
    sw a0, FRAME_TILE(sp)
.endm

.macro restore_and_return
    each_register lw, 0, SAVED
    addi sp, sp, FRAME
    ret
.endm

.macro each_lane operation
    \operation 0, LANE_0
    \operation 1, LANE_1
    \operation 2, LANE_2
    \operation 3, LANE_3
.endm

/* Takes the tile in a0 and the first of four lanes in t0. Leaves a0: the first slot; a1: the lanes' weights, less
   BLOCK_WEIGHTS; ra: the end of the slots; a2: the lanes' biases; a3: the number of pixels. */
.macro start_lanes
    sw t0, FRAME_LANE(sp)
    lw a1, TILE_BLOCK(a0)
    slli a2, t0, 2
    add a2, a2, a1
    add a1, a1, t0
    lw ra, TILE_SUMS(a0)
    lw a3, TILE_PIXELS(a0)
    lw a0, TILE_INPUTS(a0)
.endm

.macro store_lane lane, first, second, third, fourth
    sw \first, 16 * \lane(ra)
    sw \second, 16 * \lane + 4(ra)
    sw \third, 16 * \lane + 8(ra)
    sw \fourth, 16 * \lane + 12(ra)
.endm

/* Stores the sums. Leaves a0: the tile; t0: the next lane; t1: the number of lanes. */
.macro end_lanes
    lw t0, FRAME_LANE(sp)
    slli t1, t0, 4
    add ra, ra, t1
    each_lane store_lane
    lw a0, FRAME_TILE(sp)
    lw t1, TILE_LANES(a0)
    addi t0, t0, 4
.endm

.macro start_pairs lane, whole0, upper0, whole1, upper1
    lw \upper0, 4 * \lane(a2)
    slli \whole0, \upper0, 16
    add \whole0, \whole0, \upper0
    mv \upper1, \upper0
    mv \whole1, \whole0
.endm

/* t6 holds 0x8000, which gives back what the lower half borrowed from the upper. */
.macro multiply_pair whole, upper, even, odd, product, other
    mul \product, \even, a2
    mul \other, \odd, a3
    add \product, \product, \other
    add \whole, \whole, \product
    add \product, \product, t6
    srai \product, \product, 16
    add \upper, \upper, \product
.endm

.macro first_pair lane, whole0, upper0, whole1, upper1
    lb a2, BLOCK_WEIGHTS + .Lslot + \lane(a1)
    lb a3, BLOCK_WEIGHTS + .Lslot + 8 + \lane(a1)
    multiply_pair \whole0, \upper0, t0, t1, t4, t5
.endm

.macro both_pairs lane, whole0, upper0, whole1, upper1
    first_pair \lane, \whole0, \upper0, \whole1, \upper1
    multiply_pair \whole1, \upper1, t2, t3, a2, a3
.endm

.macro whole_slot offset
    .set .Lslot, \offset
    lw t0, \offset(a0)
    lw t1, \offset + 4(a0)
    lw t2, \offset + 8(a0)
    lw t3, \offset + 12(a0)
    each_lane both_pairs
.endm

.macro separate lane, whole0, upper0, whole1, upper1
    slli t0, \upper0, 16
    sub \whole0, \whole0, t0
    slli t0, \upper1, 16
    sub \whole1, \whole1, t0
.endm

begin_function mpk_sum_pairs
    save_registers
    li t6, 0x8000
    li t0, 0
.Lpairs_lanes:
    start_lanes
    each_lane start_pairs
    addi a3, a3, -3
    bltz a3, .Lone_pair
    /* The loop takes two slots, and is entered half way through for an odd one. */
    sub t0, ra, a0
    andi t0, t0, 16
    beqz t0, 2f
    addi a0, a0, -16
    addi a1, a1, -16
    j 1f
2:  whole_slot 0
1:  whole_slot 16
    addi a0, a0, 32
    addi a1, a1, 32
    bne a0, ra, 2b
.Lpairs_summed:
    each_lane separate
    end_lanes
    bltu t0, t1, .Lpairs_lanes
    restore_and_return

.Lone_pair:
    .set .Lslot, 0
    lw t0, 0(a0)
    lw t1, 4(a0)
    each_lane first_pair
    addi a0, a0, 16
    addi a1, a1, 16
    bne a0, ra, .Lone_pair
    j .Lpairs_summed
end_function mpk_sum_pairs

.macro start_taps lane, first, second, third, fourth
    lw \first, 4 * \lane(a2)
    mv \second, \first
    mv \third, \first
    mv \fourth, \first
.endm

.macro multiply_tap lane, pixel, sum
    lb a3, \lane(\pixel)
    mul a3, a3, a2
    add \sum, \sum, a3
.endm

.macro two_taps lane, first, second, third, fourth
    lb a2, BLOCK_WEIGHTS + \lane(a1)
    multiply_tap \lane, t0, \first
    multiply_tap \lane, t1, \second
.endm

.macro four_taps lane, first, second, third, fourth
    two_taps \lane, \first, \second, \third, \fourth
    multiply_tap \lane, t2, \third
    multiply_tap \lane, t3, \fourth
.endm

/* t6 holds the lanes' input. */
.macro find_tap pointer, pixel
    lw \pointer, 4 * \pixel(a0)
    add \pointer, \pointer, t6
.endm

.macro next_tap loop
    addi a0, a0, 16
    addi a1, a1, 8
    bne a0, ra, \loop
.endm

/* Takes only whole groups of four lanes, of which there must be one. */
begin_function mpk_sum_taps
    save_registers
    mv t6, a1
    li t0, 0
.Ltaps_lanes:
    start_lanes
    each_lane start_taps
    addi a3, a3, -3
    bltz a3, .Ltwo_taps
1:  find_tap t0, 0
    find_tap t1, 1
    find_tap t2, 2
    find_tap t3, 3
    each_lane four_taps
    next_tap 1b
.Ltaps_summed:
    end_lanes
    addi t6, t6, 4
    addi t1, t1, -3
    bltu t0, t1, .Ltaps_lanes
    restore_and_return

.Ltwo_taps:
    find_tap t0, 0
    find_tap t1, 1
    each_lane two_taps
    next_tap .Ltwo_taps
    j .Ltaps_summed
end_function mpk_sum_taps
#endif
