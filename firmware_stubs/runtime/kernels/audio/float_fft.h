/* A float transform of any length, in place. */
#ifndef MPK_AUDIO_FLOAT_FFT_H
#define MPK_AUDIO_FLOAT_FFT_H

#include "../float_math.h"

typedef struct __attribute__((may_alias)) {
    float real, imaginary;
} mpk_complex;

typedef struct {
    mpk_complex *data; /* in the order of their numbers' reversed digits; after them, room for the largest radix */
    uint32_t points;
    const mpk_complex *twiddles; /* exp(-2 pi i k / points) */
    const uint32_t *radices;     /* of the stages in turn, each at least 2; their product is `points` */
} mpk_float_transform;

void mpk_float_fft(const mpk_float_transform *transform);

MPK_INLINE mpk_complex mpk_complex_sum(mpk_complex a, mpk_complex b) {
    return (mpk_complex){a.real + b.real, a.imaginary + b.imaginary};
}

MPK_INLINE mpk_complex mpk_complex_difference(mpk_complex a, mpk_complex b) {
    return (mpk_complex){a.real - b.real, a.imaginary - b.imaginary};
}

MPK_INLINE mpk_complex mpk_complex_product(mpk_complex a, mpk_complex b) {
    return (mpk_complex){a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

#endif
