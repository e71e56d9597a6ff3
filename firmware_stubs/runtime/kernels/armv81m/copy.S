/* Moving bytes, 16 at a time. */
#include "helium.inc"
#ifdef MPK_ON_ARMV81M

/* r4: bytes    r5: rows    r6, r7: the steps between rows    r8, r9: between pixels    r0, r12: this row */
begin_function mpk_helium_copy
    push {r4-r9, lr}
    fields_from_start BOX_BYTES, BOX_ROWS, BOX_SOURCE_ROW_STEP, BOX_TARGET_ROW_STEP, BOX_SOURCE_PIXEL_STEP, \
        BOX_TARGET_PIXEL_STEP
    ldm r0, {r4-r9}
    cmp r4, #16
    bhi 3f

    /* A row fits one vector, so one predicate serves every load and store. */
    vctp.8 r4
1:  mov r0, r1
    mov r12, r2
    dls lr, r5
2:  vpstt
    vldrbt.u8 q0, [r0]
    vstrbt.8 q0, [r12]
    add r0, r6
    add r12, r7
    le lr, 2b
    add r1, r8
    add r2, r9
    subs r3, #1
    bne 1b
    pop {r4-r9, pc}

    /* A longer row moves both pointers by whole vectors, so the steps leave out what has been gone already. */
3:  mls r8, r5, r6, r8
    mls r9, r5, r7, r9
    add r0, r4, #15
    bic r0, r0, #15
    subs r6, r6, r0
    subs r7, r7, r0
4:  mov r0, r5
5:  dlstp.8 lr, r4
6:  vldrb.u8 q0, [r1], #16
    vstrb.8 q0, [r2], #16
    letp lr, 6b
    add r1, r6
    add r2, r7
    subs r0, #1
    bne 5b
    add r1, r8
    add r2, r9
    subs r3, #1
    bne 4b
    pop {r4-r9, pc}
end_function mpk_helium_copy

begin_function mpk_helium_fill
    push {r4, lr}
    vdup.8 q0, r1
    dlstp.8 lr, r2
1:  vstrb.8 q0, [r0], #16
    letp lr, 1b
    pop {r4, pc}
end_function mpk_helium_fill
#endif
