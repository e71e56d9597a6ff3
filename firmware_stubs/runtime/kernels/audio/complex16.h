/* Complex numbers with 16-bit parts, whose arithmetic wraps. In memory, each is a word with the real part low.

   A core with the DSP extension keeps that word in one register, and works on both parts at once. Any other keeps two
   32-bit parts, and lets them wrap only when they are stored or looked at, which gives the same for sums. */
#ifndef MPK_AUDIO_COMPLEX16_H
#define MPK_AUDIO_COMPLEX16_H

#include "../elementwise/elements.h"

#define MPK_HALF_OF_Q15 16384

#ifdef MPK_WITH_DSP

typedef uint32_t mpk_complex16;

#define MPK_DSP_FUNCTION(name)                                                     \
    MPK_INLINE uint32_t mpk_##name(uint32_t a, uint32_t b) {                       \
        uint32_t result;                                                           \
        __asm__(#name " %0, %1, %2" : "=r"(result) : "r"(a), "r"(b));              \
        return result;                                                             \
    }
#define MPK_DSP_ACCUMULATION(name)                                                 \
    MPK_INLINE uint32_t mpk_##name(uint32_t a, uint32_t b, uint32_t sum) {         \
        uint32_t result;                                                           \
        __asm__(#name " %0, %1, %2, %3" : "=r"(result) : "r"(a), "r"(b), "r"(sum)); \
        return result;                                                             \
    }
MPK_DSP_FUNCTION(sadd16)
MPK_DSP_FUNCTION(ssub16)
MPK_DSP_FUNCTION(sasx)
MPK_DSP_FUNCTION(ssax)
MPK_DSP_FUNCTION(smulbb)
MPK_DSP_FUNCTION(smultt)
MPK_DSP_ACCUMULATION(smlabb)
MPK_DSP_ACCUMULATION(smlatb)
MPK_DSP_ACCUMULATION(smlsd)
MPK_DSP_ACCUMULATION(smladx)

MPK_INLINE mpk_complex16 mpk_unpacked(uint32_t word) {
    return word;
}

MPK_INLINE uint32_t mpk_packed(mpk_complex16 z) {
    return z;
}

MPK_INLINE int32_t mpk_real_part(mpk_complex16 z) {
    return (int16_t)z;
}

MPK_INLINE int32_t mpk_imaginary_part(mpk_complex16 z) {
    return (int32_t)z >> 16;
}

MPK_INLINE mpk_complex16 mpk_conjugate(mpk_complex16 z) {
    return (z & 0xFFFF) - (z & 0xFFFF0000);
}

MPK_INLINE mpk_complex16 mpk_plus(mpk_complex16 a, mpk_complex16 b) {
    return mpk_sadd16(a, b);
}

MPK_INLINE mpk_complex16 mpk_minus(mpk_complex16 a, mpk_complex16 b) {
    return mpk_ssub16(a, b);
}

MPK_INLINE mpk_complex16 mpk_plus_i_times(mpk_complex16 a, mpk_complex16 b) {
    return mpk_sasx(a, b);
}

MPK_INLINE mpk_complex16 mpk_minus_i_times(mpk_complex16 a, mpk_complex16 b) {
    return mpk_ssax(a, b);
}

/* Twice the factor puts each result in a word's high half. */
MPK_INLINE mpk_complex16 mpk_divided(mpk_complex16 z, int32_t divisor) {
    uint32_t factor = (uint32_t)(2 * (INT16_MAX / divisor));
    uint32_t real = mpk_smlabb(z, factor, 2 * MPK_HALF_OF_Q15);
    uint32_t imaginary = mpk_smlatb(z, factor, 2 * MPK_HALF_OF_Q15);
    __asm__("pkhtb %0, %1, %2, asr #16" : "=r"(z) : "r"(imaginary), "r"(real));
    return z;
}

MPK_INLINE mpk_complex16 mpk_turned(mpk_complex16 z, mpk_complex16 twiddle) {
    uint32_t real = mpk_smlsd(z, twiddle, MPK_HALF_OF_Q15);
    uint32_t imaginary = mpk_smladx(z, twiddle, MPK_HALF_OF_Q15);
    __asm__("pkhtb %0, %1, %2, asr #15" : "=r"(z) : "r"(imaginary << 1), "r"(real));
    return z;
}

