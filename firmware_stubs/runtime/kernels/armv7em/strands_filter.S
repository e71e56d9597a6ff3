/* The two inner routines of strands.c: one spreads four input channels into lines, and one filters those. */
#include "dsp.inc"
#ifdef MPK_ON_ARMV7EM

/* Each entry of the list names two pixels, whose four channels are s0 s1 s2 s3 and t0 t1 t2 t3. As in
   depthwise_pixels.S, those become one word of halfwords for each channel, which goes to that channel's lines.

   r0: list    r1: origin    r2: the first channel's lines    r3: the bytes of one channel's    r4: three times that
   lr: entries left */
begin_function mpk_armv7em_spread_strands
    push {r4-r7, lr}
    lsr lr, r3, #2
    add r4, r3, r3, lsl #1
1:  ldm r0!, {r5, r6}
    ldr r5, [r1, r5]
    ldr r6, [r1, r6]
    pkhbt r7, r5, r6, lsl #16
    pkhtb r6, r6, r5, asr #16
    sxtb16 r5, r6, ror #8
    str r5, [r2, r4]
    sxtb16 r5, r6
    str r5, [r2, r3, lsl #1]
    sxtb16 r5, r7, ror #8
    str r5, [r2, r3]
    sxtb16 r5, r7
    str r5, [r2], #4
    subs lr, lr, #1
    bne 1b
    pop {r4-r7, pc}
end_function mpk_armv7em_spread_strands

/* Filters a channel four pixels at a time, from the strip's end back to its start. Pixel p's sum takes entry p + k of
   each line times that line's weight k. So each entry is loaded once and serves up to four sums, while the line's
   weights stay in registers.

   r0: records    r1: lines    r2 to r4: entries    r5, r6, r7, r12, lr: the line's weights    r8 to r11: sums

   The frame is a copy of the job, whose first fields move on from channel to channel. */
    fields_from_start STRANDS_JOB_RECORD, STRANDS_JOB_LINES, STRANDS_JOB_PIXEL, STRANDS_JOB_OUTPUT, \
        STRANDS_JOB_PIXEL_BYTES, STRANDS_JOB_ZERO_POINT, STRANDS_JOB_LINE_GAP, STRANDS_JOB_WEIGHTS_END, \
        STRANDS_JOB_REPEATS_LEFT, STRANDS_JOB_LAST_PIXEL, STRANDS_JOB_RECORD_BYTES, STRANDS_JOB_CHANNEL_BYTES, \
        STRANDS_JOB_REPEATS, STRANDS_JOB_RECORDS_END
    .equ FRAME, STRANDS_JOB_RECORDS_END + 4

/* Four weights' pairs are stored in two words of bytes. An odd last pair is widened already. */
.macro load_weights length
    .if \length == 5
    ldm r0!, {r5, r7, lr}
    .else
    ldm r0!, {r5, r7}
    .endif
    sxtb16 r6, r5, ror #8
    sxtb16 r5, r5
    .if \length > 3
    sxtb16 r12, r7, ror #8
    sxtb16 r7, r7
    .endif
.endm

/* Adds an entry times weight number k to a sum, if the line has such a weight. */
.macro weigh sum, entry, k, length
    .set .Lnumber, 0
    .irp weight, r5, r6, r7, r12, lr
    .if (.Lnumber == \k) && (.Lnumber < \length)
    smlad \sum, \entry, \weight, \sum
    .endif
    .set .Lnumber, .Lnumber + 1
    .endr
.endm

/* The next entries of the line, which are in these registers. */
.macro take_entries length, entries:vararg
    .irp entry, \entries
    weigh r8, \entry, .Lentry, \length
    weigh r9, \entry, (.Lentry-1), \length
    weigh r10, \entry, (.Lentry-2), \length
    weigh r11, \entry, (.Lentry-3), \length
    .set .Lentry, .Lentry + 1
    .endr
.endm

/* Four pixels cover three entries more than a line has weights. */
.macro filter_line length
    load_weights \length
    .set .Lentry, 0
    .rept 2
    ldm r1!, {r2-r4}
    take_entries \length, r2, r3, r4
    .endr
    .if \length == 4
    ldr r2, [r1], #4
    take_entries \length, r2
    .elseif \length == 5
    ldm r1!, {r2, r3}
    take_entries \length, r2, r3
    .endif
.endm

.macro filter_strands length
begin_function mpk_armv7em_filter_strands_of_\length
    push {r4-r11, lr}
    add r1, r0, #STRANDS_JOB_WEIGHTS_END
    ldm r1, {r1-r7}
    push {r1-r7}
    ldm r0, {r0-r6}
    push {r0-r6}

    /* For each four pixels, of which r2 is the first. */
1:  str r2, [sp, #STRANDS_JOB_PIXEL]
    add r1, r1, r2, lsl #2
    ldr r8, [r0], #4 /* the bias */
    mov r9, r8
    mov r10, r8
    mov r11, r8
2:  filter_line \length
    ldrd r2, r3, [sp, #STRANDS_JOB_LINE_GAP] /* and the weights' end */
    add r1, r2
    cmp r0, r3
    bne 2b

    ldm r0, {r6, r7} /* the multiplier and the shift */
    ldm sp, {r0-r5}
    mla r12, r2, r4, r3
    .irp sum, r8, r9, r10, r11
    requantize \sum, r6, r7, r5
    .endr
    strb r8, [r12]
    add r12, r4
    strb r10, [r12, r4]
    strb r11, [r12, r4, lsl #1]
    strb r9, [r12]
    /* Down to the next multiple of four. Where the strip's length is none, that covers some pixels again. */
    subs r2, #1
    bic r2, r2, #3
    bpl 1b

    /* On to the next output channel and, after so many repeats, to the next input channel. */
    add r4, sp, #STRANDS_JOB_WEIGHTS_END
    ldm r4, {r4-r10}
    add r0, r7
    add r4, r7
    adds r3, #1
    subs r5, #1
    itt eq
    moveq r5, r9
    addeq r1, r8
    mov r2, r6
    stm sp, {r0-r3}
    strd r4, r5, [sp, #STRANDS_JOB_WEIGHTS_END] /* and the repeats left */
    cmp r0, r10
    bne 1b
    add sp, #FRAME
    pop {r4-r11, pc}
end_function mpk_armv7em_filter_strands_of_\length
.endm

    filter_strands 3
    filter_strands 4
    filter_strands 5
#endif
