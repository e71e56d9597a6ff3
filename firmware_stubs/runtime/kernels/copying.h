/* In place of memcpy and memmove, which a small C library does a byte at a time. */
#ifndef MPK_COPYING_H
#define MPK_COPYING_H

#include "../kernel.h"

void mpk_copy_words(mpk_word *to, const mpk_word *from, uint32_t count);

/* A struct's assignment may become a call of memcpy. */
#define MPK_COPY_STRUCT(to, from) \
    mpk_copy_words((mpk_word *)(void *)(to), (const mpk_word *)(const void *)(from), sizeof *(to) / 4)

/* Copies upwards, so `from` may lie above `to` in the same buffer. Either may have any alignment. */
void mpk_move_down(uint8_t *to, const uint8_t *from, uint32_t bytes);

#endif
