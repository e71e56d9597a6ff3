/* The functions of int16_tiles.h for Armv6-M, where compilers keep no sum in a high register.

   A multiplication overwrites a factor, so each product needs a copy of one. Taking an input out of its pair makes it.

   r0: weights    r1: tile    r2: a pair's weights    r3: one weight    r4 to r6: the pair's inputs, by pixel
   r7: a product    r8 to r12, lr: the sums, in the order in which they are stored */
#include "../assembly.inc"
#ifdef MPK_ON_ARMV6M

    /* The frame. */
    .equ END, 0 /* of the weights */
    .equ SUMS, 4

.macro first_input inputs
    sxth r7, \inputs
.endm

.macro second_input inputs
    asrs r7, \inputs, #16
.endm

.macro product input, inputs, sum
    \input \inputs
    muls r7, r3, r7
    add \sum, r7
.endm

/* The weight in r3, with one input of each pixel. */
.macro products pixels, input, a, b, c
    product \input, r4, \a
    .if \pixels > 1
    product \input, r5, \b
    .endif
    .if \pixels > 2
    product \input, r6, \c
    .endif
.endm

.macro store_pixel first, second
    mov r1, \first
    mov r2, \second
    stm r0!, {r1, r2}
.endm

.macro tile pixels, inputs:vararg
begin_function mpk_sum_int16_tile_of_\pixels
    /* As save_registers, with the frame in the same push. */
    push {r4-r7, lr}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    lsls r2, r2, #2
    adds r2, r0, r2
    push {r2-r7}
    movs r7, #0
    .irp sum, r8, r9, r10, r11, r12, lr
    mov \sum, r7
    .endr
1:  ldm r0!, {r2}
    ldm r1!, {\inputs}
    sxtb r3, r2
    products \pixels, first_input, r8, r10, r12
    asrs r3, r2, #24
    products \pixels, second_input, r9, r11, lr
    rev16 r2, r2 /* which brings the two middle weights to the ends */
    sxtb r3, r2
    products \pixels, first_input, r9, r11, lr
    asrs r3, r2, #24
    products \pixels, second_input, r8, r10, r12
    ldr r7, [sp, #END]
    cmp r0, r7
    bne 1b
    ldr r0, [sp, #SUMS]
    store_pixel r8, r9
    .if \pixels > 1
    store_pixel r10, r11
    .endif
    .if \pixels > 2
    store_pixel r12, lr
    .endif
    pop {r2-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    pop {r4-r7, pc}
end_function mpk_sum_int16_tile_of_\pixels
.endm

    tile 1, r4
    tile 2, r4, r5
    tile 3, r4, r5, r6
#endif
