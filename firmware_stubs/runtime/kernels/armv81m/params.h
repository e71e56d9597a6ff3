/* Generated from packager/plan/layouts/armv81m.py by tools/generate_layouts.py. */
/* For cores with Helium.

   Biases have the input's zero point folded in, and the padding counts as that zero point. A rescale serves four
   channels: int32 multiplier[4], then int8 shift[4]. */
#ifndef MPK_ARMV81M_PARAMS_H
#define MPK_ARMV81M_PARAMS_H

#include "../../config.h"
#include "../int8/params.h"

#if defined(MPK_ON_ARMV81M) || defined(MPK_ON_ANY)
#define MPK_HAS_ARMV81M_LAYOUTS 1
#endif

enum {
    /* no shift goes left and no output lies below its zero point, so negative sums need not round exactly */
    MPK_HELIUM_MODE_RECTIFIED = 0,
    MPK_HELIUM_MODE_ANY_SHIFT = 1,
    /* any shift, from shared_rescale, and the blocks have no rescale; not for depthwise layers */
    MPK_HELIUM_MODE_ONE_RESCALE = 2,
    /* any shift, and weight_offset is added to every weight; a depthwise layer has at most 256 taps */
    MPK_HELIUM_MODE_WEIGHT_ZERO = 3,
};

/* A rescale, just as a block would hold it. */
typedef struct __attribute__((may_alias)) {
    int32_t multipliers[4];
    uint32_t shifts; /* a byte for each channel */
} mpk_helium_shared_rescale;

typedef struct __attribute__((may_alias)) {
    mpk_filter_params filter;
    int32_t mode; /* MPK_HELIUM_MODE_... */
    union {
        mpk_helium_shared_rescale shared_rescale;
        int32_t weight_offset;
    } optional;
} mpk_helium_filter_params;

/* Layout 92, helium_pointwise.
   Each output pixel from the input pixel at the same place; also a fully connected layer.

   The depth is cut into chunks of 16 bytes, and a tail of 1 to 16. A block holds 4 channels: int8 weights[4][tail],
   int8 weights[chunks][4][16], int32 bias[4], a rescale. */
typedef struct __attribute__((may_alias)) {
    mpk_helium_filter_params helium;
} mpk_helium_pointwise_params;

/* Layout 93, helium_convolution.
   Convolution without groups of channels. It gathers as many pixels' windows at a time as the scratch holds.

   Blocks are those of helium_pointwise, with the window's bytes for the depth. */
typedef struct __attribute__((may_alias)) {
    mpk_helium_filter_params helium;
} mpk_helium_convolution_params;

/* Layout 94, helium_depthwise.
   Depthwise convolution with a depth multiplier of up to 16.

   A block serves 16 input channels, and has a part for each of their multiples: int32 bias[4][4],
   int8 weights[taps][16], four rescales. Element k of bias or rescale j is for channel 4k + j. Up to 8 input channels
   are repeated in turn to fill the 16.

   Taps pair up from the last. No channel has two weights of -128 in a pair, and no sum leaves 32 bits. The scratch has
   a word for each tap, then a byte for each input channel. */
typedef struct __attribute__((may_alias)) {
    mpk_helium_filter_params helium;
} mpk_helium_depthwise_params;

/* Layout 95, helium_add.
   As add, where the left shift is 20 and the first input's factor is one half.

   The second input's factor does not shift left, and the sum's shifts right. */
typedef struct __attribute__((may_alias)) {
    mpk_addition_params add;
    uint32_t first_operand; /* the one, 1 or 2, that those params call the first */
} mpk_helium_add_params;

#endif
