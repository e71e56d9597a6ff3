/* MicroPython's objects, as its py/obj.h, objlist.h, objtuple.h, objarray.h and objstr.h lay them out. Native modules
   are compiled against those structs, so they are part of the .mpy format. In words:

       list         | type | capacity                | length | address of the items |
       bytes        | type | hash                    | length | address of the items |
       array        | type | typecode: 8, spare room | length | address of the items |  and bytearray
       memoryview   | type | typecode: 8, first item | length | address of the items |
       tuple        | type | length | the items ...
       float        | type | a float, or a double on the next multiple of 8 bytes

   An object is the address of these words, unless one of its two lowest bits is set. */
#include "sequence.h"

#include "real.h"

enum { TYPE_WORD, TYPECODE_WORD, LENGTH_WORD, ITEMS_WORD };
enum { TUPLE_LENGTH_WORD = 1, TUPLE_ITEMS_WORD };

/* The items of _TYPES, which is a call's third object. */
enum { LIST, TUPLE, BYTES, BYTEARRAY, ARRAY, MEMORYVIEW, FLOAT, FLOAT_BYTES };
#define TYPES_OBJECT 2

#define TYPECODE_BITS 8
#define TYPECODE_MASK 0x7Fu /* the top bit marks a memoryview that may be written */
#define BYTEARRAY_TYPECODE 1
#define DOUBLE_OFFSET 8

#define DOUBLE_EXPONENT_BITS 11
#define DOUBLE_SPECIAL_EXPONENT 2047
#define DOUBLE_BIAS 1023

MPK_INLINE const mpk_object *words_of(mpk_object object) {
    return (const mpk_object *)object;
}

MPK_INLINE mpk_object type_of(mpk_object object) {
    return object % 4 ? 0 : words_of(object)[TYPE_WORD];
}

/* Signed and unsigned typecodes differ only in their case. */
MPK_INLINE uint32_t lower_case(uint32_t letter) {
    return letter | ('a' - 'A');
}

uint32_t mpk_item_bytes(uint32_t typecode) {
    uint32_t letter = lower_case(typecode);
    if (letter == 'b') return 1;
    if (letter == 'h') return 2;
    if (letter == 'i' || letter == 'f') return 4;
    return letter == 'q' || letter == 'd' ? 8 : sizeof(mpk_object);
}

bool mpk_open_sequence(const mpk_object *objects, uint32_t which, mpk_sequence *sequence) {
    const mpk_object *types = words_of(objects[TYPES_OBJECT]) + TUPLE_ITEMS_WORD;
    const mpk_object *words = words_of(objects[which]);
    mpk_object type = type_of(objects[which]);
    sequence->types = types;
    sequence->typecode = MPK_OBJECTS;
    if (type == types[TUPLE]) {
        sequence->count = (uint32_t)words[TUPLE_LENGTH_WORD];
        sequence->items = words + TUPLE_ITEMS_WORD;
        return true;
    }
    if (type == types[BYTES] || type == types[BYTEARRAY]) {
        sequence->typecode = 'B';
    } else if (type == types[ARRAY] || type == types[MEMORYVIEW]) {
        uint32_t typecode = words[TYPECODE_WORD] & TYPECODE_MASK;
        sequence->typecode = typecode == BYTEARRAY_TYPECODE ? 'B' : typecode;
    } else if (type != types[LIST]) {
        return false;
    }
    uintptr_t first = type == types[MEMORYVIEW] ? words[TYPECODE_WORD] >> TYPECODE_BITS : 0;
    sequence->count = (uint32_t)words[LENGTH_WORD];
    sequence->items = (const uint8_t *)words[ITEMS_WORD] + first * mpk_item_bytes(sequence->typecode);
    return true;
}

static uint32_t from_integer(int32_t value) {
    return value < 0 ? MPK_FLOAT_SIGN | mpk_nearest_float(-(uint32_t)value, 0) : mpk_nearest_float((uint32_t)value, 0);
}

/* A double is | sign | exponent: 11 bits | fraction: 52 bits |, with its low word first. */
static uint32_t from_double(const void *address) {
    uint32_t low = ((const mpk_word *)address)[0];
    uint32_t high = ((const mpk_word *)address)[1];
    uint32_t sign = high & MPK_FLOAT_SIGN;
    int32_t exponent = (int32_t)(high << 1 >> (32 - DOUBLE_EXPONENT_BITS));
    uint32_t digits = MPK_FLOAT_SIGN | high << DOUBLE_EXPONENT_BITS | low >> (32 - DOUBLE_EXPONENT_BITS);
    if (low << DOUBLE_EXPONENT_BITS) digits |= 1;
    if (exponent == DOUBLE_SPECIAL_EXPONENT && digits != MPK_FLOAT_SIGN) return MPK_FLOAT_NAN;
    return exponent ? sign | mpk_nearest_float(digits, exponent - DOUBLE_BIAS - 31) : sign;
}

static bool read_objects(const mpk_sequence *sequence, uint32_t first, uint32_t count, mpk_word *bits) {
    const mpk_object *item = (const mpk_object *)sequence->items + first;
    mpk_object float_type = sequence->types[FLOAT];
    bool has_doubles = mpk_small_int(sequence->types[FLOAT_BYTES]) == 8;
    for (const mpk_object *end = item + count; item != end; item++) {
        intptr_t whole = mpk_small_int(*item);
        if (type_of(*item) != float_type) {
            if (*item % 2 == 0 || whole != (int32_t)whole) return false;
            *bits++ = from_integer((int32_t)whole);
        } else if (has_doubles) {
            *bits++ = from_double((const uint8_t *)*item + DOUBLE_OFFSET);
        } else {
            *bits++ = *(const mpk_word *)(const void *)(words_of(*item) + 1);
        }
    }
    return true;
}

bool mpk_read_floats(const mpk_sequence *sequence, uint32_t first, uint32_t count, float *values) {
    mpk_word *bits = (mpk_word *)(void *)values;
    uint32_t typecode = sequence->typecode;
    if (typecode == MPK_OBJECTS) return read_objects(sequence, first, count, bits);
    uint32_t width = mpk_item_bytes(typecode);
    bool is_signed = typecode == lower_case(typecode);
    if (width == 8 && typecode != 'd') return false;
    const uint8_t *item = (const uint8_t *)sequence->items + first * width;
    for (; count--; item += width) {
        if (typecode == 'd') {
            *bits++ = from_double(item);
            continue;
        }
        /* Load the item. Shifting a signed one to the word's top and back extends its sign. */
        uint32_t word = *item;
        if (width == 2) word = *(const uint16_t *)(const void *)item;
        if (width == 4) word = *(const mpk_word *)(const void *)item;
        uint32_t unused_bits = 32 - 8 * width;
        if (typecode == 'f') *bits++ = word;
        else if (is_signed) *bits++ = from_integer((int32_t)(word << unused_bits) >> unused_bits);
        else *bits++ = mpk_nearest_float(word, 0);
    }
    return true;
}
