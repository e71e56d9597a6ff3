#include "bit_stream.h"

MPK_SMALL uint32_t mpk_take_bits(mpk_parcel *stream, uint32_t bits) {
    uint32_t value = 0;
    while (bits) {
        uint32_t now = mpk_min(bits, MPK_MOST_BITS);
        value = value << now | mpk_take_few_bits(stream, now);
        bits -= now;
    }
    return value;
}
