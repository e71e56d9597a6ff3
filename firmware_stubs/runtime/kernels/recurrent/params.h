/* Generated from packager/plan/layouts/recurrent.py by tools/generate_layouts.py. */
/* Layers with a memory. */
#ifndef MPK_RECURRENT_PARAMS_H
#define MPK_RECURRENT_PARAMS_H

#include "../../config.h"
#include "../elementwise/params.h"
#include "../params.h"

enum {
    MPK_CELL_KIND_SIMPLE = 0,
    MPK_CELL_KIND_LSTM = 1,
    MPK_CELL_KIND_GRU = 2,
    MPK_CELL_KIND_GRU_RESET_AFTER = 3, /* resets after its product */
};

enum {
    MPK_GATE_FUNCTION_LINEAR = 0,
    MPK_GATE_FUNCTION_RELU = 1,
    MPK_GATE_FUNCTION_TANH = 2,
    MPK_GATE_FUNCTION_SIGMOID = 3,
    MPK_GATE_FUNCTION_HARD_SIGMOID = 4, /* with a slope of 1/6 */
    MPK_GATE_FUNCTION_STEEP_HARD_SIGMOID = 5, /* with a slope of 1/5 */
};

/* Layout 68, float_recurrent.
   A float LSTM, GRU or simple recurrent layer. Each row of the input, one pixel wide, is a time step.

   With three outputs, the second and third are the hidden and the cell state, with one row for each batch entry, and
   the scratch holds 2 vectors of one float for each unit. With one output it holds 4, and the state starts at zero.
   An output of one row takes the last step's result.

   The block holds the gates in turn: for an LSTM input, candidate, forget, output; for a GRU update, reset, candidate.
   For every 4 units a gate has float bias[4] and weights[units][4] for the hidden state, then the same for the input.
*/
typedef struct __attribute__((may_alias)) {
    uint32_t entry_rows; /* in a run of one batch entry */
    int32_t cell; /* MPK_CELL_KIND_... */
    int32_t activation; /* MPK_GATE_FUNCTION_... */
    int32_t gating; /* MPK_GATE_FUNCTION_... */
    float cell_clip;
    int32_t backwards; /* reads the rows from last to first */
} mpk_float_recurrent_params;

/* Layout 49, masked_recurrent.
   As float_recurrent, with a second input that has one float for each time step.

   Where that is 0, the step is skipped: the states stay, and the output is the hidden state or zero. */
typedef struct __attribute__((may_alias)) {
    mpk_float_recurrent_params layer;
    int32_t zero_output;
} mpk_masked_recurrent_params;

/* From each gate's sum to Q3.12. For int16, the multipliers are rounded to 16 bits. */
typedef struct __attribute__((may_alias)) {
    mpk_factor by_gate[4];
} mpk_gate_factors;

/* Layout 69, integer_lstm.
   An int8 or int16 LSTM, with the three outputs of float_recurrent and an int16 cell state.

   The gates are input, forget, candidate, output. The block holds the uint16 table[256] of sigmoid_int16, then for
   each unit int64 bias[4 gates], int8 weights[inputs][4] and int8 weights[units][4]. */
typedef struct __attribute__((may_alias)) {
    uint32_t entry_rows; /* in a run of one batch entry */
    int32_t zeros[2]; /* by source: the input's zero point, then the hidden state's */
    int32_t cell_clip;
    mpk_sigmoid_input cell_input; /* for tanh(cell) */
    mpk_factor forget_factor; /* for the forget gate times the cell */
    mpk_factor update_factor; /* for the input gate times the candidate */
    mpk_factor hidden_factor; /* for the output gate times tanh(cell) */
    mpk_gate_factors gate_factors[2]; /* by source */
} mpk_integer_lstm_params;

/* For the sum of one of four gates. */
typedef struct __attribute__((may_alias)) {
    uint32_t shift; /* left for the first gate of a pair; right for the second, whose sum is 256 times too large */
    mpk_small_factor then;
} mpk_gate_factor;

