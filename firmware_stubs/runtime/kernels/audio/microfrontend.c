/* From a frame of samples to the features of TFLite Micro's microfrontend, to the bit:

   window -> transform -> powers -> for each band: triangle, root, noise reduction, gain control, logarithm

   The library's variables wrap on loud signals, and so do these. */
#include "complex16.h"
#include "integer_fft.h"
#include "params.h"

enum { FEATURES, NOISE, FRAMES }; /* the operands */

#define FEWEST_POINTS 8
#define MOST_POINTS 2048
#define SUM_BITS 54        /* hold any band's sum: of 2^11 powers below 2^31, with weights up to 2^12 */
#define SMOOTHING_BITS 14  /* of the rates at which the noise is followed */
#define SNR_BITS 12        /* of a band's ratio to its noise */
#define LN_2 45426         /* in Q16 */
#define ROOT_OF_HALF 46341 /* in Q16 */

typedef struct __attribute__((may_alias)) {
    int16_t start, slope, curvature;
} gain_curve;

typedef struct __attribute__((may_alias)) {
    uint16_t falling, rising;
} slopes;

/* The block starts with the tables whose size is fixed. */
typedef struct __attribute__((may_alias)) {
    gain_curve gain_curves[33];
    uint16_t log_corrections[129];
} fixed_tables;

/* The others follow in this order, each with so many bytes for each point. The corners come last. */
enum {
    WINDOW_AT = 0,
    PLACES_AT = WINDOW_AT + 4,
    TWIDDLES_AT = PLACES_AT + 2,
    SPLIT_AT = TWIDDLES_AT + 4,
    SLOPES_AT = SPLIT_AT + 2,
    CORNERS_AT = SLOPES_AT + 4
};

MPK_INLINE const void *table(const mpk_step *step, uint32_t at) {
    return step->blocks + sizeof(fixed_tables) + at * MPK_PARAMS(step, microfrontend)->points;
}

MPK_SMALL bool mpk_check_microfrontend(const mpk_step *step) {
    if (!mpk_has_counts(step, 2, 1, MPK_PARAM_COUNT(microfrontend))) return false;
    const mpk_microfrontend_params *params = step->params;
    const mpk_operand *operands = step->operands;
    uint32_t points = params->points;
    bool is_power_of_two = (points & (points - 1)) == 0;
    if (points < FEWEST_POINTS || points > MOST_POINTS || !is_power_of_two) return false;
    if (operands[FRAMES].type != MPK_TYPE_INT16 || operands[FRAMES].channels > 2 * points) return false;
    if (!mpk_is_like_output(step, NOISE, MPK_TYPE_INT32)) return false;
    bool shifts_fit = params->smoothing_bits < 32 && params->snr_shift < 32 && params->scale_shift < 32 &&
                      params->correction_bits > -32 && params->correction_bits < 32 && params->shift - 1 < 63;
    uint32_t table_bytes = sizeof(fixed_tables) + CORNERS_AT * points + 2 * (operands[FEATURES].channels + 2);
    return shifts_fit && step->layer->scratch_bytes >= 4 * points && step->layer->block_count == 1 &&
           step->layer->block_bytes >= table_bytes;
}

MPK_INLINE uint32_t bit_length(uint32_t value) {
    return value ? 32 - (uint32_t)__builtin_clz(value) : 0;
}

/* So many bits from below the highest one of a value that has this bit length. */
MPK_INLINE uint32_t mantissa(uint32_t value, uint32_t length, uint32_t bits) {
    return length > 1 ? value << (33 - length) >> (32 - bits) : 0;
}

/* Puts the windowed frame into the scratch, ordered for the transform. Returns a value with its peak's bit length. */
static MPK_NOINLINE uint32_t apply_window(const mpk_step *step, const mpk_half *samples) {
    uint32_t points = MPK_PARAMS(step, microfrontend)->points;
    uint32_t length = step->operands[FRAMES].channels;
    const mpk_half *window = table(step, WINDOW_AT);
    const mpk_unsigned_half *places = table(step, PLACES_AT);
    const mpk_unsigned_half *end = places + points;
    mpk_word *data = mpk_scratch(step);
    uint32_t magnitudes = 0;
    MPK_NO_UNROLL
    for (uint32_t pairs = length / 2; pairs; pairs--, samples += 2, window += 2) {
        mpk_complex16 pair = mpk_weighted(samples, window);
        data[*places++ & (points - 1)] = mpk_packed(pair);
        magnitudes |= mpk_magnitude_bits(pair);
    }
    if (length % 2) {
        mpk_complex16 pair = mpk_weighted((const mpk_half[2]){*samples, 0}, window);
        data[*places++ & (points - 1)] = mpk_packed(pair);
        magnitudes |= mpk_magnitude_bits(pair);
    }
    MPK_NO_UNROLL
    while (places < end) data[*places++ & (points - 1)] = 0;
    return (magnitudes | magnitudes >> 16) & INT16_MAX; /* the library overlooks a peak of -32768 */
}

