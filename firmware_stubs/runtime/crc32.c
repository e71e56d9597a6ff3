/* The CRC-32 of zlib and Ethernet, by Sarwate's table method with four bits at a time. */
#include "runtime.h"

#define REFLECTED_POLYNOMIAL 0xEDB88320u

uint32_t mpk_crc32(uint32_t crc, const void *data, uint32_t bytes) {
    /* The table is built on the stack, because some cores cannot read data from where their code lies. */
    uint32_t table[16];
    for (uint32_t nibble = 0; nibble < 16; nibble++) {
        uint32_t remainder = nibble;
        for (int bit = 0; bit < 4; bit++)
            remainder = remainder & 1 ? remainder >> 1 ^ REFLECTED_POLYNOMIAL : remainder >> 1;
        table[nibble] = remainder;
    }
    const uint8_t *next = data;
    crc = ~crc;
    while (bytes--) {
        crc ^= *next++;
        crc = crc >> 4 ^ table[crc & 15];
        crc = crc >> 4 ^ table[crc & 15];
    }
    return ~crc;
}
