/* A short-time Fourier transform in float. For each frame: pre-emphasis and window, transform, powers, bands. */
#include "../elementwise/elements.h"
#include "float_fft.h"
#include "params.h"

enum { SPECTRA, SIGNALS }; /* the operands */

#define LONGEST_FFT 8192

typedef struct __attribute__((may_alias)) {
    uint16_t first_bin, count;
    float weights[];
} band;

/* Where the tables after the window start in the block. */
typedef struct {
    uint32_t twiddles, split, places, bands;
} table_offsets;

/* An even number of real samples is transformed as half as many complex *points*. */
MPK_INLINE bool takes_pairs(const mpk_spectrogram_params *params) {
    return params->fft_length % 2 == 0;
}

MPK_INLINE uint32_t points_of(const mpk_spectrogram_params *params) {
    return takes_pairs(params) ? params->fft_length / 2 : params->fft_length;
}

MPK_INLINE uint32_t bins_of(const mpk_spectrogram_params *params) {
    return params->fft_length / 2 + 1;
}

MPK_INLINE table_offsets offsets_of(const mpk_spectrogram_params *params) {
    uint32_t points = points_of(params);
    table_offsets at;
    at.twiddles = 4 * params->window_length;
    at.split = at.twiddles + 8 * points;
    at.places = at.split + 8 * (points / 2 + 1);
    at.bands = at.places + 4 * ((points + 1) / 2);
    return at;
}

MPK_SMALL bool mpk_check_spectrogram(const mpk_step *step) {
    const mpk_layer *layer = step->layer;
    if (layer->param_count < MPK_PARAM_COUNT(spectrogram) || !mpk_has_counts(step, 1, 1, layer->param_count))
        return false;
    const mpk_spectrogram_params *params = step->params;
    const mpk_operand *spectra = step->operands + SPECTRA;
    uint32_t type = step->operands[SIGNALS].type;
    if (spectra->type != MPK_TYPE_FLOAT32 || (type != MPK_TYPE_FLOAT32 && type != MPK_TYPE_INT16)) return false;
    if (params->fft_length < 2 || params->fft_length > LONGEST_FFT) return false;
    if (params->window_length > params->fft_length || params->frames == 0) return false;
    if (!params->has_bands && spectra->channels != bins_of(params)) return false;

    /* The radices, which end the params, must multiply up to the points. */
    uint32_t points = 1;
    for (uint32_t stage = 0; stage < layer->param_count - MPK_PARAM_COUNT(spectrogram); stage++) {
        uint32_t radix = params->radices[stage];
        if (radix < 2 || radix > LONGEST_FFT || layer->scratch_bytes / 8 < points_of(params) + radix) return false;
        points = mpk_product(points, radix);
    }
    return points == points_of(params) && layer->scratch_bytes / 8 > points && layer->block_count == 1 &&
           layer->block_bytes >= offsets_of(params).bands;
}

MPK_INLINE float sample_of(const void *signal, bool is_float, uint32_t index) {
    return is_float ? ((const mpk_float *)signal)[index] : ((const mpk_half *)signal)[index];
}

/* Puts the frame that starts at this index of the signal into the scratch, ordered for the transform. An index before
   the signal has wrapped, so one comparison finds those on either side of it. */
static MPK_NOINLINE void load_any_frame(const mpk_step *step, const void *signal, uint32_t start) {
    const mpk_spectrogram_params *params = step->params;
    const mpk_float *window = (const void *)step->blocks;
    const mpk_unsigned_half *places = (const void *)(step->blocks + offsets_of(params).places);
    bool is_float = step->operands[SIGNALS].type == MPK_TYPE_FLOAT32;
    bool emphasizes = mpk_bits_of(params->preemphasis) != 0;
    uint32_t samples = step->operands[SIGNALS].channels;
    uint32_t points = points_of(params);
    uint32_t per_point = takes_pairs(params) ? 2 : 1;
    uint32_t at = 0; /* in the frame */
    for (uint32_t point = 0; point < points; point++) {
        mpk_float *parts = (mpk_float *)mpk_scratch(step) + 2 * mpk_min(places[point], points);
        parts[0] = parts[1] = 0;
        for (uint32_t end = mpk_min(at + per_point, params->window_length); at < end; at++, parts++) {
            uint32_t index = start + at;
            if (index >= samples && params->reflects) index = (int32_t)index < 0 ? -index : 2 * (samples - 1) - index;
            if (index >= samples) continue;
            float sample = sample_of(signal, is_float, index);
            if (emphasizes && index > 0) sample -= params->preemphasis * sample_of(signal, is_float, index - 1);
            *parts = sample * window[at];
        }
    }
}

