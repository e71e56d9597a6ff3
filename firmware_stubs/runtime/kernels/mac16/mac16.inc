/* What the assembly files share.

   They keep to what clang and GNU as both take, with no literals. A load's result is not used by the next instruction,
   nor a product's, since the pipeline would wait for it. A loop's first instruction must lie within one word, or each
   round loses a cycle. GNU as sees to that, and for clang some instructions are narrow (.n), which a test checks. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_XTENSA_MAC16

#define FRACTION_BITS 22 /* of an estimate */

/* Its arguments arrive in a2 to a7, and it may change a2 to a15, and all of its frame but the top 16 bytes. */
.macro begin_function name, frame=16
    .section .text.\name, "ax", @progbits
    .global \name
    .type \name, @function
    .balign 4
\name:
    entry a1, \frame
.endm

.macro end_function name
    .size \name, . - \name
.endm

/* Sets a register to a byte in each of its halves. */
.macro in_both_halves register, byte, spare
    movi \spare, \byte
    slli \register, \spare, 16
    or \register, \register, \spare
.endm

/* Sets a register to 0x80808080, which turns four signed bytes into unsigned ones with 128 added. */
.macro sign_bits register, spare
    in_both_halves \register, 0x80, \spare
    slli \spare, \register, 8
    or \register, \register, \spare
.endm

/* Multiplies a word of weights with the next two of the patch in m0 and m1. a8: the even bytes' mask. */
.macro four_products weights, stream
    mula.da.ll m0, \weights
    mula.da.hh.ldinc m0, \stream, m0, \weights
    and \weights, \weights, a8
    mula.da.ll m1, \weights
    mula.da.hh.ldinc m1, \stream, m1, \weights
.endm

/* Rescales one sum exactly, to half steps: adding 1 and halving completes the reference's second rounding. It is long
   multiplication by halfwords, for a multiplier that is not marked. It overwrites all five registers and SAR. */
.macro half_steps result, sum, multiplier, shift, spare
    extui \spare, \multiplier, 16, 16
    neg \shift, \shift
    addi \shift, \shift, -1
    ssr \shift
    mul16u \result, \sum, \multiplier
    mul16u \shift, \sum, \spare
    srai \sum, \sum, 16
    extui \multiplier, \multiplier, 0, 16
    mull \multiplier, \sum, \multiplier
    mull \spare, \sum, \spare
    extui \result, \result, 16, 16
    add \result, \result, \shift /* the middle column's unsigned part, whose low bits join the signed part */
    extui \shift, \result, 0, 15
    add \multiplier, \multiplier, \shift
    addmi \multiplier, \multiplier, 0x4000 /* the first rounding's half */
    srli \result, \result, 15
    srai \multiplier, \multiplier, 15
    add \result, \result, \multiplier
    addx2 \result, \spare, \result
    srai \sum, \sum, 31 /* a negative sum's ties go away from zero */
    add \result, \result, \sum
    sra \result, \result
.endm

#endif
