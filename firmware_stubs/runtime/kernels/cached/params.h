/* Generated from packager/plan/layouts/cached.py by tools/generate_layouts.py. */
/* Layers that are arranged for a flash cache.

   Most kernels read all their blocks again for every few pixels, which is slow where the blocks overflow the cache. Each
   of these stands for an *inner layer* with the same operands, window and rows, and gives the same results. The inner
   layout is none of these, and is not packed. */
#ifndef MPK_CACHED_PARAMS_H
#define MPK_CACHED_PARAMS_H

#include "../../config.h"
#include "../packed/params.h"

/* Layout 98, in_passes.
   A step makes several passes over its rows, each with the next few blocks, which then stay in the cache.

   The blocks and the scratch are the inner layer's. */
typedef struct __attribute__((may_alias)) {
    uint32_t layout; /* the inner layer's */
    uint32_t pass_blocks;
    uint32_t inner_params[];
} mpk_in_passes_params;

/* Layout 99, in_ram.
   The blocks are copied to the scratch. It works as a packed layer does, but a parcel holds them as they are. */
typedef struct __attribute__((may_alias)) {
    mpk_packed_params packed;
    uint32_t inner_params[];
} mpk_in_ram_params;

#endif
