/* Floats as their bits, for kernels that only compare them. */
#ifndef MPK_FLOAT_BITS_H
#define MPK_FLOAT_BITS_H

#include "../../kernel.h"

#define MPK_FLOAT_SIGN_BIT 0x80000000u

MPK_INLINE uint32_t mpk_without_sign(uint32_t bits) {
    return bits << 1;
}

MPK_INLINE bool mpk_bits_are_nan(uint32_t bits) {
    const uint32_t infinity = 0x7F800000u;
    return mpk_without_sign(bits) > mpk_without_sign(infinity);
}

#endif