/* Layout 47, int8_lstm.
   An int8 LSTM, with the operands and the results of integer_lstm.

   The scratch holds int16 gates[units][4], the input and the hidden state; those two as int16, padded to groups of 4.

   The block holds the table of sigmoid_int16 less 2^15, with its last entry twice more; then the constants for the
   input; then those for the hidden state. For each unit, these are int32 starts[4] and int16 weights[groups][2][4].
   A weight is that of a pair of gates, as first + 256 * second. The starts are a pair's first bias, and then its
   first + 256 * second; the source's zero point is folded into them. */
typedef struct __attribute__((may_alias)) {
    uint32_t entry_rows; /* in a run of one batch entry */
    mpk_gate_factor input_factors[4]; /* to Q3.12 */
    mpk_gate_factor hidden_factors[4];
    mpk_small_factor update_factor; /* for the input gate times the candidate */
    int32_t lowest_cell;
    uint32_t cell_span; /* from the lowest to the highest */
    int32_t cell_multiplier; /* with the next two, it takes a cell to the steps of tanh's table */
    int32_t cell_rounding;
    uint32_t cell_shift;
    mpk_small_factor hidden_factor; /* for the output gate times tanh(cell) */
    int32_t hidden_zero;
} mpk_int8_lstm_params;

typedef struct __attribute__((may_alias)) {
    uint32_t rank; /* the filters of one unit */
    uint32_t memory; /* the features that one filter remembers */
} mpk_svdf_shape;

/* Layout 70, float_svdf.
   The outputs are the result and the state. Like the input, they have a row of one pixel for each batch entry.

   A block holds one unit: float bias, then for each of its filters float weights[inputs] and weights[memory]. */
typedef struct __attribute__((may_alias)) {
    mpk_svdf_shape shape;
    float low; /* the lowest output */
    float high;
} mpk_float_svdf_params;

/* Layout 71, integer_svdf.
   As float_svdf, for int8, with an int8 or int16 state.

   A block holds int32 bias, then for each filter an int32 that the input's sum starts from, weights[memory] of the
   state's type and int8 weights[inputs], padded to a word. */
typedef struct __attribute__((may_alias)) {
    mpk_svdf_shape shape;
    int32_t state_zero;
    int32_t output_zero;
    mpk_factor state_factor; /* from a feature's sum to the state */
    mpk_factor output_factor;
} mpk_integer_svdf_params;

/* Layout 48, int8_svdf.
   An integer SVDF, with the operands and the results of integer_svdf.

   The scratch holds each filter's newest feature, and the input; both as int16, padded to groups of 4.

   The one block holds the weights for the features, with four filters in the place of a unit's gates in int8_lstm;
   then int32 bias[units]; then weights[filters][memory] of the state's type, padded to a word. */
typedef struct __attribute__((may_alias)) {
    mpk_svdf_shape shape;
    mpk_gate_factor state_factors[4]; /* from a feature's sum to the state */
    int32_t state_zero;
    mpk_small_factor output_factor;
    int32_t output_zero;
} mpk_int8_svdf_params;

/* Layout 46, scan.
   Runs a list of *inner layers* once for each time step. They may have any layout that runs no other.

   The inputs are sequences, with a row for each step, and then the first values of states, as one row each. An output
   has a row for each step, or one row for the last. The inner layers' arena starts 48 bytes before the scratch, so
   that their offsets begin where a model's do. Before a step, a row of each sequence and each state are copied to
   their places in it; after the step, the results are copied out.

   The program is the offset of each operand's place, then the offset of each state's next value, and then the inner
   layers. Each is a Layer of image.fbs, followed by its operands and its params. Its constants count from the start
   of the scan's one block, and it runs all its rows and blocks in one step. */
typedef struct __attribute__((may_alias)) {
    uint32_t steps;
    int32_t backwards; /* reads the sequences from their last rows to their first */
    uint32_t sequence_count;
    uint32_t program[];
} mpk_scan_params;

#endif
