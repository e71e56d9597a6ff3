/* An int8 or int16 LSTM. It takes one unit at a time, with its four gates as the lanes, and so needs no scratch. */
#include "../wide/products.h"
#include "params.h"

enum { ADMIT, KEEP, CANDIDATE, EMIT, GATES }; /* the input, forget, cell and output gate */
enum { FROM_INPUT, FROM_HIDDEN, SOURCES };
enum { OUTPUT, HIDDEN, CELLS, INPUT }; /* the operands */
enum { TABLE_LENGTH = 256, TABLE_BYTES = 2 * TABLE_LENGTH, BIAS_BYTES = 8 * GATES };
enum { ONE = 32768 }; /* in Q0.15 */

MPK_SMALL bool mpk_check_integer_lstm(const mpk_step *step) {
    if (!mpk_has_counts(step, 3, 1, MPK_PARAM_COUNT(integer_lstm))) return false;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = step->operands + INPUT;
    uint32_t gate_bytes = mpk_product(output->channels, BIAS_BYTES / GATES + input->channels + output->channels);
    return mpk_is_int8_or_int16(output) && input->type == output->type &&
           mpk_is_like_output(step, HIDDEN, output->type) && mpk_is_like_output(step, CELLS, MPK_TYPE_INT16) &&
           MPK_PARAMS(step, integer_lstm)->entry_rows && step->layer->block_count == 1 &&
           step->layer->block_bytes == TABLE_BYTES + GATES * gate_bytes;
}

/* The sigmoid of |x|, with 16 + `bits` bits, or `beyond` past the table. */
MPK_INLINE uint32_t look_up(const uint16_t *table, int32_t x, uint32_t bits, uint32_t beyond) {
    uint32_t magnitude = mpk_magnitude(x);
    uint32_t index = magnitude >> bits;
    if (index >= TABLE_LENGTH - 1) return beyond;
    uint32_t below = table[index];
    uint32_t above = table[index + 1];
    return (below << bits) + (magnitude - (index << bits)) * (above - below);
}

/* Both take steps of 1 / (3 * 4096) to Q0.15, in the way that sigmoid_int16.c explains. */
static MPK_NOINLINE int32_t logistic(const uint16_t *table, int32_t x) {
    int32_t upper = (int16_t)((look_up(table, x, 9, INT16_MAX << 10) + 512) >> 10);
    return x < 0 ? ONE - upper : upper;
}

static MPK_NOINLINE int32_t tangent(const uint16_t *table, int32_t x) {
    int32_t upper = (int16_t)(((look_up(table, x, 8, UINT16_MAX << 8) + 128) >> 8) - ONE);
    return x < 0 ? -upper : upper;
}

MPK_INLINE int32_t to_int16(int32_t value) {
    return mpk_clamp(value, INT16_MIN, INT16_MAX);
}

MPK_INLINE int32_t product(int32_t a, int32_t b, const mpk_factor *factor) {
    return mpk_scaled(mpk_times(a, b), factor);
}

/* The four gates of one unit, in Q3.12. Each source's share is rescaled and saturated by itself, and only the input's
   has the bias. Returns the next unit's constants. */
static MPK_NOINLINE const int8_t *sum_gates(const mpk_step *step, const void *const sources[SOURCES],
                                            const int8_t *constants, int32_t gates[GATES]) {
    const mpk_integer_lstm_params *params = step->params;
    bool is_int16 = step->operands->type == MPK_TYPE_INT16;
    uint64_t sums[GATES];
    mpk_load_sums(sums, (const void *)constants);
    constants += BIAS_BYTES;
    MPK_NO_UNROLL
    for (int source = 0; source < SOURCES; source++) {
        uint32_t count = step->operands[source == FROM_INPUT ? INPUT : OUTPUT].channels;
        if (is_int16)
            mpk_add_int16_products(sums, sources[source], constants, count);
        else
            mpk_add_int8_products(sums, sources[source], constants, count, params->zeros[source]);
        constants += GATES * count;
        MPK_NO_UNROLL
        for (int gate = 0; gate < GATES; gate++) {
            const mpk_factor *factor = &params->gate_factors[source].by_gate[gate];
            int32_t share = to_int16(is_int16 ? mpk_rescale_wide(sums[gate], factor->multiplier, factor->shift)
                                              : mpk_scaled((int32_t)sums[gate], factor));
            gates[gate] = source != FROM_INPUT ? to_int16(gates[gate] + share) : share;
            sums[gate] = 0;
        }
    }
    return constants;
}

/* Updates one unit's cell, and returns its hidden state less the zero point. A gate times 3 is in table steps. */
static MPK_NOINLINE int32_t advance(const mpk_integer_lstm_params *params, const uint16_t *table,
                                    const int32_t gates[GATES], mpk_half *cell) {
    int32_t keeping = logistic(table, 3 * gates[KEEP]);
    int32_t kept = product(keeping, *cell, &params->forget_factor);
    int32_t admitting = logistic(table, 3 * gates[ADMIT]);
    int32_t added = product(admitting, tangent(table, 3 * gates[CANDIDATE]), &params->update_factor);
    int32_t sum = to_int16(to_int16(kept) + to_int16(added));
    *cell = (int16_t)mpk_clamp(sum, mpk_subtract(0, params->cell_clip), params->cell_clip);

    uint32_t shift = params->cell_input.right_shift % 32;
    int32_t multiple = mpk_times(*cell, params->cell_input.multiplier);
    int32_t scaled = mpk_add(multiple, (int32_t)((1u << shift) / 2)) >> shift;
    int32_t emitting = logistic(table, 3 * gates[EMIT]);
    return product(emitting, tangent(table, scaled), &params->hidden_factor);
}

MPK_SMALL void mpk_run_integer_lstm(const mpk_step *step) {
    const mpk_integer_lstm_params *params = step->params;
    bool is_int16 = step->operands->type == MPK_TYPE_INT16;
    uint32_t units = step->operands->channels;
    for (uint32_t row = 0; row < step->operands->height; row++) {
        uint8_t *output = mpk_row(step, OUTPUT, row);
        uint8_t *hidden = mpk_row(step, HIDDEN, row / params->entry_rows);
        mpk_half *cells = mpk_row(step, CELLS, row / params->entry_rows);
        const void *sources[SOURCES] = {mpk_row(step, INPUT, row), hidden};
        const int8_t *constants = (const int8_t *)step->blocks + TABLE_BYTES;
        for (uint32_t unit = 0; unit < units; unit++) {
            int32_t gates[GATES];
            constants = sum_gates(step, sources, constants, gates);
            int32_t value = advance(params, (const void *)step->blocks, gates, cells + unit);
            mpk_store_integer(output, unit, is_int16, mpk_saturate(value, params->zeros[FROM_HIDDEN], is_int16));
        }
        /* Every unit reads the old hidden state, so it changes only after the last. */
        MPK_NO_UNROLL
        for (uint32_t byte = 0; byte < mpk_integer_bytes(units, is_int16); byte++) hidden[byte] = output[byte];
    }
}
