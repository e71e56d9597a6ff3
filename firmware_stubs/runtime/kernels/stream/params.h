/* Generated from packager/plan/layouts/stream.py by tools/generate_layouts.py. */
/* Layouts of a stream, whose schedule `push` drives. */
#ifndef MPK_STREAM_PARAMS_H
#define MPK_STREAM_PARAMS_H

#include "../../config.h"

/* Layout 11, slide.
   Keeps a window of any type, which is its output, from one run to the next.

   The window's bytes move `shift_bytes` towards its front. The first input then replaces its back, and a second, if
   there is one, its front. */
typedef struct __attribute__((may_alias)) {
    uint32_t shift_bytes;
} mpk_slide_params;

/* Layout 12, gate.
   Counts down the runs that reach it, in its output: one int32 of state. It stands alone in its loop.

   A count of 1 or less starts again at `period`, and only such a run goes on past the gate in a push. */
typedef struct __attribute__((may_alias)) {
    uint32_t period;
} mpk_gate_params;

/* Layout 13, intake.
   The first layer of a stream: its params tell `push` how to fill the model's one input.

   Its output is four int32 of state: the values that have come since the last run; in two halves, whether any has
   since a reset, and whether there is a result; and two counts by which `push` notices values that are scaled wrongly.
   Running it notes that the input is taken.

   A run is due after every `run_values`, of which the input holds the last. After a reset the count starts at
   `head_start`, with an input of zero bytes. The other params only describe the stream. */
typedef struct __attribute__((may_alias)) {
    uint32_t run_values;
    uint32_t head_start;
    uint32_t step_values;
    uint32_t window_steps; /* that the first result takes */
    uint32_t hop_steps; /* that each later one takes */
    int32_t is_audio; /* the values are 16-bit samples */
} mpk_intake_params;

#endif
