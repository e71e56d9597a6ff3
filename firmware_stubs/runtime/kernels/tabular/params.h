/* Generated from packager/plan/layouts/tabular.py by tools/generate_layouts.py. */
/* Layouts for the models of scikit-learn. */
#ifndef MPK_TABULAR_PARAMS_H
#define MPK_TABULAR_PARAMS_H

#include "../../config.h"

/* Layout 37, trees.
   Decision trees, from a row of float32 features to a row of float32 sums.

   The blocks together are one list of records, which is walked from its start and only ever forwards. So a tree may
   lie across any number of blocks. The scratch is one word, which keeps the walk's place from one page to the next.

   A record has 8 bytes: a word `value`, a uint16 `slot` and a uint16 `skip`. The slot's upper 14 bits number the
   features, and after them the sums.

   A record that names a feature is a branch. It goes on to the next record if the feature is at most its threshold,
   and otherwise skips `skip` records. `value` is the threshold's float32, with the lower 31 bits inverted if it is
   negative, so that floats sort as int32 do. With bit 0 of the slot, the feature is negated first. With bit 1, a NaN
   skips, and without it goes on.

   A record that names a sum adds `value`, a float32, to it. That and any other record then skip `skip` records. */
/* It has no params. */

/* Layout 38, impute.
   Copies float32, but for each element that equals `missing` it gives the block's float32 for that channel.

   Here every NaN equals every other. */
typedef struct __attribute__((may_alias)) {
    float missing;
} mpk_impute_params;

#endif