MPK_INLINE mpk_complex16 mpk_weighted(const mpk_half samples[2], const mpk_half weights[2]) {
    uint32_t both_samples = mpk_load_loose((const uint8_t *)samples);
    uint32_t both_weights = mpk_load_loose((const uint8_t *)weights);
    uint32_t real = mpk_smulbb(both_samples, both_weights);
    uint32_t imaginary = mpk_smultt(both_samples, both_weights);
    mpk_complex16 z;
    __asm__("pkhtb %0, %1, %2, asr #12" : "=r"(z) : "r"(imaginary << 4), "r"(real));
    return z;
}

/* The subtraction flags each part whose negative is not negative, and `sel` takes those. */
MPK_INLINE uint32_t mpk_magnitude_bits(mpk_complex16 z) {
    uint32_t both;
    __asm__("ssub16 %0, %1, %2; sel %0, %0, %2" : "=&r"(both) : "r"(0), "r"(z) : "cc");
    return both;
}

#else

typedef struct {
    int32_t real, imaginary;
} mpk_complex16;

MPK_INLINE mpk_complex16 mpk_unpacked(uint32_t word) {
    return (mpk_complex16){(int16_t)word, (int32_t)word >> 16};
}

MPK_INLINE uint32_t mpk_packed(mpk_complex16 z) {
    return (uint16_t)z.real | (uint32_t)z.imaginary << 16;
}

MPK_INLINE int32_t mpk_real_part(mpk_complex16 z) {
    return (int16_t)z.real;
}

MPK_INLINE int32_t mpk_imaginary_part(mpk_complex16 z) {
    return (int16_t)z.imaginary;
}

MPK_INLINE mpk_complex16 mpk_conjugate(mpk_complex16 z) {
    return (mpk_complex16){z.real, (int16_t)-z.imaginary};
}

MPK_INLINE mpk_complex16 mpk_plus(mpk_complex16 a, mpk_complex16 b) {
    return (mpk_complex16){a.real + b.real, a.imaginary + b.imaginary};
}

MPK_INLINE mpk_complex16 mpk_minus(mpk_complex16 a, mpk_complex16 b) {
    return (mpk_complex16){a.real - b.real, a.imaginary - b.imaginary};
}

MPK_INLINE mpk_complex16 mpk_plus_i_times(mpk_complex16 a, mpk_complex16 b) {
    return (mpk_complex16){a.real - b.imaginary, a.imaginary + b.real};
}

MPK_INLINE mpk_complex16 mpk_minus_i_times(mpk_complex16 a, mpk_complex16 b) {
    return (mpk_complex16){a.real + b.imaginary, a.imaginary - b.real};
}

/* A rounded product with 32767 / divisor in Q15, which is not quite a division. `z` must be as it was unpacked. */
MPK_INLINE mpk_complex16 mpk_divided(mpk_complex16 z, int32_t divisor) {
    int32_t factor = INT16_MAX / divisor;
    return (mpk_complex16){(z.real * factor + MPK_HALF_OF_Q15) >> 15, (z.imaginary * factor + MPK_HALF_OF_Q15) >> 15};
}

/* The rounded product with a factor in Q15. Neither part of `z` may pass 32767 in size, so that no sum overflows. */
MPK_INLINE mpk_complex16 mpk_turned(mpk_complex16 z, mpk_complex16 twiddle) {
    int32_t real = z.real * twiddle.real - z.imaginary * twiddle.imaginary;
    int32_t imaginary = z.real * twiddle.imaginary + z.imaginary * twiddle.real;
    return (mpk_complex16){(real + MPK_HALF_OF_Q15) >> 15, (imaginary + MPK_HALF_OF_Q15) >> 15};
}

/* Two samples as the parts of one number, each times its weight in Q12 and rounded down. */
MPK_INLINE mpk_complex16 mpk_weighted(const mpk_half samples[2], const mpk_half weights[2]) {
    return (mpk_complex16){samples[0] * weights[0] >> 12, samples[1] * weights[1] >> 12};
}

/* A word in whose two halves together lie the ones of both parts' sizes. */
MPK_INLINE uint32_t mpk_magnitude_bits(mpk_complex16 z) {
    return mpk_magnitude(z.real) | mpk_magnitude(z.imaginary);
}

#endif
#endif
