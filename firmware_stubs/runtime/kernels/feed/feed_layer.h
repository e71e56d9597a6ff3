/* What the feed layer's kernel shares with frames/feed.c, which does that layer's work for a program. */
#ifndef MPK_FEED_LAYER_H
#define MPK_FEED_LAYER_H

#include "../../kernel.h"

enum { MPK_FED_ROWS, MPK_FEED_STATE }; /* its operands */

/* How far a frame has come. A reset makes it all 0. */
typedef struct __attribute__((may_alias)) {
    uint32_t source;        /* one of the below */
    uint32_t width, height; /* of a camera's frame */
    uint32_t format;
    uint32_t taken;     /* of a camera's frame, its rows; of stored values, the bytes of a row that is not yet whole */
    uint32_t rows_made; /* of the input */
    uint32_t iteration; /* of the first loop, in which the next of those is due */
} mpk_feed_state;

/* A frame that was dropped leaves no result in the outputs. */
enum { MPK_NO_SOURCE, MPK_DROPPED, MPK_CAMERA, MPK_STORED_VALUES };

#endif