/* The same in a third of the time, for the usual frame: one that is taken in pairs, and lies within an int16 signal. */
static MPK_NOINLINE void load_inner_frame(const mpk_step *step, const mpk_half *samples, float previous) {
    const mpk_spectrogram_params *params = step->params;
    const mpk_float *window = (const void *)step->blocks;
    const mpk_unsigned_half *places = (const void *)(step->blocks + offsets_of(params).places);
    mpk_complex *data = mpk_scratch(step);
    float preemphasis = params->preemphasis;
    bool emphasizes = mpk_bits_of(preemphasis) != 0;
    uint32_t points = params->fft_length / 2;
    const mpk_unsigned_half *end = places + points;
    MPK_NO_UNROLL
    for (uint32_t pairs = params->window_length / 2; pairs; pairs--, samples += 2, window += 2) {
        float even = samples[0];
        float odd = samples[1];
        mpk_complex pair = {even, odd};
        if (emphasizes) pair = (mpk_complex){even - preemphasis * previous, odd - preemphasis * even};
        data[mpk_min(*places++, points)] = (mpk_complex){pair.real * window[0], pair.imaginary * window[1]};
        previous = odd;
    }
    MPK_NO_UNROLL
    while (places < end) data[mpk_min(*places++, points)] = (mpk_complex){0, 0};
}

MPK_INLINE void load_frame(const mpk_step *step, const void *signal, uint32_t start) {
    const mpk_spectrogram_params *params = step->params;
    const mpk_operand *signals = step->operands + SIGNALS;
    bool is_inner = start < signals->channels && params->window_length <= signals->channels - start;
    if (is_inner && signals->type == MPK_TYPE_INT16 && takes_pairs(params) && params->window_length % 2 == 0) {
        const mpk_half *samples = (const mpk_half *)signal + start;
        load_inner_frame(step, samples, start > 0 ? samples[-1] : 0);
    } else {
        load_any_frame(step, signal, start);
    }
}

MPK_INLINE float power_of(mpk_complex z) {
    return z.real * z.real + z.imaginary * z.imaginary;
}

/* Leaves each bin's power in the real part of the point of its number.

   Where the samples were taken in pairs, the spectrum of the even ones is the symmetric part of the transform, and that
   of the odd ones is the rest. Each round then makes two bins from the same two points. */
static MPK_NOINLINE void make_powers(const mpk_step *step) {
    const mpk_spectrogram_params *params = step->params;
    const mpk_complex *split = (const void *)(step->blocks + offsets_of(params).split);
    mpk_complex *data = mpk_scratch(step);
    uint32_t points = points_of(params);
    data[points] = data[0]; /* the transform is periodic */
    MPK_NO_UNROLL
    for (uint32_t bin = 0; bin <= points / 2; bin++) {
        mpk_complex low = data[bin];
        if (!takes_pairs(params)) {
            data[bin].real = power_of(low);
            continue;
        }
        mpk_complex high = {data[points - bin].real, -data[points - bin].imaginary};
        mpk_complex even = mpk_complex_sum(low, high);
        mpk_complex odd = mpk_complex_product(mpk_complex_difference(low, high), split[bin]);
        data[bin].real = 0.25f * power_of(mpk_complex_sum(even, odd));
        data[points - bin].real = 0.25f * power_of(mpk_complex_difference(even, odd));
    }
}

/* The check cannot read the block, so each band is cut to the bins and to the block's end here. */
static MPK_NOINLINE void weigh_bands(const mpk_step *step, mpk_float *output) {
    const mpk_spectrogram_params *params = step->params;
    const mpk_complex *bins = mpk_scratch(step);
    const uint8_t *next = step->blocks + offsets_of(params).bands;
    uint32_t words_left = (step->layer->block_bytes - offsets_of(params).bands) / 4;
    for (uint32_t channel = 0; channel < step->operands[SPECTRA].channels && words_left; channel++) {
        const band *filter = (const void *)next;
        uint32_t first_bin = mpk_min(filter->first_bin, bins_of(params));
        uint32_t count = mpk_min(filter->count, mpk_min(bins_of(params) - first_bin, words_left - 1));
        float sum = 0;
        MPK_NO_UNROLL
        for (uint32_t tap = 0; tap < count; tap++) sum += filter->weights[tap] * bins[first_bin + tap].real;
        output[channel] = sum;
        next += 4 * (1 + count);
        words_left -= 1 + count;
    }
}

void mpk_run_spectrogram(const mpk_step *step) {
    const mpk_spectrogram_params *params = step->params;
    mpk_complex *data = mpk_scratch(step);
    mpk_float_transform transform = {
        .data = data,
        .points = points_of(params),
        .twiddles = (const void *)(step->blocks + offsets_of(params).twiddles),
        .radices = params->radices,
    };
    for (uint32_t row = step->first_row; row < step->end_row; row++) {
        const void *signal = mpk_row(step, SIGNALS, row / params->frames);
        load_frame(step, signal, (uint32_t)params->first + row % params->frames * params->step);
        mpk_float_fft(&transform);
        make_powers(step);
        if (params->magnitude) {
            MPK_NO_UNROLL
            for (uint32_t bin = 0; bin < bins_of(params); bin++) data[bin].real = mpk_sqrtf(data[bin].real);
        }
        mpk_float *output = mpk_row(step, SPECTRA, row);
        if (params->has_bands) {
            weigh_bands(step, output);
        } else {
            MPK_NO_UNROLL
            for (uint32_t bin = 0; bin < bins_of(params); bin++) output[bin] = data[bin].real;
        }
    }
}
