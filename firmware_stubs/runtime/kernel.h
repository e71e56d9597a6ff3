/* What a kernel is given, and what it may rely on.

   Each layout is defined in packager/plan/layouts/, and has two functions. mpk_check_NAME runs once, in the validator;
   mpk_run_NAME runs a step. Whatever passes the check must stay inside its operands, scratch and blocks, and be free of
   undefined behaviour, for any contents of the arena and the blocks and for any range of rows and blocks. So a kernel
   keeps no pointer or index in the arena unchecked, and accumulates in unsigned words.

   Before the check, the validator has made sure that:
   - operands and scratch lie in the arena, or constant inputs in the block, each on a 4-byte boundary;
   - no dimension is zero, ring_rows is at most height, and height * width * channels elements take under MPK_TOO_BIG;
   - the window's sizes, strides and dilations are not zero, and every coordinate that it yields for the first output
     is far inside the range of an int32_t.

   Some words that all kernels use:
   - A ring holds only the latest ring_rows rows of a tensor, with row y in place y % ring_rows.
   - A tap is one position of a window, and a patch is all that one output pixel reads.
   - A block holds the constants of a few output channels, which are its lanes.
   - A tile is a few output pixels that are worked out together, so that each weight is loaded once for all of them.
   - Coordinates are often unsigned. Those in the padding before the input then wrap around, so that one comparison
     with the input's size finds the padding on both sides. */
#ifndef MPK_KERNEL_H
#define MPK_KERNEL_H

#include <stdbool.h>
#include <stddef.h>

#include "config.h"

#ifdef __x86_64__ /* a PC has time to spare, and its code has to cross an emulated board's line */
#define MPK_INLINE static inline
#else
#define MPK_INLINE static inline __attribute__((always_inline))
#endif
#define MPK_NOINLINE __attribute__((noinline))
#ifdef __clang__
#define MPK_SMALL __attribute__((minsize)) /* for checks and other code that seldom runs */
#define MPK_NO_UNROLL _Pragma("clang loop unroll(disable) vectorize(disable)")
#else
#define MPK_SMALL __attribute__((cold))
#define MPK_NO_UNROLL
#endif

/* No size or count in a sound image reaches this, and a few such numbers can be added without overflow. */
#define MPK_TOO_BIG 0x10000000u

/* An invariant that holds for every image that passes the validator. Only the host tests and the fuzzer check it. */
#ifdef MPK_ASSERTIONS
#include <assert.h>
#define MPK_ASSERT(condition) assert(condition)
#else
#define MPK_ASSERT(condition) ((void)0)
#endif

/* Stops the build where the condition is false. C99 has no _Static_assert, but no array may have a negative size. */
#define MPK_STATIC_ASSERT(name, condition) typedef char mpk_assert_##name[(condition) ? 1 : -1]

/* Stops the build unless a field lies where the assembly expects it: at `offset`, a macro that both sides include. */
#define MPK_ASSERT_OFFSET(offset, type, field) \
    typedef char mpk_assert_##offset[offsetof(type, field) == (offset) ? 1 : -1]

/* For reading or writing bytes as words or halfwords. */
typedef uint32_t __attribute__((may_alias)) mpk_word;
typedef int16_t __attribute__((may_alias)) mpk_half;
typedef uint16_t __attribute__((may_alias)) mpk_unsigned_half;

/* Words at any address. The compiler takes them byte by byte on a core that needs it. */
typedef struct __attribute__((packed, may_alias)) {
    uint32_t value;
} mpk_loose_word;

MPK_INLINE uint32_t mpk_load_loose(const uint8_t *at) {
    return ((const mpk_loose_word *)at)->value;
}

MPK_INLINE void mpk_store_loose(uint8_t *at, uint32_t value) {
    ((mpk_loose_word *)at)->value = value;
}

/* One call of a kernel: some rows of a layer, for some of its blocks. */
typedef struct {
    uint8_t *arena;
    const mpk_layer *layer;
    const mpk_operand *operands; /* outputs, then inputs */
    const void *params;          /* of the layout's type, from its folder's params.h */
    const uint8_t *blocks;       /* block number first_block; not to be read during the check */
    uint32_t first_block, end_block;
    uint32_t first_row, end_row;
} mpk_step;

/* A step's params as an mpk_NAME_params, and the words that those take: in all, and without an optional param. A check
   must test the count before it reads any. */
#define MPK_PARAMS(step, name) ((const mpk_##name##_params *)(step)->params)
#define MPK_PARAM_COUNT(name) ((uint32_t)(sizeof(mpk_##name##_params) / 4))
#define MPK_REQUIRED_PARAM_COUNT(name) ((uint32_t)(offsetof(mpk_##name##_params, optional) / 4))

