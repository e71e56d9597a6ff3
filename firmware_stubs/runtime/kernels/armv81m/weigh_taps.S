/* Sixteen channels at a time. Two taps' products are added in 16 bits before they are widened.

   Helium widens the even lanes of a vector or its odd ones, never its halves. Going from bytes to words does that
   twice, which leaves channel 4k + j in element k of sum j. The biases and rescales are stored in that order, and
   narrowing the sums to bytes undoes it.

   r0: job    r1: parts    r2: output    r3: origin    r4: taps    r5, r6: spare    r7: channels left    r8: 2^15
   r9: output zero point    r10, r11: lowest and highest output    r12: mode    q0 to q3: sums

   The usual layer has no depth multiplier, and outputs over all of an int8, which narrowing keeps to by itself. There
   r11 holds USUAL instead, which no highest output of another layer is once it is cut to a byte. */
#include "helium.inc"
#ifdef MPK_ON_ARMV81M

#define USUAL 256

    /* The fields of the job that are loaded in pairs. */
    fields_from_start TAPS_LIST, TAPS_COUNT
    consecutive_fields TAPS_PARTS, TAPS_CHANNELS
    consecutive_fields TAPS_MULTIPLIER, TAPS_OTHER_PARTS
    consecutive_fields TAPS_INPUT_STEP, TAPS_OUTPUT_STEP

/* Adds halfwords to two vectors of words. The doubled high half of a word times 2^15 is its upper halfword. */
.macro widen products, lower, upper
    vqdmlah.s32 \upper, \products, r8
    vmovlb.s16 \products, \products
    vadd.i32 \lower, \lower, \products
.endm

.macro one_tap
    ldr r5, [r4], #4
    add r5, r3
    vpst
    vldrbt.u8 q4, [r5]
    vldrb.u8 q6, [r1], #16
    vmullb.s8 q7, q4, q6
    widen q7, q0, q2
    vmullt.s8 q4, q4, q6
    widen q4, q1, q3
.endm

/* The second tap's weights are loaded twice, for want of a register. */
.macro two_taps
    ldrd r5, r6, [r4], #8
    add r5, r3
    vldrb.u8 q6, [r1], #32
    add r6, r3
    vpstt
    vldrbt.u8 q4, [r5]
    vldrbt.u8 q5, [r6]
    vmullb.s8 q7, q4, q6
    vmullt.s8 q4, q4, q6
    vldrb.u8 q6, [r1, #-16]
    vmullb.s8 q6, q5, q6
    vadd.i16 q7, q7, q6
    vldrb.u8 q6, [r1, #-16]
    vmullt.s8 q6, q5, q6
    vadd.i16 q4, q4, q6
    widen q7, q0, q2
    widen q4, q1, q3
.endm

.macro add_scaled halfwords, lower, upper
    vmovlb.s16 q4, \halfwords
    vmla.s32 \lower, q4, r6
    vmovlt.s16 q5, \halfwords
    vmla.s32 \upper, q5, r6
.endm

/* Adds the weights' offset times the sum of each channel's inputs. */
.macro correct
    ldrd r4, lr, [r0]
    vmov.i32 q6, #0
    vmov.i32 q7, #0
    dls lr, lr
4:  ldr r5, [r4], #4
    add r5, r3
    vpst
    vldrbt.u8 q4, [r5]
    vmovlb.s8 q5, q4
    vadd.i16 q6, q6, q5
    vmovlt.s8 q4, q4
    vadd.i16 q7, q7, q4
    le lr, 4b
    ldr r6, [r0, #TAPS_PARAMS]
    ldr r6, [r6, #FILTER_OPTIONAL]
    add_scaled q6, q0, q2
    add_scaled q7, q1, q3
.endm

.macro rescale_rectified sums
    vldrw.u32 q4, [r1], #RESCALE_BYTES
    vqrdmulh.s32 \sums, \sums, q4
    vldrb.s32 q5, [r1, #RESCALE_SHIFTS - RESCALE_BYTES]
    vrshl.s32 \sums, \sums, q5
.endm

.macro rescale_any sums
    vldrb.s32 q5, [r1, #RESCALE_SHIFTS]
    split_shifts q5, q4
    vshl.s32 \sums, \sums, q4
    vldrw.u32 q4, [r1], #RESCALE_BYTES
    vqrdmulh.s32 \sums, \sums, q4
    lower_negatives \sums, q5, q4
    vrshl.s32 \sums, \sums, q5
.endm

begin_function mpk_helium_weigh_taps
    push {r1-r11, lr}
    vpush {d8-d15}
    mov r3, r1
    mov r8, #0x8000
    ldr r4, [r0, #TAPS_PARAMS]
    adds r4, #FILTER_OUTPUT_ZERO
    consecutive_fields FILTER_OUTPUT_ZERO, FILTER_LOW, FILTER_HIGH, FILTER_MODE
    ldm r4, {r9-r12}
    ldr r6, [r0, #TAPS_OTHER_PARTS]
    sub r4, r11, r10
    uxtb r11, r11
    cbnz r6, .Lnext_pixel
    cmp r4, #255
    it eq
    moveq r11, #USUAL

.Lnext_pixel:
    ldrd r1, r7, [r0, #TAPS_PARTS]
.Lnext_block:
    vctp.8 r7
    ldrd r4, r5, [r0]
.irp sums, q0, q1, q2, q3
    vldrw.u32 \sums, [r1], #16
.endr
    lsrs lr, r5, #1
    bcc 1f
    one_tap
1:  wls lr, lr, 3f
2:  two_taps
    le lr, 2b
3:  cmp r12, #0
    bne .Lany_shift
.irp sums, q0, q1, q2, q3
    rescale_rectified \sums
.endr

.Lnarrow:
    vqmovnb.s32 q0, q0
    vqmovnb.s32 q1, q1
    vqmovnt.s32 q0, q2
    vqmovnt.s32 q1, q3
    vqadd.s16 q0, q0, r9
    vqadd.s16 q1, q1, r9
    vqmovnb.s16 q0, q0
    vqmovnt.s16 q0, q1
    cmp r11, #USUAL
    bne .Lclamp
.Lstore:
    vpst
    vstrbt.8 q0, [r2], #16
.Lstored:
    adds r3, #16
    subs r7, #16
    bgt .Lnext_block

    /* The arguments lie above the saved vectors. */
    add r1, sp, #64
    ldm r1, {r3, r4, r7}
    ldrd r5, r6, [r0, #TAPS_INPUT_STEP]
    add r3, r5
    add r4, r6
    subs r7, #1
    stm r1, {r3, r4, r7}
    mov r2, r4
    bne .Lnext_pixel
    vpop {d8-d15}
    pop {r1-r11, pc}

.Lclamp:
    vdup.8 q4, r10
    vmax.s8 q0, q0, q4
    vdup.8 q4, r11
    vmin.s8 q0, q0, q4
    ldrd r5, r6, [r0, #TAPS_MULTIPLIER]
    cmp r6, #0
    beq .Lstore
    /* With a depth multiplier, the outputs lie that many bytes apart. */
    add r1, r6
    movs r6, #0
    vidup.u8 q4, r6, #1
    vmul.i8 q4, q4, r5
    vpst
    vstrbt.8 q0, [r2, q4]
    add r2, r2, r5, lsl #4
    b .Lstored

.Lany_shift:
    cmp r12, #MODE_WEIGHT_ZERO
    bne 5f
    correct
5:
.irp sums, q0, q1, q2, q3
    rescale_any \sums
.endr
    b .Lnarrow
end_function mpk_helium_weigh_taps
#endif
