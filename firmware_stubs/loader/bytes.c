/* The little that the loader needs of a C library, which it is built without. */
#include "loader.h"

bool mpk_is_filled(const uint8_t *data, uint32_t bytes, uint8_t value) {
    for (uint32_t index = 0; index < bytes; index++)
        if (data[index] != value) return false;
    return true;
}

bool mpk_are_equal(const void *a, const void *b, uint32_t bytes) {
    for (uint32_t index = 0; index < bytes; index++)
        if (((const uint8_t *)a)[index] != ((const uint8_t *)b)[index]) return false;
    return true;
}

void mpk_copy(void *to, const void *from, uint32_t bytes) {
    for (uint32_t index = 0; index < bytes; index++) ((uint8_t *)to)[index] = ((const uint8_t *)from)[index];
}

void mpk_fill(void *to, uint32_t bytes, uint8_t value) {
    for (uint32_t index = 0; index < bytes; index++) ((uint8_t *)to)[index] = value;
}

bool mpk_is_within(uint32_t offset, uint32_t bytes, uint32_t end) {
    return offset <= end && bytes <= end - offset;
}