/* Shifts both halves of each word, and lets no bit pass from one into the other. */
static MPK_NOINLINE void amplify(mpk_word *data, uint32_t points, uint32_t shift) {
    uint32_t kept = (uint16_t)(0xFFFFu << shift) * 0x10001u;
    MPK_NO_UNROLL
    for (mpk_word *end = data + points; data < end; data += 2) {
        data[0] = data[0] << shift & kept;
        data[1] = data[1] << shift & kept;
    }
}

MPK_INLINE uint64_t wide_product(uint32_t value, uint16_t factor) {
#ifdef MPK_ON_ARMV6M /* which would call a routine for 64 bits by 64 */
    return ((uint64_t)((value >> 16) * factor) << 16) + (value & 0xFFFF) * factor;
#else
    return (uint64_t)value * factor;
#endif
}

/* Finishes the band that falls between this corner and the next, and returns its sum. `rising_sum` brings what that
   band has gathered while it rose, and takes away the same of the next band. */
static MPK_NOINLINE uint64_t weigh_bins(const mpk_step *step, uint32_t corner, uint64_t *rising_sum) {
    const mpk_unsigned_half *corners = table(step, CORNERS_AT);
    const slopes *weights = table(step, SLOPES_AT);
    const mpk_word *powers = mpk_scratch(step);
    uint32_t end = mpk_min(corners[corner + 1], MPK_PARAMS(step, microfrontend)->points);
    uint64_t falling = *rising_sum;
    uint64_t rising = 0;
    MPK_NO_UNROLL
    for (uint32_t bin = corners[corner]; bin < end; bin++) {
        falling += wide_product(powers[bin], weights[bin].falling);
        rising += wide_product(powers[bin], weights[bin].rising);
    }
    *rising_sum = rising;
    return falling;
}

/* The root of a word from 2^30 up, within 1. */
MPK_INLINE uint32_t root_of_word(uint32_t word) {
#ifdef MPK_ON_ARMV6M /* which cannot divide, and so tries one bit after another */
    uint32_t root = 1 << 15;
    for (uint32_t bit = 1 << 14; bit; bit >>= 1)
        if ((root + bit) * (root + bit) <= word) root += bit;
    return root;
#else /* The tangent at 2^31 is within 7%, and two steps of Newton's method do the rest. */
    uint32_t root = (word >> 16) * ROOT_OF_HALF / 65536 + ROOT_OF_HALF / 2;
    root = (root + word / root) / 2;
    return (root + word / root) / 2;
#endif
}

/* To the nearest integer, but that the root of a 32-bit value stays within 16 bits.

   The value's highest 32 bits give 16 of the root, and a step of Newton's method gives 14 more. That estimate is the
   nearest integer or the one below it. */
static MPK_NOINLINE uint32_t rounded_root(uint64_t value) {
    value %= (uint64_t)1 << SUM_BITS; /* which changes only the sums of a damaged image */
    if (value == 0) return 0;
    uint32_t high = (uint32_t)(value >> 32);
    uint32_t spare_digits = (high ? 32 - bit_length(high) : 64 - bit_length((uint32_t)value)) / 2;
    uint32_t top = (uint32_t)(value << 2 * spare_digits >> 32); /* at least 2^30 */
    uint32_t root = root_of_word(top);
    int32_t fraction = (int32_t)(top - root * root) * (1 << 13) / (int32_t)root;
    root = ((root << 14) + (uint32_t)fraction) >> (spare_digits - 2);
    int32_t rest = (int32_t)((uint32_t)value - root * root);
    if (rest > (int32_t)root) root++;
    return high ? root : mpk_min(root, UINT16_MAX);
}

