/* Feeds a stream. packager/stream/reference.py is the host's side, and docs/streams.md tells the whole story.

   A stream's input holds only the new steps of one run: its layers keep the window. So a push converts readings into
   the input, and runs the schedule whenever that is full. The first layer, the intake, has the sizes and the count.

       one run's values   | skipped |      the input      |      Only a hop that is longer than the window skips any.
                          0         ^ state->values       ^ params->run_values

   A run ends early at a gate that is shut: while the first window fills, or between the hops of a front end. */
#include "push.h"

#include "kernels/copying.h"

/* Values are judged a window's worth at a time, and at least so many, so that a short jolt is no error. */
#define FEWEST_VALUES_JUDGED 64u
#define INTEGERS_AT_A_TIME 8u

/* The first run after a reset has fewer values. Zeros stand in for the rest, as a centred frame of audio needs. */
static MPK_SMALL void start(mpk_inlet *inlet, uint32_t input_bytes) {
    volatile uint8_t *input = inlet->input; /* or the compiler would call memset */
    while (input_bytes) input[--input_bytes] = 0;
    inlet->state->values = inlet->params->head_start;
    inlet->state->has_started = true;
}

bool mpk_open_inlet(mcupack_model *model, mpk_inlet *inlet) {
    const mpk_interface_tensor *input = mpk_tensor_at(model, MPK_FIELD_INPUTS, 0);
    if (!input || mpk_length(model, MPK_FIELD_LAYERS) == 0) return false;
    mpk_step intake;
    mpk_describe_layer(model, 0, &intake);
    if (intake.layer->layout != MPK_ID_OF_intake) return false;
    inlet->params = MPK_PARAMS(&intake, intake);
    inlet->state = mpk_row(&intake, 0, 0);
    inlet->input = mpk_values_of(model, input);
    inlet->input_values = mpk_element_count(input);
    inlet->met_wrong_values = false;
    if (inlet->input_values > inlet->params->run_values || !mpk_quantizer_for(&inlet->quantizer, input)) return false;
    if (inlet->params->is_audio && input->type != MPK_TYPE_INT16) return false;
    if (!inlet->state->has_started) start(inlet, input->bytes);
    return true;
}

/* Counts in up to `*count` values, and leaves there how many. Returns their place, or NULL if they are skipped. */
static uint8_t *make_room(mpk_inlet *inlet, uint32_t *count) {
    uint32_t run_values = inlet->params->run_values;
    uint32_t skipped_values = run_values - inlet->input_values;
    uint32_t before = inlet->state->values;
    if (before >= run_values) before = 0; /* the arena may hold anything */
    bool is_skipped = before < skipped_values;
    *count = mpk_min(*count, (is_skipped ? skipped_values : run_values) - before);
    inlet->state->values = before + *count;
    return is_skipped ? NULL : inlet->input + (before - skipped_values) * mpk_type_bytes(inlet->quantizer.type);
}

uint32_t mpk_take_floats(mpk_inlet *inlet, const float *values, uint32_t count) {
    mpk_intake_state *state = inlet->state;

    /* Take no more than are left of the batch that is being judged. */
    uint32_t batch = inlet->params->window_steps * inlet->params->step_values;
    if (batch < FEWEST_VALUES_JUDGED) batch = FEWEST_VALUES_JUDGED;
    if (state->judged_values >= batch) state->judged_values = state->values_outside = 0;
    count = mpk_min(count, batch - state->judged_values);
    uint8_t *stored = make_room(inlet, &count);
    if (!stored) return count;

    /* Store them. A NaN is wrong at once, but values outside the range only once their batch is whole. */
    state->values_outside += mpk_quantize(&inlet->quantizer, values, count, stored);
    state->judged_values += count;
    uint32_t outside = state->judged_values == batch ? state->values_outside : 0;
    if (mpk_judge_values(&inlet->quantizer, outside, batch) != MCUPACK_OK) inlet->met_wrong_values = true;
    return count;
}

