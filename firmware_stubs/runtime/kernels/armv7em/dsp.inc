/* What the assembly files share. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_ARMV7EM
/* Rescales with both of the reference's roundings, and adds `offset`.
   1. smmlar adds the product's rounded high word to the value. As the multiplier is doubled and has 2^32 taken off,
      that makes value * m / 2^31.
   2. Taking 1 from a negative result makes the ties of the next step go away from zero.
   3. The shift leaves the last bit that it drops in the carry. A register shifts by its lowest byte alone.
   4. Adding that carry rounds. */
.macro rescale value, multiplier, shift, offset
    smmlar \value, \value, \multiplier, \value
    add \value, \value, \value, asr #31
    asrs \value, \value, \shift
    adc \value, \value, \offset
.endm

.macro requantize value, multiplier, shift, zero_point, spare
    rescale \value, \multiplier, \shift, \zero_point
    ssat \value, #8, \value
.endm

/* Without step 2, for a layer in which all negative results end as the lowest output anyway. */
.macro requantize_rectified value, multiplier, shift, zero_point
    smmlar \value, \value, \multiplier, \value
    asrs \value, \value, \shift
    adc \value, \value, \zero_point
    ssat \value, #8, \value
.endm

/* For a signed shift in the lowest byte of `shifts`. Only one that goes right rounds twice. */
.macro requantize_any value, multiplier, shifts, zero_point, spare
    sxtb \spare, \shifts
    negs \spare, \spare
    bge 21f
    rescale \value, \multiplier, \shifts, \zero_point
    b 22f
21: lsl \value, \value, \spare
    smmlar \value, \value, \multiplier, \value
    add \value, \value, \zero_point
22: ssat \value, #8, \value
.endm

/* Expands `one` or `two` until lr groups are done: one group if bit 0 of lr is set, two if bit 1 is, and then four at a
   time. The first shift puts both bits in the flags, which `one` must therefore leave alone. */
.macro for_groups one, two, spare
    lsls \spare, lr, #31
    bpl 11f
    \one
11: bcc 12f
    \two
12: subs lr, lr, #4
    blo 14f
13: \two
    \two
    subs lr, lr, #4
    bhs 13b
14:
.endm
#endif
