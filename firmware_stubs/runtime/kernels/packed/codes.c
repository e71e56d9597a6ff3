/* Bytes in a prefix code, decoded by one look-up each. params.h has the format, and packager/plan/packing/prefix.py
   explains the code. */
#include "bit_stream.h"

enum { MOST_INDEX_BITS = 8 };

typedef struct __attribute__((may_alias)) {
    uint8_t length, addend;
} code_entry;

MPK_INLINE const mpk_word_run *first_run(const mpk_packed_codes_params *params) {
    return (const void *)params->program;
}

MPK_INLINE const code_entry *code_table(const mpk_packed_codes_params *params) {
    return (const void *)(first_run(params) + params->run_count);
}

MPK_SMALL bool mpk_check_packed_codes(const mpk_step *step) {
    if (!mpk_check_packed(step, MPK_PARAM_COUNT(packed_codes))) return false;
    const mpk_packed_codes_params *params = step->params;
    if (params->index_bits == 0 || params->index_bits > MOST_INDEX_BITS) return false;
    uint32_t entries = 1u << params->index_bits;
    uint32_t program_words = mpk_product(params->run_count, sizeof(mpk_word_run) / 4) + entries / 2;
    if (MPK_PARAM_COUNT(packed_codes) + program_words != params->packed.first_param) return false;

    for (uint32_t index = 0; index < entries; index++)
        if (code_table(params)[index].length == 0 || code_table(params)[index].length > MPK_MOST_BITS) return false;
    uint32_t words_left = params->packed.block_bytes / 4;
    for (const mpk_word_run *run = first_run(params); run != first_run(params) + params->run_count; run++) {
        if (run->length > words_left || run->bits > MPK_WORD_BITS_PREFIX_CODED) return false;
        words_left -= run->length;
    }
    return words_left == 0;
}

MPK_INLINE uint32_t decode_byte(mpk_parcel *stream, const code_entry *table, uint32_t index_shift) {
    mpk_refill(stream);
    const code_entry *entry = table + (stream->buffer >> index_shift);
    uint32_t length = entry->length;
    uint32_t byte = (stream->buffer >> (32 - length)) + entry->addend;
    mpk_drop_bits(stream, length);
    return byte;
}

static MPK_NOINLINE void decode_bytes(mpk_parcel *parcel, uint8_t *to, const uint8_t *end,
                                      const mpk_packed_codes_params *params) {
    const code_entry *table = code_table(params);
    uint32_t index_shift = 32 - params->index_bits;
    mpk_parcel stream;
    mpk_copy_stream(&stream, parcel);
    MPK_NO_UNROLL
    while (to != end) {
        *to++ = (uint8_t)decode_byte(&stream, table, index_shift);
        *to++ = (uint8_t)decode_byte(&stream, table, index_shift);
    }
    mpk_copy_stream(parcel, &stream);
}

static MPK_NOINLINE void add_and_flip(mpk_word *word, const mpk_word *end, uint32_t base, uint32_t flip) {
    MPK_NO_UNROLL
    for (; word != end; word++) *word = (*word + base) ^ flip;
}

static MPK_NOINLINE MPK_SMALL void unpack(mpk_batches *batches, const mpk_packed_codes_params *params) {
    for (mpk_word *to = batches->batch; to != batches->batch_end;) {
        for (const mpk_word_run *run = first_run(params); run != first_run(params) + params->run_count; run++) {
            mpk_word *end = to + run->length;
            if (run->bits == MPK_WORD_BITS_PREFIX_CODED) {
                decode_bytes(&batches->parcel, (uint8_t *)to, (uint8_t *)end, params);
                add_and_flip(to, end, run->base, params->flip);
                to = end;
            }
            while (to != end) *to++ = run->base + mpk_take_bits(&batches->parcel, run->bits);
        }
    }
}

void mpk_run_packed_codes(const mpk_step *step) {
    mpk_batches batches;
    mpk_begin_batches(step, &batches);
    while (mpk_next_batch(&batches)) unpack(&batches, step->params);
}
