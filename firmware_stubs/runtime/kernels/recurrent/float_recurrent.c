/* A float LSTM, GRU or simple recurrent layer. packager/graph/operators/recurrent.py gives the equations.

   A time step computes one gate after another, for all units, in the order in which the block holds them. Each gate is
   used up as soon as it can be, so two spare vectors are enough for any cell. */
#include "float_gates.h"

enum { LANES = 4 };

typedef struct {
    const mpk_float *weights; /* of the next gate */
    const mpk_float *input;
    mpk_float *hidden, *memory; /* the state */
    mpk_float *first, *second;  /* the spare vectors */
    uint32_t units, features;
} cell;

MPK_INLINE uint32_t gate_count(int32_t kind) {
    if (kind == MPK_CELL_KIND_SIMPLE) return 1;
    return kind == MPK_CELL_KIND_LSTM ? 4 : 3;
}

static MPK_SMALL bool is_recurrent(const mpk_step *step, uint32_t inputs, uint32_t param_count) {
    const mpk_layer *layer = step->layer;
    uint32_t outputs = layer->output_count == 3 ? 3 : 1;
    uint32_t units = step->operands->channels;
    if (!mpk_has_counts(step, outputs, inputs, param_count)) return false;
    for (uint32_t operand = 0; operand < outputs; operand++)
        if (!mpk_is_like_output(step, operand, MPK_TYPE_FLOAT32)) return false;
    const mpk_operand *input = step->operands + outputs;
    uint32_t gates = gate_count(MPK_PARAMS(step, float_recurrent)->cell);
    uint32_t all_lanes = (units + LANES - 1) / LANES * LANES;
    uint32_t weights = mpk_product(gates * all_lanes, 2 + units + input->channels); /* with two biases */
    uint32_t scratch_vectors = 5 - outputs; /* the spares, and perhaps the state */
    return input->type == MPK_TYPE_FLOAT32 && MPK_PARAMS(step, float_recurrent)->entry_rows &&
           layer->block_count == 1 && layer->block_bytes == 4 * weights &&
           layer->scratch_bytes >= 4 * scratch_vectors * units;
}

MPK_SMALL bool mpk_check_float_recurrent(const mpk_step *step) {
    return is_recurrent(step, 1, MPK_PARAM_COUNT(float_recurrent));
}

MPK_SMALL bool mpk_check_masked_recurrent(const mpk_step *step) {
    return is_recurrent(step, 2, MPK_PARAM_COUNT(masked_recurrent)) &&
           step->operands[step->layer->output_count + 1].type == MPK_TYPE_FLOAT32;
}

static MPK_NOINLINE void copy(mpk_float *to, const mpk_float *from, uint32_t count) {
    MPK_NO_UNROLL
    do *to++ = *from++;
    while (--count);
}

/* Computes the next gate from `past` and the input. With `scaled`, the past's share is first multiplied by `result`. */
static MPK_NOINLINE void gate(cell *it, mpk_float *result, const mpk_float *past, int32_t function, bool scaled) {
    const mpk_float *weights = it->weights;
    float last_lanes[LANES] = {0}; /* stands in for the result where that has fewer left */
    MPK_NO_UNROLL
    for (uint32_t unit = 0; unit < it->units; unit += LANES) {
        uint32_t lanes = it->units - unit;
        mpk_float *out = result + unit;
        if (lanes < LANES) {
            if (scaled) copy(last_lanes, out, lanes);
            out = last_lanes;
        }
        /* The weights of four units are: a bias, the past's weights, another bias, and the input's. */
        mpk_four_sums sums = {weights[0], weights[1], weights[2], weights[3]};
        weights = mpk_add_to_four_sums(&sums, past, weights + LANES, it->units);
        if (scaled) sums = (mpk_four_sums){sums.a * out[0], sums.b * out[1], sums.c * out[2], sums.d * out[3]};
        sums = (mpk_four_sums){sums.a + weights[0], sums.b + weights[1], sums.c + weights[2], sums.d + weights[3]};
        weights = mpk_add_to_four_sums(&sums, it->input, weights + LANES, it->features);
        out[0] = sums.a;
        out[1] = sums.b;
        out[2] = sums.c;
        out[3] = sums.d;
        if (lanes < LANES) copy(result + unit, last_lanes, lanes);
    }
    it->weights = weights;
    mpk_activate_all(result, result, it->units, function);
}

#define EACH_UNIT(it) MPK_NO_UNROLL for (uint32_t unit = 0; unit < (it)->units; unit++)

