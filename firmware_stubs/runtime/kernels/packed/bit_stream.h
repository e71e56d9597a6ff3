/* Reads a parcel as a bit stream. The next bits wait at the top of its buffer. Past the parcel's end come zeros. */
#ifndef MPK_BIT_STREAM_H
#define MPK_BIT_STREAM_H

#include "batches.h"

enum { MPK_MOST_BITS = 16 }; /* that one refill makes sure of */

MPK_INLINE void mpk_refill(mpk_parcel *stream) {
    if (stream->held >= MPK_MOST_BITS) return;
    if (stream->next != stream->end) {
        uint32_t halfword = *(const mpk_unsigned_half *)(const void *)stream->next;
        stream->buffer |= halfword << (MPK_MOST_BITS - stream->held);
        stream->next += 2;
    }
    stream->held += MPK_MOST_BITS;
}

MPK_INLINE void mpk_drop_bits(mpk_parcel *stream, uint32_t bits) {
    MPK_ASSERT(bits <= MPK_MOST_BITS && bits <= stream->held);
    stream->buffer <<= bits;
    stream->held -= bits;
}

/* The next 1 to MPK_MOST_BITS bits. */
MPK_INLINE uint32_t mpk_take_few_bits(mpk_parcel *stream, uint32_t bits) {
    mpk_refill(stream);
    uint32_t value = stream->buffer >> (32 - bits);
    mpk_drop_bits(stream, bits);
    return value;
}

/* The next 0 to 32 bits. */
uint32_t mpk_take_bits(mpk_parcel *stream, uint32_t bits);

/* Field by field, since a struct's assignment may become a call of memcpy. A loop works on a copy, which can stay in
   registers. */
MPK_INLINE void mpk_copy_stream(mpk_parcel *to, const mpk_parcel *from) {
    to->next = from->next;
    to->end = from->end;
    to->buffer = from->buffer;
    to->held = from->held;
}

#endif
