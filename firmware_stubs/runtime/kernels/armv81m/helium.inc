/* What the assembly files share. Only even registers can take a vector's sum, and only r0 to r7 can address a load that
   widens or a store that narrows. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_ARMV81M
/* Leaves in `shifts` only those that go right, and puts the others in `left`. */
.macro split_shifts shifts, left
    vmov.i32 \left, #0
    vmax.s32 \left, \left, \shifts
    vsub.i32 \shifts, \shifts, \left
.endm

/* vrshl rounds ties up. Taking 1 from each negative value that it will shift makes them go away from zero. */
.macro lower_negatives values, shifts, spare
    vand \spare, \values, \shifts
    vshr.s32 \spare, \spare, #31
    vadd.i32 \values, \values, \spare
.endm
#endif