/* Few values come near the bound, and a comparison of sizes tells that quickly. */
MPK_INLINE float clipped(float x, float bound) {
    return (mpk_bits_of(x) & ~MPK_FLOAT_SIGN) < mpk_bits_of(bound) ? x : mpk_clampf(x, -bound, bound);
}

/* Each of these leaves the new hidden state in it->first. */

MPK_INLINE void lstm_step(cell *it, const mpk_float_recurrent_params *params) {
    float clip = params->cell_clip;
    /* What enters the memory: the input gate times the candidate. */
    gate(it, it->first, it->hidden, params->gating, false);
    gate(it, it->second, it->hidden, params->activation, false);
    EACH_UNIT(it) it->second[unit] *= it->first[unit];
    /* The forget gate. */
    gate(it, it->first, it->hidden, params->gating, false);
    EACH_UNIT(it) it->memory[unit] = clipped(it->first[unit] * it->memory[unit] + it->second[unit], clip);
    /* The output gate. */
    gate(it, it->first, it->hidden, params->gating, false);
    mpk_activate_all(it->second, it->memory, it->units, params->activation);
    EACH_UNIT(it) it->first[unit] *= it->second[unit];
}

/* A GRU has no cell state, so it->memory is spare too. */
MPK_INLINE void gru_step(cell *it, const mpk_float_recurrent_params *params) {
    bool resets_after = params->cell == MPK_CELL_KIND_GRU_RESET_AFTER;
    /* The update gate, and the reset gate. */
    gate(it, it->first, it->hidden, params->gating, false);
    gate(it, it->second, it->hidden, params->gating, false);
    /* The candidate, for which the reset gate scales the hidden state either before its product or after. */
    EACH_UNIT(it) it->memory[unit] = resets_after ? it->hidden[unit] : it->second[unit] * it->hidden[unit];
    gate(it, it->second, it->memory, params->activation, resets_after);
    EACH_UNIT(it) it->first[unit] = it->first[unit] * it->hidden[unit] + (1 - it->first[unit]) * it->second[unit];
}

/* The time step at which a step ends. A layer with no window has one row, which stands for all of them. */
MPK_INLINE uint32_t end_time(const mpk_step *step, uint32_t times) {
    return step->end_row < step->layer->rows ? step->end_row : times;
}

MPK_SMALL void mpk_run_float_recurrent(const mpk_step *step) {
    const mpk_float_recurrent_params *params = step->params;
    uint32_t input = step->layer->output_count; /* its number among the operands */
    uint32_t times = step->operands[input].height;
    cell it;
    it.units = step->operands->channels;
    it.features = step->operands[input].channels;
    it.first = mpk_scratch(step);
    it.second = it.first + it.units;
    for (uint32_t row = step->first_row; row < end_time(step, times); row++) {
        if (input == 1) { /* with one output, the state is in the scratch */
            it.hidden = it.second + it.units;
            it.memory = it.hidden + it.units;
            if (row == 0) {
                EACH_UNIT(&it) it.hidden[unit] = it.memory[unit] = 0;
            }
        } else {
            it.hidden = mpk_row(step, 1, row / params->entry_rows);
            it.memory = mpk_row(step, 2, row / params->entry_rows);
        }

        it.weights = (const void *)step->blocks;
        uint32_t source_row = params->backwards ? times - 1 - row : row;
        it.input = mpk_row(step, input, source_row);
        /* An output of one row is written only after the last time step. */
        bool is_written = step->operands->height > 1 || row + 1 == times;
        mpk_float *output = is_written ? mpk_row(step, 0, row) : it.second;

        /* A time step that is masked out leaves the state as it is. */
        if (step->layer->input_count > 1 && MPK_FLOAT_SIZE(*(mpk_word *)mpk_row(step, input + 1, source_row)) == 0) {
            EACH_UNIT(&it) output[unit] = MPK_PARAMS(step, masked_recurrent)->zero_output ? 0 : it.hidden[unit];
            continue;
        }

        if (params->cell == MPK_CELL_KIND_SIMPLE)
            gate(&it, it.first, it.hidden, params->activation, false);
        else if (params->cell == MPK_CELL_KIND_LSTM)
            lstm_step(&it, params);
        else
            gru_step(&it, params);
        EACH_UNIT(&it) output[unit] = it.hidden[unit] = it.first[unit];
    }
}

MPK_SMALL void mpk_run_masked_recurrent(const mpk_step *step) {
    mpk_run_float_recurrent(step); /* which finds the mask as its second input */
}
