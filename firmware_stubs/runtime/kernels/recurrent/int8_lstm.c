/* An int8 LSTM for speed. It gives the bits of integer_lstm.c, which is the plainer statement of the arithmetic.

   A time step first sums every unit's gates, from the input and then from the hidden state, and afterwards advances
   the cells. Both sources are widened to halfwords once, and two gates share each halfword of weights. */
#include "gate_shares.h"

enum { ADMIT, KEEP, CANDIDATE, EMIT }; /* the input, forget, cell and output gate */
enum { OUTPUT, HIDDEN, CELLS, INPUT }; /* the operands */
enum { TABLE_BYTES = 2 * 258 };
enum { HALF = 16384 }; /* in Q0.15 */

MPK_SMALL bool mpk_check_int8_lstm(const mpk_step *step) {
    if (!mpk_has_counts(step, 3, 1, MPK_PARAM_COUNT(int8_lstm))) return false;
    const mpk_int8_lstm_params *params = step->params;
    const mpk_operand *input = step->operands + INPUT;
    uint32_t units = step->operands->channels;
    uint32_t groups = mpk_groups_of(input->channels) + mpk_groups_of(units);
    uint32_t halfwords = MPK_GATES * units + MPK_GATE_GROUP * groups;
    uint32_t per_unit = mpk_gate_constant_bytes(input->channels) + mpk_gate_constant_bytes(units);
    return input->type == MPK_TYPE_INT8 && step->operands->type == MPK_TYPE_INT8 &&
           mpk_is_like_output(step, HIDDEN, MPK_TYPE_INT8) && mpk_is_like_output(step, CELLS, MPK_TYPE_INT16) &&
           params->entry_rows && params->cell_shift < 32 && step->layer->scratch_bytes / 2 >= halfwords &&
           step->layer->block_count == 1 && step->layer->block_bytes == TABLE_BYTES + mpk_product(units, per_unit);
}

/* The sigmoid of a magnitude, less 1/2, and plus `rounding`. The magnitude has `bits` bits below the table's steps,
   and the result has 16 + `bits` bits. */
MPK_INLINE int32_t interpolate(const mpk_half *table, uint32_t magnitude, uint32_t bits, int32_t rounding) {
    const mpk_half *below = table + (magnitude >> bits);
    int32_t fraction = (int32_t)(magnitude % (1u << bits));
#ifdef MPK_WITH_DSP
    /* The two entries are the halves of one word, and their two weights those of another. */
    uint32_t weights = (1u << bits) + (uint32_t)fraction * 0xFFFF;
    return (int32_t)mpk_add_two_products((uint32_t)rounding, mpk_load_loose((const void *)below), weights);
#else
    return below[0] * (1 << bits) + fraction * (below[1] - below[0]) + rounding;
#endif
}

/* The value, negated if `like` is negative. */
MPK_INLINE int32_t with_sign(int32_t value, int32_t like) {
#ifdef MPK_WITH_DSP
    /* A compiler would make a comparison and a conditional instruction of it, which take longer. */
    int32_t result;
    __asm__("eor %0, %1, %2, asr #31\n sub %0, %0, %2, asr #31" : "=&r"(result) : "r"(value), "r"(like));
    return result;
#else
    return like < 0 ? mpk_subtract(0, value) : value;
#endif
}

/* From Q3.12 to Q0.15. No such gate reaches the table's end. */
MPK_INLINE int32_t logistic(const mpk_half *table, int32_t gate) {
    return HALF + with_sign(interpolate(table, 3 * (uint32_t)with_sign(gate, gate), 9, 512) >> 10, gate);
}

/* From steps of 1 / (3 * 4096) to Q0.15. The table repeats its last entry, so its end needs no test of its own. */
MPK_INLINE int32_t tangent(const mpk_half *table, int32_t x) {
    uint32_t magnitude = (uint32_t)mpk_clamp(with_sign(x, x), 0, UINT16_MAX);
    return with_sign(interpolate(table, magnitude, 8, 128) >> 8, x);
}

