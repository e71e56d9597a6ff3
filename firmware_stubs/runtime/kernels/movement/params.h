/* Generated from packager/plan/layouts/movement.py by tools/generate_layouts.py. */
/* Layouts that move values. */
#ifndef MPK_MOVEMENT_PARAMS_H
#define MPK_MOVEMENT_PARAMS_H

#include "../../config.h"
#include "../params.h"

/* Copies a run of bytes for each place along some axes. Offsets and strides count bytes, the output's first. */
typedef struct __attribute__((may_alias)) {
    uint32_t operand; /* the input to read, counted from 1 */
    uint32_t run_bytes;
    uint32_t offsets[2]; /* of the first run, within the rows */
    uint32_t rank; /* the number of axes, from 1 to 10 */
    mpk_strided_axis axes[];
} mpk_strided_copy;

enum {
    MPK_TRANSPOSE_METHOD_DIRECT = 0,
    MPK_TRANSPOSE_METHOD_BY_SLOTS = 1,
    MPK_TRANSPOSE_METHOD_BY_CYCLES = 2,
};

/* Layout 36, transpose.
   Interleaves the planes of its input, whose elements have up to 4 bytes, or else takes it apart into planes.

   Each plane has `tiles` runs, and a tile is one run of every plane, interleaved. With the method DIRECT, each row of
   the output is one tile, or with `to_planes` there is only one. The other two first copy the input to the output,
   which may be the same memory, and work there.

   BY_SLOTS sees the output as slots of one run each, and the scratch holds `planes` more. The block has two uint16 for
   each slot of the output: the slot to which its run is cleared before its tile is written, and the slot from which
   the tile then takes that plane.

   BY_CYCLES only interleaves, bytes, and as one tile. The block has two uint16 for each cycle of the permutation: one
   of its places, and the number of its others. */
typedef struct __attribute__((may_alias)) {
    int32_t method; /* MPK_TRANSPOSE_METHOD_... */
    uint32_t planes;
    uint32_t run; /* in elements */
    uint32_t tiles;
    int32_t to_planes;
} mpk_transpose_params;

/* Layout 40, rearrange.
   Builds each output row from strided copies of its inputs' rows, in order; any types.

   Output row y reads input row y - pad_top, and skips an input that has no such row. But a constant of one row serves
   every y. */
/* Its params are a list of mpk_strided_copy. */

/* Layout 41, gather.
   Picks entries by their indices, which are clamped.

   The inputs are values[batches][tables][entries] of any type, and int32 or int64 indices[batches][picks]. The output
   is [batches][tables][picks]. */
typedef struct __attribute__((may_alias)) {
    uint32_t batches;
    uint32_t tables;
    uint32_t entries;
    uint32_t picks;
    uint32_t entry_bytes;
} mpk_gather_params;

/* Layout 42, resize_nearest.
   Any type. The block holds a uint16 for each output row, then for each column: the input's that it copies. */
/* It has no params. */

/* Layout 43, integer_bilinear.
   Bilinear resizing of int8 or int16.

   The block holds two words for each output row, then for each column: an index in the input, and the way from there
   to the next, in 1024ths. */
/* It has no params. */

/* Layout 44, float_bilinear.
   As integer_bilinear, for float32, and with the way as a float. */
/* It has no params. */

#endif
