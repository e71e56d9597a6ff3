/* Generated from packager/plan/layouts/packed.py by tools/generate_layouts.py. */
/* Layers whose blocks are stored in fewer bits.

   A packed layer stands for an *inner layer* of any other layout, with the same operands, window and rows. It unpacks
   the inner blocks into the front of its scratch, a *batch* at a time, and runs the inner kernel on each batch. The rest
   of the scratch is the inner layer's. Where one batch holds all blocks, only the step from row 0 unpacks them.

   Its own blocks are *parcels*: each holds some inner blocks, is padded to the size of the largest, and can be unpacked
   alone. A layer has one, unless it must be split into pages. It has no constant operands: those of the inner layer lie
   in the inner block, and so are given as places in the scratch.

   A *bit stream* is a row of little-endian halfwords, each read from its top bit down. */
#ifndef MPK_PACKED_PARAMS_H
#define MPK_PACKED_PARAMS_H

#include "../../config.h"

/* What the params of every packed layout start with. */
typedef struct __attribute__((may_alias)) {
    uint32_t layout; /* these three are the inner layer's */
    uint32_t block_bytes;
    uint32_t block_count;
    uint32_t first_param; /* the inner layer's params are the packed layer's, from this word on */
    uint32_t parcel_blocks;
    uint32_t batch_blocks;
} mpk_packed_params;

/* Layout 72, packed_bits.
   One stretch of each block holds bytes that take 1 to 8 bits each. The words before and after it are as they were.

   Before every eighth block of a parcel stands a word with their widths, less 1: four bits each, the lowest first.

   The stretch is unpacked four *codes* at a time, one in each byte of a word c. With h = 2^(width - 1) in each byte,
   the unpacked word is (c + centre - h) ^ flip. That gives signed bytes, unsigned ones or paired weights alike.

   A stored word has eight *cells* of 4 bits or, for a width above 4, four of 8 bits. The low bits of each cell are a
   code; the low nibbles' codes come first. The bits above a code are spare. Each cell's spare bits are gathered from
   one word after another, the earliest lowest, and whenever they make a whole code, those codes come next. */
typedef struct __attribute__((may_alias)) {
    mpk_packed_params packed;
    uint32_t head_words; /* before the stretch */
    uint32_t coded_words; /* an even number */
    uint32_t centre;
    uint32_t flip;
    uint32_t inner_params[];
} mpk_packed_bits_params;

enum {
    MPK_WORD_BITS_MOST = 32,
    MPK_WORD_BITS_PREFIX_CODED = 33,
};

/* Some words of each block. Each is `base` plus a number of this many bits, or plus four prefix-coded bytes. */
typedef struct __attribute__((may_alias)) {
    uint32_t length; /* in words */
    uint32_t bits; /* up to MPK_WORD_BITS_MOST, or MPK_WORD_BITS_PREFIX_CODED */
    uint32_t base;
} mpk_word_run;

/* Layout 73, packed_codes.
   A parcel is a bit stream, in which common bytes have short codes. A word of prefix-coded bytes starts with its
   lowest, and ends with an exclusive or of `flip`.

   The program is the WordRuns that make up a block, then the code table, then the inner params. The table is indexed
   by the stream's next index_bits bits, and an entry is two bytes: the code's length, from 1 to 16, and what to add
   to the code, modulo 256, to get the byte. */
typedef struct __attribute__((may_alias)) {
    mpk_packed_params packed;
    uint32_t run_count;
    uint32_t index_bits; /* from 1 to 8 */
    uint32_t flip;
    uint32_t program[];
} mpk_packed_codes_params;

enum {
    MPK_FLOAT_FORM_WHOLE = 0, /* any word, in 32 bits */
    MPK_FLOAT_FORM_HALF = 1, /* a finite float16 */
    MPK_FLOAT_FORM_SCALED = 2, /* a signed integer, times a scale */
    MPK_FLOAT_FORM_LISTED = 3, /* an index into a list of words */
};

enum {
    MPK_FLOAT_ZEROS_UNMARKED = 0,
    MPK_FLOAT_ZEROS_MARKED = 1, /* a bit before each value says whether it is there; if not, it is 0 */
    MPK_FLOAT_ZEROS_MARKED_AND_SIGNED = 2, /* and for such a zero, a second bit is its sign */
};

/* Some words of each block.

   Scaled values take turns in `lanes`, whose scales stand before them in the stream, 32 bits each. With no lanes, they
   share one scale. */
typedef struct __attribute__((may_alias)) {
    uint32_t length; /* in words */
    int32_t form; /* MPK_FLOAT_FORM_... */
    uint32_t bits; /* of a value, up to 16; not for whole words */
    int32_t zeros; /* MPK_FLOAT_ZEROS_... */
    uint32_t lanes; /* up to 16 */
    uint32_t shared; /* the bits of the one scale, or the param at which the list of 2^bits words starts */
} mpk_float_run;

/* Layout 108, packed_floats.
   A parcel is a bit stream of float32 values in narrower forms.

   The program is the FloatRuns that make up a block, then their lists, then the inner params. */
typedef struct __attribute__((may_alias)) {
    mpk_packed_params packed;
    uint32_t run_count;
    uint32_t program[];
} mpk_packed_floats_params;

#endif
