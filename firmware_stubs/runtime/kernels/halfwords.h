/* Widens a word's bytes 0 and 2, or 1 and 3, to signed halfwords, which is what Arm's DSP extension multiplies. */
#ifndef MPK_HALFWORDS_H
#define MPK_HALFWORDS_H

#include "../kernel.h"

#ifdef MPK_WITH_DSP
MPK_INLINE uint32_t mpk_even_bytes(uint32_t bytes) {
    __asm__("sxtb16 %0, %1" : "=r"(bytes) : "r"(bytes));
    return bytes;
}

MPK_INLINE uint32_t mpk_odd_bytes(uint32_t bytes) {
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(bytes) : "r"(bytes));
    return bytes;
}
#else
MPK_INLINE uint32_t mpk_even_bytes(uint32_t bytes) {
    bytes &= 0x00FF00FFu;
    uint32_t signs = bytes & 0x00800080u;
    return bytes | signs * (0xFF00u / 0x80u); /* each sign fills the byte above it */
}

MPK_INLINE uint32_t mpk_odd_bytes(uint32_t bytes) {
    return mpk_even_bytes(bytes >> 8);
}
#endif

#endif
