/* An integer SVDF for speed. It gives the bits of svdf.c, which is the plainer statement of the arithmetic.

   All filters first get their newest feature, four at a time, as if they were the gates of an LSTM's unit. Then each
   memory is moved along and weighed in one pass. */
#include "../wide/products.h"
#include "gate_shares.h"

enum { OUTPUT, STATE, INPUT }; /* the operands */

MPK_INLINE uint32_t filter_count(const mpk_step *step) {
    return mpk_product(step->operands->channels, MPK_PARAMS(step, int8_svdf)->shape.rank);
}

MPK_SMALL bool mpk_check_int8_svdf(const mpk_step *step) {
    if (!mpk_has_counts(step, 2, 1, MPK_PARAM_COUNT(int8_svdf))) return false;
    const mpk_operand *state = step->operands + STATE;
    const mpk_operand *input = step->operands + INPUT;
    if (step->operands->type != MPK_TYPE_INT8 || input->type != MPK_TYPE_INT8) return false;
    uint32_t filters = filter_count(step);
    if (!mpk_is_int8_or_int16(state) || step->layer->block_count != 1) return false;
    if (mpk_product(filters, MPK_PARAMS(step, int8_svdf)->shape.memory) != state->channels) return false;

    uint32_t for_features = mpk_product(mpk_groups_of(filters), mpk_gate_constant_bytes(input->channels));
    uint32_t for_times = mpk_integer_bytes(state->channels, state->type == MPK_TYPE_INT16);
    uint32_t halfwords = MPK_GATE_GROUP * (mpk_groups_of(filters) + mpk_groups_of(input->channels));
    return step->layer->block_bytes >= for_features + 4 * step->operands->channels + for_times &&
           step->layer->scratch_bytes / 2 >= halfwords;
}

/* Each of these two moves a memory along by one, and adds up its features, weighed in their new places. */

MPK_INLINE uint32_t weigh_int16(uint32_t sum, mpk_half *memory, const mpk_half *weights, uint32_t length,
                                int32_t newest) {
    uint32_t older = length - 1;
#ifdef MPK_WITH_DSP
    MPK_NO_UNROLL
    for (; older >= 4; older -= 4, memory += 4, weights += 4) {
        for (int half = 0; half < 4; half += 2) {
            uint32_t two = mpk_load_loose((const void *)(memory + half + 1));
            mpk_store_loose((void *)(memory + half), two);
            sum = mpk_add_two_products(sum, two, mpk_load_loose((const void *)(weights + half)));
        }
    }
#endif
    MPK_NO_UNROLL
    for (; older; older--, memory++) {
        memory[0] = memory[1];
        sum += (uint32_t)(*memory * *weights++);
    }
    *memory = (int16_t)newest;
    return sum + (uint32_t)(*memory * *weights);
}

MPK_INLINE uint32_t weigh_int8(uint32_t sum, int8_t *memory, const int8_t *weights, uint32_t length, int32_t newest) {
    uint32_t older = length - 1;
#ifdef MPK_WITH_DSP
    MPK_NO_UNROLL
    for (; older >= 4; older -= 4, memory += 4, weights += 4) {
        uint32_t four = mpk_load_loose((const void *)(memory + 1));
        uint32_t four_weights = mpk_load_loose((const void *)weights);
        mpk_store_loose((void *)memory, four);
        sum = mpk_add_two_products(sum, mpk_even_bytes(four), mpk_even_bytes(four_weights));
        sum = mpk_add_two_products(sum, mpk_odd_bytes(four), mpk_odd_bytes(four_weights));
    }
#endif
    MPK_NO_UNROLL
    for (; older; older--, memory++) {
        memory[0] = memory[1];
        sum += (uint32_t)(*memory * *weights++);
    }
    *memory = (int8_t)newest;
    return sum + (uint32_t)(*memory * *weights);
}

/* Uses up the newest features, and leaves zeros for the next batch entry. The biases make up for the state's zero
   point, which is added after saturating and may wrap, as in TFLite Micro. */
static MPK_NOINLINE void weigh_all(const mpk_step *step, const mpk_word *biases, uint8_t *state, int8_t *output) {
    const mpk_int8_svdf_params *params = step->params;
    const int8_t *end = output + step->operands->channels;
    const uint8_t *weights = (const void *)(biases + step->operands->channels);
    bool is_int16 = step->operands[STATE].type == MPK_TYPE_INT16;
    uint32_t length = params->shape.memory;
    mpk_half *newest = mpk_scratch(step);
    do {
        uint32_t sum = *biases++;
        for (uint32_t filters = params->shape.rank; filters; filters--) {
            int32_t feature = *newest;
            *newest++ = 0;
            if (is_int16) {
                feature = mpk_add(feature, params->state_zero);
                sum = weigh_int16(sum, (void *)state, (const void *)weights, length, feature);
            } else {
                feature = mpk_add(mpk_clamp(feature, INT8_MIN, INT8_MAX), params->state_zero);
                sum = weigh_int8(sum, (void *)state, (const void *)weights, length, feature);
            }
            state += mpk_integer_bytes(length, is_int16);
            weights += mpk_integer_bytes(length, is_int16);
        }
        int32_t steps = mpk_to_int16(mpk_scale_down((int32_t)sum, &params->output_factor));
        *output++ = (int8_t)mpk_clamp(mpk_add(steps, params->output_zero), INT8_MIN, INT8_MAX);
    } while (output != end);
}

MPK_SMALL void mpk_run_int8_svdf(const mpk_step *step) {
    uint32_t features = step->operands[INPUT].channels;
    uint32_t fours = mpk_groups_of(filter_count(step));
    mpk_half *newest = mpk_scratch(step);
    mpk_half *input = newest + MPK_GATES * fours;
    const void *biases = step->blocks + fours * mpk_gate_constant_bytes(features);
    mpk_clear_gates(newest, input);
    for (uint32_t row = 0; row < step->operands->height; row++) {
        mpk_widen(input, mpk_row(step, INPUT, row), features);
        const mpk_gate_factor *factors = MPK_PARAMS(step, int8_svdf)->state_factors;
        mpk_add_gate_shares(step->blocks, input, mpk_groups_of(features), factors, newest, input);
        weigh_all(step, biases, mpk_row(step, STATE, row), mpk_row(step, OUTPUT, row));
    }
}
