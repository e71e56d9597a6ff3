/* Reads a program's lists, tuples, arrays, bytes and memoryviews where they lie, and so allocates nothing. */
#ifndef MPK_SEQUENCE_H
#define MPK_SEQUENCE_H

#include "native.h"

#define MPK_OBJECTS 'O' /* the typecode of a list or a tuple */

typedef struct {
    const void *items;
    uint32_t count;
    uint32_t typecode;       /* as for `array`; 'B' for bytes and bytearray */
    const mpk_object *types; /* the items of _TYPES in mcupack.py */
} mpk_sequence;

/* Opens a call's first object (0) or its second (1). False for any other type, a subclass included. */
bool mpk_open_sequence(const mpk_object *objects, uint32_t which, mpk_sequence *sequence);

/* The bytes of one item. */
uint32_t mpk_item_bytes(uint32_t typecode);

/* Some of its items as the nearest floats. False where one is neither a small int nor a float on the heap, or has more
   than 32 bits, which leaves the work to Python. */
bool mpk_read_floats(const mpk_sequence *sequence, uint32_t first, uint32_t count, float *values);

#endif