/* Each layout's id, as MPK_ID_OF_name, and its two functions. */
#define MPK_LAYOUT(id, name) MPK_ID_OF_##name = id,
enum {
#include "kernels/layouts.h"
};
#undef MPK_LAYOUT

#define MPK_LAYOUT(id, name)                     \
    bool mpk_check_##name(const mpk_step *step); \
    void mpk_run_##name(const mpk_step *step);
#include "kernels/layouts.h"
#undef MPK_LAYOUT

/* For a composite layer: a scan, or the phases of a transposed convolution. Its inner layers run no others. The first
   makes sure of all that the validator does for a layer, given the sizes of the inner arena and of the constants. */
bool mpk_inner_layer_is_sound(const mpk_step *inner, uint32_t arena_bytes, uint32_t constant_bytes);
bool mpk_check_inner_layout(const mpk_step *inner);
void mpk_call_inner_layout(const mpk_step *inner);

/* For a wrapping layer: a packed one, in_passes or in_ram. Its inner layer may be composite, but wraps no other. */
bool mpk_check_unpacked_layout(const mpk_step *inner);
void mpk_call_unpacked_layout(const mpk_step *inner);

/* a * b, or MPK_TOO_BIG where it would be larger. */
uint32_t mpk_product(uint32_t a, uint32_t b);

/* Whether the layer has these numbers of operands and params. */
bool mpk_has_counts(const mpk_step *step, uint32_t outputs, uint32_t inputs, uint32_t params);

/* Whether an operand has this type, and as many channels as the first output. */
bool mpk_is_like_output(const mpk_step *step, uint32_t operand, uint32_t type);

/* The first element of row y of an operand. Any y is safe. */
void *mpk_row(const mpk_step *step, uint32_t operand, uint32_t y);

/* Elements in memory: all of the tensor, unless it is a ring. */
MPK_INLINE uint32_t mpk_stored(const mpk_operand *operand) {
    return operand->ring_rows * (operand->width * operand->channels);
}

/* The size of each type, as a table of hexadecimal digits in one word. Every mpk_row looks one up, and this
   takes fewer instructions than an array or a chain of comparisons. */
#define MPK_SIZE_DIGIT(type, bytes) ((uint32_t)(bytes) << (4 * MPK_TYPE_##type))
#define MPK_TYPE_SIZES                                                                                         \
    (MPK_SIZE_DIGIT(INT8, 1) | MPK_SIZE_DIGIT(UINT8, 1) | MPK_SIZE_DIGIT(BOOL, 1) | MPK_SIZE_DIGIT(INT16, 2) | \
     MPK_SIZE_DIGIT(INT32, 4) | MPK_SIZE_DIGIT(FLOAT32, 4) | MPK_SIZE_DIGIT(INT64, 8))
MPK_STATIC_ASSERT(every_type_has_a_size, MPK_TYPE_COUNT == 7);

MPK_INLINE uint32_t mpk_type_bytes(uint32_t type) {
    MPK_ASSERT(type < MPK_TYPE_COUNT);
    uint32_t digits_from_this_type = MPK_TYPE_SIZES >> (4 * type);
    return digits_from_this_type % 16;
}

MPK_INLINE bool mpk_is_byte_type(uint32_t type) {
    return type < MPK_TYPE_INT16; /* the types are in the order of their sizes */
}

MPK_INLINE uint32_t mpk_row_bytes(const mpk_operand *operand) {
    return operand->width * operand->channels * mpk_type_bytes(operand->type);
}

MPK_INLINE uint32_t mpk_stored_bytes(const mpk_operand *operand) {
    return operand->ring_rows * mpk_row_bytes(operand);
}

MPK_INLINE uint32_t mpk_tap_count(const mpk_window *window) {
    return (uint32_t)window->height * window->width;
}

MPK_INLINE void *mpk_scratch(const mpk_step *step) {
    return step->arena + step->layer->scratch;
}

MPK_INLINE uint32_t mpk_min(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

/* How many of these rows, from row y on, follow one another in memory before the ring starts over. */
MPK_INLINE uint32_t mpk_unbroken_rows(const mpk_operand *operand, uint32_t y, uint32_t rows) {
    return mpk_min(rows, operand->ring_rows - y % operand->ring_rows);
}

MPK_INLINE int32_t mpk_clamp(int32_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : value;
}

/* The absolute value, which for INT32_MIN fits only an unsigned word. */
MPK_INLINE uint32_t mpk_magnitude(int32_t value) {
    return value < 0 ? -(uint32_t)value : (uint32_t)value;
}

/* A word with the value's low byte in each of its four. */
MPK_INLINE uint32_t mpk_in_every_byte(int32_t value) {
    return (uint8_t)value * 0x01010101u;
}

#endif
