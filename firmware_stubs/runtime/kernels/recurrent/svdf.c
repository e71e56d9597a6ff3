/* Each filter remembers its latest features, oldest first, and each unit sums `rank` filters' weighted memories. */
#include "../wide/products.h"
#include "params.h"

enum { OUTPUT, STATE, INPUT }; /* the operands */

MPK_INLINE const mpk_svdf_shape *shape_of(const mpk_step *step) {
    return step->params; /* both layouts' params start with it */
}

/* What one filter takes in a block. */
MPK_INLINE uint32_t filter_bytes(const mpk_step *step) {
    const mpk_operand *state = step->operands + STATE;
    const mpk_operand *input = step->operands + INPUT;
    uint32_t memory = shape_of(step)->memory;
    if (state->type == MPK_TYPE_FLOAT32) return 4 * (input->channels + memory);
    uint32_t bytes = 4 + mpk_integer_bytes(memory, state->type == MPK_TYPE_INT16) + input->channels;
    return (bytes + 3) / 4 * 4;
}

static MPK_SMALL bool is_svdf(const mpk_step *step, uint32_t type, uint32_t param_count) {
    if (!mpk_has_counts(step, 2, 1, param_count)) return false;
    const mpk_operand *operands = step->operands;
    uint32_t rank = shape_of(step)->rank;
    if (operands[OUTPUT].type != type || operands[INPUT].type != type) return false;
    if (step->layer->block_count != operands[OUTPUT].channels) return false;
    uint32_t filters = mpk_product(operands[OUTPUT].channels, rank);
    return mpk_product(filters, shape_of(step)->memory) == operands[STATE].channels &&
           step->layer->block_bytes == 4 + mpk_product(rank, filter_bytes(step));
}

MPK_SMALL bool mpk_check_float_svdf(const mpk_step *step) {
    return is_svdf(step, MPK_TYPE_FLOAT32, MPK_PARAM_COUNT(float_svdf)) &&
           step->operands[STATE].type == MPK_TYPE_FLOAT32;
}

void mpk_run_float_svdf(const mpk_step *step) {
    const mpk_float_svdf_params *params = step->params;
    uint32_t rank = params->shape.rank;
    uint32_t memory = params->shape.memory;
    for (uint32_t row = 0; row < step->operands->height; row++) {
        mpk_float *output = mpk_row(step, OUTPUT, row);
        mpk_float *state = (mpk_float *)mpk_row(step, STATE, row) + step->first_block * rank * memory;
        const mpk_float *input = mpk_row(step, INPUT, row);
        const mpk_float *weights = (const void *)step->blocks;
        for (uint32_t unit = step->first_block; unit < step->end_block; unit++) {
            float sum = *weights++;
            for (uint32_t filters = rank; filters--;) {
                float newest = 0;
                const mpk_float *value = input;
                uint32_t left = step->operands[INPUT].channels;
                MPK_NO_UNROLL
                for (; left >= 4; left -= 4)
                    for (int each = 0; each < 4; each++) newest += *value++ * *weights++;
                MPK_NO_UNROLL
                while (left--) newest += *value++ * *weights++;
                /* Move the memory along by one, and weigh each feature in its new place. */
                MPK_NO_UNROLL
                for (uint32_t older = memory - 1; older; older--, state++) {
                    state[0] = state[1];
                    sum += *state * *weights++;
                }
                *state++ = newest;
                sum += newest * *weights++;
            }
            output[unit] = mpk_clampf(sum, params->low, params->high);
        }
    }
}

MPK_SMALL bool mpk_check_integer_svdf(const mpk_step *step) {
    return is_svdf(step, MPK_TYPE_INT8, MPK_PARAM_COUNT(integer_svdf)) && mpk_is_int8_or_int16(step->operands + STATE);
}

MPK_INLINE uint32_t sum_features(uint32_t sum, const int8_t *input, const int8_t *weights, uint32_t count) {
    MPK_NO_UNROLL
    for (; count >= 4; count -= 4, input += 4, weights += 4)
        sum += (uint32_t)(input[0] * weights[0] + input[1] * weights[1] + input[2] * weights[2] +
                          input[3] * weights[3]);
    MPK_NO_UNROLL
    while (count--) sum += (uint32_t)(*input++ * *weights++);
    return sum;
}

/* Takes in the input, and returns the filter's weighted memory. The bias makes up for the state's zero point. */
static MPK_NOINLINE uint32_t run_filter(const mpk_step *step, const int8_t *input, const int8_t *constants,
                                        void *state) {
    const mpk_integer_svdf_params *params = step->params;
    bool is_int16 = step->operands[STATE].type == MPK_TYPE_INT16;
    uint32_t memory = params->shape.memory;
    uint32_t start = *(const mpk_word *)(const void *)constants;
    uint32_t sum = 0;
    const int8_t *time_weights = constants + 4;
    const int8_t *feature_weights = time_weights + mpk_integer_bytes(memory, is_int16);
    uint32_t features = sum_features(start, input, feature_weights, step->operands[INPUT].channels);
    int32_t value = mpk_scaled((int32_t)features, &params->state_factor);
    /* As in TFLite Micro, the zero point is added after saturating, and may wrap. */
    value = mpk_add(mpk_saturate(value, 0, is_int16), params->state_zero);
    value = is_int16 ? (int16_t)value : (int8_t)value;

    /* From the newest place back to the oldest, each feature pushes out the one before it. */
    MPK_NO_UNROLL
    while (memory--) {
        int32_t older = mpk_load_integer(state, memory, is_int16);
        mpk_store_integer(state, memory, is_int16, value);
        sum += (uint32_t)(value * mpk_load_integer(time_weights, memory, is_int16));
        value = older;
    }
    return sum;
}

MPK_SMALL void mpk_run_integer_svdf(const mpk_step *step) {
    const mpk_integer_svdf_params *params = step->params;
    uint32_t rank = params->shape.rank;
    uint32_t constant_bytes = filter_bytes(step);
    uint32_t state_bytes = params->shape.memory * mpk_type_bytes(step->operands[STATE].type);
    for (uint32_t row = 0; row < step->operands->height; row++) {
        int8_t *output = mpk_row(step, OUTPUT, row);
        uint8_t *state = (uint8_t *)mpk_row(step, STATE, row) + step->first_block * rank * state_bytes;
        const int8_t *input = mpk_row(step, INPUT, row);
        const int8_t *constants = (const int8_t *)step->blocks;
        for (uint32_t unit = step->first_block; unit < step->end_block; unit++) {
            uint32_t sum = *(const mpk_word *)(const void *)constants;
            constants += 4;
            for (uint32_t filters = rank; filters--; constants += constant_bytes, state += state_bytes)
                sum += run_filter(step, input, constants, state);
            int32_t value = mpk_scaled((int32_t)sum, &params->output_factor);
            output[unit] = (int8_t)mpk_saturate(value, params->output_zero, false);
        }
    }
}
