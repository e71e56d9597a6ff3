/* What a stream's kernels share with push.c. */
#ifndef MPK_STREAM_H
#define MPK_STREAM_H

#include "../../kernel.h"
#include "params.h"

/* A reset makes them all 0. */
typedef struct __attribute__((may_alias)) {
    uint32_t values; /* that have come since the last run */
    uint16_t has_started;
    uint16_t has_result;     /* a push has given one */
    uint32_t judged_values;  /* of the batch that push.c is judging */
    uint32_t values_outside; /* those of them that lay outside the input's range */
} mpk_intake_state;

/* Whether the next run that reaches this gate goes on. */
MPK_INLINE bool mpk_gate_is_open(uint32_t countdown) {
    return countdown <= 1;
}

#endif
