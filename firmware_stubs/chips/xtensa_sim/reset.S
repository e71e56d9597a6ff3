/* Starts a bare Xtensa core in QEMU, makes the calls that packager/toolchain/xtensa.py lays out, then writes the memory
   to stdout and exits. The loader is one call that never returns.
   The header at BASE + 0x400: the entry, the first call, the stack, and the start and length of what to write.
   A call is four integers and three objects, of which the result replaces the first. The list ends with a word of 0. */

/* clang's assembler lacks some instructions, so their bytes stand here. With this one, QEMU does what a2 asks. */
.macro simcall
    .byte 0, 0x51, 0
.endm

    .text
    j start

    /* Compiled code uses only call8, so only its two window vectors are needed: overflow, and underflow. */
    .org 0x80
    s32e a0, a9, -16
    l32e a0, a1, -12
    s32e a1, a9, -12
    s32e a2, a9, -8
    s32e a3, a9, -4
    s32e a4, a0, -32
    s32e a5, a0, -28
    s32e a6, a0, -24
    s32e a7, a0, -20
    rfwo
    .org 0xC0
    l32e a1, a9, -12
    l32e a0, a9, -16
    l32e a7, a1, -12
    l32e a2, a9, -8
    l32e a3, a9, -4
    l32e a4, a7, -32
    l32e a5, a7, -28
    l32e a6, a7, -24
    l32e a7, a7, -20
    rfwu

    .org 0x100
start:
    movi a2, 1
    wsr a2, windowstart
    slli a2, a2, 20 /* BASE */
    .byte 0x20, 0xE7, 0x13 /* wsr a2, vecbase */
    movi a3, 1
    slli a3, a3, 18 /* window exceptions on */
    wsr a3, ps
    movi a3, 1
    .byte 0x30, 0xE0, 0x13 /* wsr a3, cpenable, which turns the FPU on */
    rsync

    /* a2: the header; a3: the next call. */
    addmi a2, a2, 0x400
    l32i a1, a2, 8
    addi a3, a1, 64 /* where this frame's registers spill */
    addi a4, a1, -12
    s32i a3, a4, 0
    l32i a3, a2, 4
next:
    l32i a4, a3, 0
    beqz a4, finish
    movi a11, 4
    movi a12, 0
    or a13, a3, a3
    l32i a8, a2, 0
    callx8 a8
    s32i a10, a3, 16
    addi a3, a3, 28
    j next
finish:
    l32i a4, a2, 12
    l32i a5, a2, 16
    movi a3, 1 /* stdout */
    movi a2, 4 /* write */
    simcall
    movi a3, 0
    movi a2, 1 /* exit */
    simcall

    /* Any other exception comes here, where a debugger may wait, with its address in a2 and its cause in a3. Without
       one it ends the run, with 100 more than the cause as the status. */
    .org 0x200
fault:
    addi a3, a3, 100
    movi a2, 1 /* exit */
    simcall

    /* For a debugger to step through. */
    .org 0x280
    .byte 0x90, 0xEA, 0x03 /* rsr a9, ccount */
    nop

    .irp vector, 0x300, 0x340, 0x3C0
    .org \vector
    .byte 0x20, 0xB1, 0x03 /* rsr a2, epc1 */
    .byte 0x30, 0xE8, 0x03 /* rsr a3, exccause */
    j fault
    .endr