/* A cell times a gate in Q0.15, with the two roundings of any other factor. */
MPK_INLINE int32_t kept_share(int32_t cell, int32_t gate) {
    int32_t halved = mpk_add(mpk_times(cell, gate), 1) >> 1;
    return (halved + (halved >> 31) + (1 << 13)) >> 14;
}

/* Uses up the gates, and leaves zeros for the next step. The hidden state goes to the output, and widened. */
static MPK_NOINLINE void advance(const mpk_step *step, mpk_half *cell, int8_t *output, mpk_half *hidden) {
    const mpk_int8_lstm_params *params = step->params;
    const mpk_half *table = (const void *)step->blocks;
    mpk_half *gates = mpk_scratch(step);
    const int8_t *end = output + step->operands->channels;
    MPK_NO_UNROLL
    do {
        /* The cell keeps a share of itself, admits a share of the candidate, and is clipped. */
        int32_t kept = kept_share(*cell, logistic(table, gates[KEEP]));
        int32_t added = mpk_times(logistic(table, gates[ADMIT]), tangent(table, 3 * gates[CANDIDATE]));
        int32_t sum = mpk_to_int16(kept) + mpk_to_int16(mpk_scale_down(added, &params->update_factor));
        uint32_t above_lowest = (uint32_t)mpk_subtract(sum, params->lowest_cell);
        if (__builtin_expect(above_lowest > params->cell_span, 0))
            sum = mpk_add(params->lowest_cell, sum < 0 ? 0 : (int32_t)params->cell_span);
        *cell++ = (int16_t)sum;

        /* The hidden state is the emitted share of its tanh. */
        int32_t scaled = mpk_add(mpk_times(sum, params->cell_multiplier), params->cell_rounding);
        int32_t squashed = tangent(table, scaled >> params->cell_shift);
        int32_t emitted = mpk_times(logistic(table, gates[EMIT]), squashed);
        int32_t value = mpk_add(mpk_scale_down(emitted, &params->hidden_factor), params->hidden_zero);
        value = mpk_clamp(value, INT8_MIN, INT8_MAX);
        *output++ = (int8_t)value;
        *hidden++ = (int16_t)value;

        ((mpk_word *)(void *)gates)[0] = 0;
        ((mpk_word *)(void *)gates)[1] = 0;
        gates += MPK_GATES;
    } while (output != end);
}

MPK_SMALL void mpk_run_int8_lstm(const mpk_step *step) {
    const mpk_int8_lstm_params *params = step->params;
    uint32_t units = step->operands->channels;
    uint32_t features = step->operands[INPUT].channels;
    mpk_half *gates = mpk_scratch(step);
    mpk_half *input = gates + MPK_GATES * units;
    mpk_half *hidden = input + MPK_GATE_GROUP * mpk_groups_of(features);
    const uint8_t *for_input = step->blocks + TABLE_BYTES;
    const uint8_t *for_hidden = for_input + units * mpk_gate_constant_bytes(features);
    mpk_clear_gates(gates, input);

    /* Each entry of the batch has a state of its own, and takes so many rows as its time steps. */
    uint32_t row = 0;
    for (uint32_t entry = 0; row < step->operands->height; entry++) {
        int8_t *state = mpk_row(step, HIDDEN, entry);
        mpk_half *cells = mpk_row(step, CELLS, entry);
        mpk_widen(hidden, state, units);
        for (uint32_t left = mpk_min(params->entry_rows, step->operands->height - row); left--; row++) {
            mpk_widen(input, mpk_row(step, INPUT, row), features);
            mpk_add_gate_shares(for_input, input, mpk_groups_of(features), params->input_factors, gates, input);
            mpk_add_gate_shares(for_hidden, hidden, mpk_groups_of(units), params->hidden_factors, gates, input);
            advance(step, cells, mpk_row(step, OUTPUT, row), hidden);
        }
        MPK_NO_UNROLL
        for (uint32_t unit = 0; unit < units; unit++) state[unit] = (int8_t)hidden[unit];
    }
}
