/* Float32 values from the narrower forms that they came from. params.h has the format. */
#include "../float_math.h"
#include "bit_stream.h"

enum { MOST_LANES = 16 };
enum { HALF_SIGN = 0x8000, SMALLEST_NORMAL_HALF = 0x400, EXTRA_FRACTION_BITS = 13 };
#define EXTRA_EXPONENT_BIAS ((127u - 15u) << 23)
#define SMALLEST_HALF 5.9604644775390625e-8f /* 2^-24 */

MPK_INLINE const mpk_float_run *first_run(const mpk_packed_floats_params *params) {
    return (const void *)params->program;
}

MPK_SMALL bool mpk_check_packed_floats(const mpk_step *step) {
    if (!mpk_check_packed(step, MPK_PARAM_COUNT(packed_floats))) return false;
    const mpk_packed_floats_params *params = step->params;
    uint32_t own_words = params->packed.first_param;
    uint32_t run_words = mpk_product(params->run_count, sizeof(mpk_float_run) / 4);
    if (MPK_PARAM_COUNT(packed_floats) + run_words > own_words) return false;

    uint32_t words_left = params->packed.block_bytes / 4;
    for (const mpk_float_run *run = first_run(params); run != first_run(params) + params->run_count; run++) {
        if (run->length > words_left || run->bits == 0 || run->bits > MPK_MOST_BITS) return false;
        if (run->lanes > MOST_LANES) return false;
        bool has_its_list = run->shared <= own_words && 1u << run->bits <= own_words - run->shared;
        if (run->form == MPK_FLOAT_FORM_LISTED && !has_its_list) return false;
        words_left -= run->length;
    }
    return words_left == 0;
}

MPK_INLINE uint32_t from_half(uint32_t half) {
    uint32_t sign = (half & HALF_SIGN) << 16;
    uint32_t magnitude = half % HALF_SIGN;
    if (magnitude >= SMALLEST_NORMAL_HALF) return sign | ((magnitude << EXTRA_FRACTION_BITS) + EXTRA_EXPONENT_BIAS);
    return sign | mpk_bits_of((float)(int32_t)magnitude * SMALLEST_HALF);
}

MPK_INLINE uint32_t from_scaled(uint32_t code, uint32_t sign_bit, float scale) {
    int32_t integer = (int32_t)(code ^ sign_bit) - (int32_t)sign_bit; /* extends the sign */
    return mpk_bits_of((float)integer * scale);
}

/* One run of one block. It is inlined for each form, so that no value has to ask for it.
   `known` is its scales, or its list. */
MPK_INLINE void decode_values(mpk_parcel *parcel, mpk_word *to, const mpk_float_run *run, int32_t form,
                              const mpk_word *known) {
    const mpk_word *end = to + run->length;
    uint32_t lanes = run->lanes;
    uint32_t lane = 0;
    uint32_t bits = run->bits;
    uint32_t sign_bit = 1u << (bits - 1);
    int32_t zeros = run->zeros;
    mpk_parcel stream;
    mpk_copy_stream(&stream, parcel);
    MPK_NO_UNROLL
    for (; to != end; to++) {
        if (zeros != MPK_FLOAT_ZEROS_UNMARKED && !mpk_take_few_bits(&stream, 1)) {
            *to = zeros == MPK_FLOAT_ZEROS_MARKED ? 0 : mpk_take_few_bits(&stream, 1) << 31;
        } else if (form == MPK_FLOAT_FORM_SCALED) {
            *to = from_scaled(mpk_take_few_bits(&stream, bits), sign_bit, mpk_float_of(known[lane]));
        } else if (form == MPK_FLOAT_FORM_HALF) {
            *to = from_half(mpk_take_few_bits(&stream, MPK_MOST_BITS));
        } else if (form == MPK_FLOAT_FORM_LISTED) {
            *to = known[mpk_take_few_bits(&stream, bits)];
        } else {
            uint32_t high = mpk_take_few_bits(&stream, MPK_MOST_BITS);
            *to = high << MPK_MOST_BITS | mpk_take_few_bits(&stream, MPK_MOST_BITS);
        }
        if (++lane >= lanes) lane = 0;
    }
    mpk_copy_stream(parcel, &stream);
}

static MPK_NOINLINE void decode_scaled(mpk_parcel *parcel, mpk_word *to, const mpk_float_run *run) {
    mpk_word scales[MOST_LANES];
    scales[0] = run->shared;
    MPK_NO_UNROLL
    for (uint32_t lane = 0; lane < run->lanes; lane++) scales[lane] = mpk_take_bits(parcel, 32);
    decode_values(parcel, to, run, MPK_FLOAT_FORM_SCALED, scales);
}

static MPK_NOINLINE void unpack(mpk_batches *batches, const mpk_packed_floats_params *params) {
    mpk_parcel *parcel = &batches->parcel;
    const mpk_word *words = (const void *)params;
    for (mpk_word *to = batches->batch; to != batches->batch_end;) {
        for (const mpk_float_run *run = first_run(params); run != first_run(params) + params->run_count; run++) {
            if (run->form == MPK_FLOAT_FORM_SCALED)
                decode_scaled(parcel, to, run);
            else if (run->form == MPK_FLOAT_FORM_HALF)
                decode_values(parcel, to, run, MPK_FLOAT_FORM_HALF, words);
            else if (run->form == MPK_FLOAT_FORM_LISTED)
                decode_values(parcel, to, run, MPK_FLOAT_FORM_LISTED, words + run->shared);
            else
                decode_values(parcel, to, run, MPK_FLOAT_FORM_WHOLE, words);
            to += run->length;
        }
    }
}

void mpk_run_packed_floats(const mpk_step *step) {
    mpk_batches batches;
    mpk_begin_batches(step, &batches);
    while (mpk_next_batch(&batches)) unpack(&batches, step->params);
}
