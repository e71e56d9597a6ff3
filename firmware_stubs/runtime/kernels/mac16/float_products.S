/* mpk_add_float_products of wide/float_filter.c. It rounds each product and then each sum, in the order of the C,
   which a fused multiply-add would not. A result takes four cycles, which the four lanes fill.

   a2: the sums, which stay in f0 to f3; a3: the inputs; a4: the weights; a5: the count. */
#include "mac16.inc"

#ifdef MPK_ON_XTENSA_MAC16

begin_function mpk_add_float_products
    lsi f0, a2, 0
    lsi f1, a2, 4
    lsi f2, a2, 8
    lsi f3, a2, 12
    mov.n a8, a4 /* its two bytes also align the loop */
    loop a5, 1f
    lsip f4, a3, 4
    lsip f5, a8, 4
    lsip f6, a8, 4
    lsip f7, a8, 4
    lsip f8, a8, 4
    mul.s f5, f4, f5
    mul.s f6, f4, f6
    mul.s f7, f4, f7
    mul.s f8, f4, f8
    add.s f0, f0, f5
    add.s f1, f1, f6
    add.s f2, f2, f7
    add.s f3, f3, f8
1:  ssi f0, a2, 0
    ssi f1, a2, 4
    ssi f2, a2, 8
    ssi f3, a2, 12
    retw
end_function mpk_add_float_products

#endif
