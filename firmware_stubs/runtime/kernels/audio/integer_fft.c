/* Cooley and Tukey's FFT, decimated in time. Each stage joins four shorter transforms, and divides by four so that
   nothing grows. Where the length is no power of four, the first stage joins two. */
#include "integer_fft.h"

#include "complex16.h"

#define POWERS_OF_FOUR 0x55555555u

MPK_INLINE mpk_complex16 quarter_of(uint32_t word) {
    return mpk_divided(mpk_unpacked(word), 4);
}

/* The transform of four values. Its results go `distance` words apart. */
MPK_INLINE void butterfly(mpk_word *at, uint32_t distance, const mpk_complex16 values[4]) {
    mpk_complex16 even_sum = mpk_plus(values[0], values[2]);
    mpk_complex16 even_difference = mpk_minus(values[0], values[2]);
    mpk_complex16 odd_sum = mpk_plus(values[1], values[3]);
    mpk_complex16 odd_difference = mpk_minus(values[1], values[3]);
    at[0] = mpk_packed(mpk_plus(even_sum, odd_sum));
    at[distance] = mpk_packed(mpk_minus_i_times(even_difference, odd_difference));
    at[2 * distance] = mpk_packed(mpk_minus(even_sum, odd_sum));
    at[3 * distance] = mpk_packed(mpk_plus_i_times(even_difference, odd_difference));
}

/* The first stage's twiddles are all 32767 / 32768, which changes no value that has been divided. So they are left
   out. Returns the length of the transforms that it has made. */
static MPK_NOINLINE uint32_t first_stage(mpk_word *data, uint32_t points) {
    if (points & POWERS_OF_FOUR) {
        MPK_NO_UNROLL
        for (mpk_word *at = data; at < data + points; at += 4) {
            mpk_complex16 values[4] = {quarter_of(at[0]), quarter_of(at[1]), quarter_of(at[2]), quarter_of(at[3])};
            butterfly(at, 1, values);
        }
        return 4;
    }
    MPK_NO_UNROLL
    for (mpk_word *at = data; at < data + points; at += 2) {
        mpk_complex16 even = mpk_divided(mpk_unpacked(at[0]), 2);
        mpk_complex16 odd = mpk_divided(mpk_unpacked(at[1]), 2);
        at[0] = mpk_packed(mpk_plus(even, odd));
        at[1] = mpk_packed(mpk_minus(even, odd));
    }
    return 2;
}

/* Makes one transform of the four, each of this length, that follow one another from `at`. */
static MPK_NOINLINE void join_four(mpk_word *at, uint32_t length, const mpk_word *twiddles) {
    const mpk_word *end = at + length;
    MPK_NO_UNROLL
    do {
        mpk_complex16 values[4] = {
            quarter_of(at[0]),
            mpk_turned(quarter_of(at[length]), mpk_unpacked(twiddles[0])),
            mpk_turned(quarter_of(at[2 * length]), mpk_unpacked(twiddles[1])),
            mpk_turned(quarter_of(at[3 * length]), mpk_unpacked(twiddles[2])),
        };
        butterfly(at, length, values);
        twiddles += 3;
    } while (++at != end);
}

void mpk_integer_fft(mpk_word *data, uint32_t points, const mpk_word *twiddles) {
    for (uint32_t length = first_stage(data, points); length < points; length *= 4) {
        MPK_NO_UNROLL
        for (uint32_t start = 0; start < points; start += 4 * length) join_four(data + start, length, twiddles);
        twiddles += 3 * length;
    }
}

/* Each part lies within 32767 of 0 once it is halved, so the power fits. */
MPK_INLINE uint32_t power_of_half(int32_t real, int32_t imaginary) {
    real >>= 1;
    imaginary >>= 1;
    return (uint32_t)(real * real + imaginary * imaginary);
}

/* The spectrum of the even samples is the symmetric part of the transform, and that of the odd ones is the rest. Each
   round makes two bins from the same two points. In the last the two are one, and the second value stands. */
void mpk_integer_powers(mpk_word *data, uint32_t points, const mpk_word *split_twiddles) {
    mpk_word *high_bin = data + points - 1;
    MPK_NO_UNROLL
    for (mpk_word *low_bin = data + 1; low_bin <= high_bin; low_bin++, high_bin--) {
        mpk_complex16 low = mpk_divided(mpk_unpacked(*low_bin), 2);
        mpk_complex16 high = mpk_divided(mpk_conjugate(mpk_unpacked(*high_bin)), 2);
        mpk_complex16 even = mpk_plus(low, high);
        mpk_complex16 odd = mpk_turned(mpk_minus(low, high), mpk_unpacked(*split_twiddles++));
        int32_t even_real = mpk_real_part(even);
        int32_t even_imaginary = mpk_imaginary_part(even);
        *low_bin = power_of_half(even_real + mpk_real_part(odd), even_imaginary + mpk_imaginary_part(odd));
        *high_bin = power_of_half(even_real - mpk_real_part(odd), mpk_imaginary_part(odd) - even_imaginary);
    }
}
