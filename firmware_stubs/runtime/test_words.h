/* The self-test's generated input. packager/image/self_test.py makes the same. */
#ifndef MPK_TEST_WORDS_H
#define MPK_TEST_WORDS_H

#include "kernel.h"

#define MPK_FLOAT_SIGN_AND_LOW_25_BITS 0x81FFFFFFu /* the fraction, and two bits of the exponent */
#define MPK_FLOAT_ONE_SIXTEENTH 0x3D800000u

/* Four bytes of input. It hashes a counter by multiplying and xor-shifting, so the host can make all words at once. */
MPK_INLINE uint32_t mpk_test_word(uint32_t counter, uint32_t type) {
    uint32_t word = counter * 0x9E3779B1u;
    word ^= word >> 15;
    word *= 0x85EBCA6Bu;
    word ^= word >> 13;
    if (type == MPK_TYPE_FLOAT32) /* under 1 */
        return (word & MPK_FLOAT_SIGN_AND_LOW_25_BITS) + MPK_FLOAT_ONE_SIXTEENTH;
    if (type == MPK_TYPE_BOOL) return word & 0x01010101u;
    if (type == MPK_TYPE_INT32 || type == MPK_TYPE_INT64) return 0; /* these are indices */
    return word;
}

#endif
