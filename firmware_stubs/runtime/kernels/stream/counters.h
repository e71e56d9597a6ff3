/* The state of a stream's intake and gates. Their kernels move it on, and push.c reads it. */
#ifndef MPK_STREAM_COUNTERS_H
#define MPK_STREAM_COUNTERS_H

#include "../../kernel.h"
#include "params.h"

/* A reset makes both 0. */
typedef struct __attribute__((may_alias)) {
    uint32_t values; /* that have come since the last run */
    uint32_t has_started;
} mpk_intake_state;

/* Whether the next run that reaches this gate goes on. */
MPK_INLINE bool mpk_gate_is_open(uint32_t countdown) {
    return countdown <= 1;
}

#endif
