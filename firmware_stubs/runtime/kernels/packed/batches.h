/* What the packed layouts share: going through a step's parcels a batch at a time. params.h has the words. */
#ifndef MPK_BATCHES_H
#define MPK_BATCHES_H

#include "../copying.h"
#include "params.h"

/* What is left of a parcel. A decoder reads nothing from `end` on, whatever the parcel holds. */
typedef struct {
    const uint8_t *next, *end;
    uint32_t buffer, held; /* bits that are read but not yet used, and their number; 0 at a parcel's start */
} mpk_parcel;

typedef struct {
    mpk_parcel parcel;
    mpk_word *batch, *batch_end; /* where the decoder is to put the next blocks */
    const mpk_step *outer;
    uint32_t parcels_left;
    uint32_t parcel_end; /* the inner block after the parcel's last */
    mpk_step inner;
    mpk_layer layer; /* the inner one */
} mpk_batches;

/* Checks PackedParams and the inner layer. `own_params` is the least number of words before the inner layer's. */
bool mpk_check_packed(const mpk_step *step, uint32_t own_params);

/* A kernel calls the first once, and then fills a batch each time that the second returns true. That runs the inner
   kernel on the batch before. */
void mpk_begin_batches(const mpk_step *step, mpk_batches *batches);
bool mpk_next_batch(mpk_batches *batches);

#endif