uint32_t mpk_take_audio(mpk_inlet *inlet, const uint8_t *samples, uint32_t count) {
    MPK_ASSERT(inlet->params->is_audio);
    uint8_t *stored = make_room(inlet, &count);
    if (stored) mpk_move_down(stored, samples, 2 * count);
    return count;
}

static uint32_t take_integers(mpk_inlet *inlet, const int16_t *values, uint32_t count) {
    if (inlet->params->is_audio) return mpk_take_audio(inlet, (const uint8_t *)values, count);
    float reals[INTEGERS_AT_A_TIME];
    mpk_word *bits = (mpk_word *)(void *)reals;
    count = mpk_min(count, INTEGERS_AT_A_TIME);
    for (uint32_t index = 0; index < count; index++) {
        int32_t value = values[index];
        uint32_t magnitude = mpk_nearest_float((uint32_t)(value < 0 ? -value : value), 0);
        bits[index] = value < 0 ? MPK_FLOAT_SIGN | magnitude : magnitude;
    }
    return mpk_take_floats(inlet, reals, count);
}

/* A gate stands alone in its loop, and its only operand is its countdown. */
uint32_t mpk_loops_held_back(const mcupack_model *model) {
    const mpk_loop *loop = MPK_FIELD(model, MPK_FIELD_LOOPS, mpk_loop);
    const mpk_layer *layer = MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer);
    for (uint32_t later_loops = mpk_length(model, MPK_FIELD_LOOPS); later_loops--; layer += loop++->layer_count) {
        if (layer->layout != MPK_ID_OF_gate) continue;
        const mpk_operand *countdown = MPK_FIELD(model, MPK_FIELD_OPERANDS, mpk_operand) + layer->first_operand;
        if (!mpk_gate_is_open(((const mpk_word *)(const void *)model)[countdown->offset / 4])) return later_loops;
    }
    return 0;
}

MPK_NOINLINE void mpk_run_loops(mcupack_model *model, uint32_t held_back) {
    uint32_t end_loop = mpk_length(model, MPK_FIELD_LOOPS) - held_back;
    mpk_cursor cursor;
    mpk_step step;
    mpk_rewind(&cursor);
    /* A gate has one step, which leaves the cursor at the start of the next loop. */
    while (cursor.loop < end_loop && mpk_next_step(model, &cursor, &step)) mpk_run_layout(&step);
}

MPK_NOINLINE int32_t mpk_push(mcupack_model *model, const void *values, uint32_t count, uint32_t type) {
    mpk_inlet inlet;
    if (!mpk_open_inlet(model, &inlet)) return -MCUPACK_WRONG_TENSOR;
    bool are_floats = type == MPK_TYPE_FLOAT32;
    if (are_floats && inlet.params->is_audio) return -MCUPACK_WRONG_TENSOR;
    int32_t results = 0;
    for (uint32_t done = 0; done < count;) {
        if (are_floats) done += mpk_take_floats(&inlet, (const float *)values + done, count - done);
        else done += take_integers(&inlet, (const int16_t *)values + done, count - done);
        if (!mpk_run_is_due(&inlet)) continue;
        uint32_t held_back = mpk_loops_held_back(model);
        mpk_run_loops(model, held_back);
        if (held_back == 0) results++;
    }
    if (results) inlet.state->has_result = true;
    return inlet.met_wrong_values ? -MCUPACK_OUT_OF_RANGE : results;
}

MPK_SMALL bool mpk_lacks_result(const mcupack_model *model) {
    if (mpk_length(model, MPK_FIELD_LAYERS) == 0) return false;
    mpk_step intake;
    mpk_describe_layer(model, 0, &intake);
    if (intake.layer->layout != MPK_ID_OF_intake) return false;
    const mpk_intake_state *state = mpk_row(&intake, 0, 0);
    return !state->has_result;
}

int32_t mcupack_push(mcupack_model *model, const float *readings, uint32_t count) {
    return mpk_push(model, readings, count, MPK_TYPE_FLOAT32);
}

int32_t mcupack_push_int16(mcupack_model *model, const int16_t *readings, uint32_t count) {
    return mpk_push(model, readings, count, MPK_TYPE_INT16);
}