/* Spectral subtraction, down to a floor. The noise is an exponential moving average of the band. */
MPK_INLINE uint32_t without_noise(const mpk_microfrontend_params *params, uint32_t band, uint32_t level,
                                  mpk_word *noise) {
    uint16_t rate = (uint16_t)params->smoothing[band % 2];
    uint32_t scaled = level << params->smoothing_bits;
    uint64_t blend = wide_product(scaled, rate) + wide_product(*noise, (uint16_t)((1 << SMOOTHING_BITS) - rate));
    *noise = (uint32_t)(blend >> SMOOTHING_BITS);
    uint32_t rest = (scaled - mpk_min(*noise, scaled)) >> params->smoothing_bits;
    uint32_t floor = (uint32_t)(wide_product(level, (uint16_t)params->min_signal_remaining) >> SMOOTHING_BITS);
    return rest > floor ? rest : floor;
}

/* Per-channel amplitude normalisation (PCAN). The gain falls as a power of the noise, along a parabola in each octave.
   The result is a parabola of the ratio to the noise up to a ratio of 2, and its tangent from there. */
MPK_INLINE uint32_t with_gain(const mpk_step *step, uint32_t level, uint32_t noise) {
    const fixed_tables *tables = (const void *)step->blocks;
    uint32_t length = bit_length(noise);
    const gain_curve *curve = tables->gain_curves + length;
    int32_t along = (int32_t)mantissa(noise, length, 10);
    int32_t steepness = (curve->curvature * along >> 5) + curve->slope * 32;
    int32_t rise = mpk_add(mpk_times(steepness, along), 1 << 14) >> 15;
    uint32_t gain = (uint32_t)(int16_t)(curve->start + rise);
    uint32_t ratio = (uint32_t)((uint64_t)level * gain >> MPK_PARAMS(step, microfrontend)->snr_shift);
    return ratio < 2 << SNR_BITS ? ratio * ratio >> 20 : (ratio >> 6) - 64;
}

/* log2 of 2^n (1 + x) is n + x and a correction, which comes from a table. */
MPK_INLINE uint32_t logarithm(const mpk_step *step, uint32_t level) {
    const mpk_microfrontend_params *params = step->params;
    const fixed_tables *tables = (const void *)step->blocks;
    level = params->correction_bits < 0 ? level >> -params->correction_bits : level << params->correction_bits;
    if (level <= 1) return 0;
    uint32_t length = bit_length(level);
    uint32_t fraction = mantissa(level, length, 16);
    int32_t before = tables->log_corrections[fraction / 512];
    int32_t after = tables->log_corrections[fraction / 512 + 1];
    uint32_t correction = (uint32_t)(before + ((after - before) * (int32_t)(fraction % 512) >> 16));
    uint32_t binary = ((length - 1) << 16) + fraction + correction;
    uint32_t natural = (uint32_t)((wide_product(binary, LN_2) + (1 << 15)) >> 16);
    return ((natural << params->scale_shift) + (1 << 15)) >> 16;
}

static MPK_NOINLINE int32_t feature_of(const mpk_step *step, uint32_t band, uint32_t level, mpk_word *noise) {
    const mpk_microfrontend_params *params = step->params;
    level = without_noise(params, band, level, noise);
    if (params->pcan) level = with_gain(step, level, *noise);
    if (params->log) level = logarithm(step, level);
    uint64_t half_steps = wide_product(params->multiplier, (uint16_t)mpk_min(level, UINT16_MAX)) >> (params->shift - 1);
    return mpk_limited((int32_t)((half_steps + 1) / 2), &params->limits);
}

void mpk_run_microfrontend(const mpk_step *step) {
    const mpk_operand *features = step->operands + FEATURES;
    uint32_t points = MPK_PARAMS(step, microfrontend)->points;
    mpk_word *data = mpk_scratch(step);
    mpk_word *noise = mpk_row(step, NOISE, 0);
    for (uint32_t row = 0; row < features->height; row++) {
        /* A quiet frame is made louder, so that the transform keeps its digits. */
        uint32_t headroom = 15 - bit_length(apply_window(step, mpk_row(step, FRAMES, row)));
        amplify(data, points, headroom);
        mpk_integer_fft(data, points, table(step, TWIDDLES_AT));
        mpk_integer_powers(data, points, table(step, SPLIT_AT));

        uint8_t *output = mpk_row(step, FEATURES, row);
        uint64_t rising_sum = 0;
        weigh_bins(step, 0, &rising_sum);
        for (uint32_t band = 0; band < features->channels; band++) {
            uint32_t level = rounded_root(weigh_bins(step, band + 1, &rising_sum)) >> headroom;
            mpk_store(output, features->type, feature_of(step, band, level, noise + band));
            output += mpk_type_bytes(features->type);
        }
    }
}
