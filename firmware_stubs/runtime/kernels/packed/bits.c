/* Weights of a few bits each. It works on all the bytes of a word at once, with shifts and masks (SIMD within a
   register). params.h has the format. */
#include "batches.h"

enum { WIDTH_BITS = 4, NIBBLE_BITS = 4, BYTE_BITS = 8 };
#define EVERY_BYTE 0x01010101u

MPK_SMALL bool mpk_check_packed_bits(const mpk_step *step) {
    if (!mpk_check_packed(step, MPK_PARAM_COUNT(packed_bits))) return false;
    const mpk_packed_bits_params *params = step->params;
    uint32_t block_words = params->packed.block_bytes / 4;
    return params->head_words <= block_words && params->coded_words <= block_words - params->head_words &&
           params->coded_words % 2 == 0;
}

/* Reads width / 8 of a word for each that it writes, rounded up in the end. Each round takes its cells from the next
   word, unless the spare bits that it has gathered make whole codes. */
static MPK_NOINLINE void widen(const mpk_word *from, mpk_word *to, uint32_t width,
                               const mpk_packed_bits_params *params) {
    const mpk_word *end = to + params->coded_words;
    uint32_t code_mask = (EVERY_BYTE << width) - EVERY_BYTE;
    uint32_t offset = params->centre - (EVERY_BYTE << (width - 1));
    uint32_t flip = params->flip;
    uint32_t gathered = 0;
    int32_t missing = (int32_t)width; /* of the bits that make the gathered ones a code */
    if (width <= NIBBLE_BITS) {
        uint32_t spare_mask = ~(code_mask | code_mask << NIBBLE_BITS);
        MPK_NO_UNROLL
        while (to != end) {
            uint32_t cells = gathered;
            if (missing > 0) {
                cells = *from++;
                gathered |= (cells & spare_mask) >> missing;
                missing -= NIBBLE_BITS;
            } else {
                gathered = (cells & spare_mask) >> width;
            }
            missing += (int32_t)width;
            *to++ = ((cells & code_mask) + offset) ^ flip;
            *to++ = ((cells >> NIBBLE_BITS & code_mask) + offset) ^ flip;
        }
        return;
    }
    MPK_NO_UNROLL
    while (to != end) {
        uint32_t cells = gathered;
        if (missing > 0) {
            cells = *from++;
            gathered |= (cells & ~code_mask) >> missing;
            missing -= BYTE_BITS;
        } else {
            gathered = (cells & ~code_mask) >> width;
        }
        missing += (int32_t)width;
        *to++ = ((cells & code_mask) + offset) ^ flip;
    }
}

/* It stops early where the parcel is too short. */
static MPK_NOINLINE MPK_SMALL void unpack(mpk_batches *batches, const mpk_packed_bits_params *params) {
    mpk_parcel *parcel = &batches->parcel;
    uint32_t tail_words = params->packed.block_bytes / 4 - params->head_words - params->coded_words;
    for (mpk_word *to = batches->batch; to != batches->batch_end; to += tail_words) {
        const mpk_word *from = (const mpk_word *)(const void *)parcel->next;
        const mpk_word *end = (const mpk_word *)(const void *)parcel->end;
        if (from == end) return;

        /* Take the block's width. One word holds those of eight blocks. */
        if (parcel->held == 0) {
            parcel->buffer = *from++;
            parcel->held = 32;
        }
        uint32_t width = parcel->buffer % BYTE_BITS + 1;
        parcel->buffer >>= WIDTH_BITS;
        parcel->held -= WIDTH_BITS;
        uint32_t stored_words = (params->coded_words * width + BYTE_BITS - 1) / BYTE_BITS;
        if (params->head_words + stored_words + tail_words > (uint32_t)(end - from)) return;

        /* Only the words between the block's head and its tail are coded. */
        mpk_copy_words(to, from, params->head_words);
        from += params->head_words;
        to += params->head_words;
        widen(from, to, width, params);
        from += stored_words;
        to += params->coded_words;
        mpk_copy_words(to, from, tail_words);
        parcel->next = (const uint8_t *)(from + tail_words);
    }
}

void mpk_run_packed_bits(const mpk_step *step) {
    mpk_batches batches;
    mpk_begin_batches(step, &batches);
    while (mpk_next_batch(&batches)) unpack(&batches, step->params);
}
