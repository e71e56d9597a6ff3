#include "copying.h"

MPK_NOINLINE void mpk_copy_words(mpk_word *to, const mpk_word *from, uint32_t count) {
    MPK_NO_UNROLL
    while (count--) *to++ = *from++;
}

MPK_NOINLINE void mpk_move_down(uint8_t *to, const uint8_t *from, uint32_t bytes) {
    enum { WORDS_AT_ONCE = 4 };
    const uint8_t *end = from + bytes;
    /* Bytes until `to` is aligned, then words, which go in groups where `from` is aligned too, and then bytes again. */
    MPK_NO_UNROLL
    while ((uintptr_t)to % 4 && from < end) *to++ = *from++;
    if ((uintptr_t)from % 4 == 0) {
        MPK_NO_UNROLL
        for (uint32_t groups = (uint32_t)(end - from) / (4 * WORDS_AT_ONCE); groups; groups--) {
            for (uint32_t word = 0; word < WORDS_AT_ONCE; word++)
                ((mpk_word *)(void *)to)[word] = ((const mpk_word *)(const void *)from)[word];
            to += 4 * WORDS_AT_ONCE;
            from += 4 * WORDS_AT_ONCE;
        }
    }
    MPK_NO_UNROLL
    for (uint32_t words = (uint32_t)(end - from) / 4; words; words--) {
        *(mpk_word *)(void *)to = mpk_load_loose(from);
        to += 4;
        from += 4;
    }
    MPK_NO_UNROLL
    while (from < end) *to++ = *from++;
}
