/* The loops over a window's inner rows, for Armv6-M. */
#include "../assembly.inc"
#include "offsets.h"

#ifdef MPK_ON_ARMV6M

/* r0: the sum; r1: the row's place in the patch; r2: the index, which counts down, by two once it is even; r4: the row;
   r8: its `wrap`; r9, r10: `down` and `back`; r11: the patch's stride; r12: the count; lr: the end of the patch. */
begin_function mpk_copy_rows
    save_registers
    mov r12, r3
    fields_from_start ROWS_FIRST, ROWS_WRAP, ROWS_DOWN, ROWS_BACK, ROWS_RUN_BYTES, ROWS_COUNT
    ldm r0!, {r4-r7}
    adds r4, r2
    adds r5, r2
    mov r8, r5
    mov r9, r6
    mov r10, r7
    ldm r0!, {r2, r3}
    mov r11, r2
    muls r2, r3
    adds r2, r1
    mov lr, r2
    movs r0, #0
.Lrow:
    mov r2, r12
    lsrs r3, r2, #1
    bcc 1f
    subs r2, #1
    ldrsb r3, [r4, r2]
    strb r3, [r1, r2]
    add r0, r3
    beq 3f
1:  adds r5, r4, #1
    adds r6, r1, #1
2:  subs r2, #2
    ldrsb r3, [r4, r2]
    strb r3, [r1, r2]
    add r0, r3
    ldrsb r3, [r5, r2]
    strb r3, [r6, r2]
    add r0, r3
    bne 2b
3:  add r1, r11
    cmp r1, lr
    beq 5f
    cmp r4, r8
    bhs 4f
    add r4, r9
    b .Lrow
4:  add r4, r10
    b .Lrow
5:  restore_and_return
end_function mpk_copy_rows

/* r1, r2: the last byte of each pixel's row; r3: the index, which counts up from the first. */
.macro pair_up word
    ldrsb \word, [r1, r3]
    ldrsb r6, [r2, r3]
    lsls r6, #16
    adds \word, r6
.endm

/* Leaves for the end after the last row. */
.macro next_row
    subs r7, #1
    beq .Lpacked
    mov r4, r9
    cmp r1, r8
    blo 1f
    mov r4, lr
1:  adds r1, r4
    adds r2, r4
    mov r3, r12
.endm

/* r0: the slot; r7: the rows left; r8: `wrap`, moved as r1 is; r9, lr: `down` and `back`; r12: the first index. */
begin_function mpk_pack_rows
    push {r4-r7, lr}
    mov r4, r8
    mov r5, r9
    push {r4, r5}
    ldm r0!, {r3-r6}
    mov r9, r5
    mov lr, r6
    ldm r0!, {r5, r7}
    movs r0, r1
    subs r5, #1
    adds r1, r3, r5
    adds r2, r1
    adds r4, r5
    mov r8, r4
    negs r3, r5
    mov r12, r3
.Lwhole_slots:
    cmp r3, #0
    bge 3f
2:  pair_up r4
    adds r3, #1
    pair_up r5
    stm r0!, {r4, r5}
    adds r0, #8
    adds r3, #1
    blt 2b
3:  beq .Lshared_slot
    next_row
    b .Lwhole_slots
    /* One element is left, and the next row's first fills its slot. */
.Lshared_slot:
    pair_up r4
    str r4, [r0]
    next_row
    pair_up r4
    str r4, [r0, #4]
    adds r0, #16
    adds r3, #1
    b .Lwhole_slots
.Lpacked:
    pop {r4, r5}
    mov r8, r4
    mov r9, r5
    pop {r4-r7, pc}
end_function mpk_pack_rows
#endif
