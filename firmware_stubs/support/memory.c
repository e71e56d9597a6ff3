/* The memory functions that a compiler may call even from freestanding code. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t __attribute__((may_alias)) word;

void *memcpy(void *destination, const void *source, size_t bytes) {
    uint8_t *to = destination;
    uint8_t *end = to + bytes;
    const uint8_t *from = source;
    bool both_aligned = ((uintptr_t)to | (uintptr_t)from) % 4 == 0;
    if (both_aligned) {
        for (uint8_t *words_end = end - bytes % 4; to != words_end; to += 4, from += 4)
            *(word *)(void *)to = *(const word *)(const void *)from;
    }
    while (to != end) *to++ = *from++;
    return destination;
}

void *memmove(void *destination, const void *source, size_t bytes) {
    /* The memcpy above copies upwards, which is safe unless the destination starts inside the source. For one
       that starts before it, the difference wraps around. */
    if ((uintptr_t)destination - (uintptr_t)source >= bytes) return memcpy(destination, source, bytes);
    while (bytes--) ((uint8_t *)destination)[bytes] = ((const uint8_t *)source)[bytes];
    return destination;
}

void *memset(void *destination, int value, size_t bytes) {
    uint8_t *to = destination;
    uint8_t *end = to + bytes;
    if ((uintptr_t)to % 4 == 0) {
        uint32_t pattern = (uint8_t)value * 0x01010101u; /* the byte, four times */
        for (uint8_t *words_end = end - bytes % 4; to != words_end; to += 4) *(word *)(void *)to = pattern;
    }
    while (to != end) *to++ = (uint8_t)value;
    return destination;
}

int memcmp(const void *left, const void *right, size_t bytes) {
    for (const uint8_t *a = left, *b = right; bytes--; a++, b++)
        if (*a != *b) return *a - *b;
    return 0;
}

#ifdef __ARM_EABI__
/* Arm's run-time ABI has three names for each, by the alignment that the caller promises. */
#define ALIASES(name, parameters)                          \
    void name##4 parameters __attribute__((alias(#name))); \
    void name##8 parameters __attribute__((alias(#name)))

void __aeabi_memcpy(void *destination, const void *source, size_t bytes) {
    memcpy(destination, source, bytes);
}
ALIASES(__aeabi_memcpy, (void *, const void *, size_t));

void __aeabi_memmove(void *destination, const void *source, size_t bytes) {
    memmove(destination, source, bytes);
}
ALIASES(__aeabi_memmove, (void *, const void *, size_t));

void __aeabi_memset(void *destination, size_t bytes, int value) {
    memset(destination, value, bytes);
}
ALIASES(__aeabi_memset, (void *, size_t, int));

void __aeabi_memclr(void *destination, size_t bytes) {
    memset(destination, 0, bytes);
}
ALIASES(__aeabi_memclr, (void *, size_t));
#endif
