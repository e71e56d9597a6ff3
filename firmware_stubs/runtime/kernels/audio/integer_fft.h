/* The microfrontend's transform, in place. It rounds at each step as KISS FFT does in 16 bits. */
#ifndef MPK_AUDIO_INTEGER_FFT_H
#define MPK_AUDIO_INTEGER_FFT_H

#include "../../kernel.h"

/* `points` is a power of two from 8 up. The data must lie in the order of their numbers' reversed digits. */
void mpk_integer_fft(mpk_word *data, uint32_t points, const mpk_word *twiddles);

/* From the transform of real samples that were taken in pairs, makes the powers of the samples' own bins 1 and up. */
void mpk_integer_powers(mpk_word *data, uint32_t points, const mpk_word *split_twiddles);

#endif
