/* Model.push. It is runtime/push.c's loop as a coroutine, since a paged model must return for each page.

   The argument is a PushPhase of native_interface.py, and the first object is the program's sequence. */
#include "../sequence.h"
#include "push.h"

#define FLOATS_AT_A_TIME 16u

/* Bytes are 16-bit samples to an audio model, and so is array("h"). */
static bool holds_samples(const mpk_sequence *sequence) {
    return sequence->typecode == 'h' || sequence->typecode == 'B';
}

/* Audio must be whole numbers: floats from -1 to 1 would all round to silence. */
static bool holds_integers(const mpk_sequence *sequence) {
    if (sequence->typecode != MPK_OBJECTS) return sequence->typecode != 'f' && sequence->typecode != 'd';
    const mpk_object *items = sequence->items;
    for (uint32_t index = 0; index < sequence->count; index++)
        if (items[index] % 2 == 0) return false; /* it is no small int */
    return true;
}

/* Reads ahead, so that a sequence with one wrong item leaves the stream as it was. */
static bool is_readable(const mpk_sequence *sequence) {
    float value;
    uint32_t count = sequence->count;
    if (sequence->typecode != MPK_OBJECTS && count > 1) count = 1; /* an array's items are all alike */
    for (uint32_t index = 0; index < count; index++)
        if (!mpk_read_floats(sequence, index, 1, &value)) return false;
    return true;
}

static int32_t check_sequence(const mpk_inlet *inlet, const mpk_sequence *sequence, bool is_bytes) {
    if (inlet->params->is_audio) {
        bool ends_inside_a_sample = sequence->typecode == 'B' && sequence->count % 2;
        return holds_integers(sequence) && is_readable(sequence) && !ends_inside_a_sample ? 0 : NOT_AUDIO;
    }
    return is_readable(sequence) && !is_bytes ? 0 : NOT_READINGS;
}

/* Takes some items from this one on, and returns how many. */
static uint32_t take_items(mpk_inlet *inlet, const mpk_sequence *sequence, uint32_t first) {
    uint32_t count = sequence->count - first;
    if (inlet->params->is_audio && holds_samples(sequence)) {
        const uint8_t *items = sequence->items;
        if (sequence->typecode == 'h') return mpk_take_audio(inlet, items + 2 * first, count);
        return count < 2 ? count : 2 * mpk_take_audio(inlet, items + first, count / 2);
    }
    /* Audio in any other form goes this way too. Its input has no scale, so whole numbers come through unchanged. */
    if (sequence->typecode == 'f') return mpk_take_floats(inlet, (const float *)sequence->items + first, count);
    float values[FLOATS_AT_A_TIME];
    if (count > FLOATS_AT_A_TIME) count = FLOATS_AT_A_TIME;
    /* It can fail only where an interrupt changed the list while a page was read. */
    return mpk_read_floats(sequence, first, count, values) ? mpk_take_floats(inlet, values, count) : count;
}

/* Takes items until a run is due or none is left. Returns 1 for the former, 0 for the latter, or a failure. */
static MPK_NOINLINE int32_t fill_input(mpk_session *session, uint32_t phase, const mpk_object *objects) {
    mpk_pushing *pushing = &session->pushing;
    mpk_inlet inlet;
    mpk_sequence sequence;
    if (!mpk_open_inlet(mpk_model_of(session), &inlet)) return CANNOT_RUN;
    if (!mpk_open_sequence(objects, 0, &sequence)) return inlet.params->is_audio ? NOT_AUDIO : NOT_READINGS;
    if (phase != PUSH_ON) {
        int32_t failure = check_sequence(&inlet, &sequence, phase == PUSH_BYTES);
        if (failure) return failure;
    }
    bool is_due = false;
    while (!is_due && pushing->items_taken < sequence.count) {
        pushing->items_taken += take_items(&inlet, &sequence, pushing->items_taken);
        is_due = mpk_run_is_due(&inlet);
    }
    if (inlet.met_wrong_values) pushing->met_wrong_values = true;
    return is_due;
}

/* As mpk_session_run, up to the first gate that is shut. */
static int32_t run_on(mpk_session *session) {
    if (session->page_bytes) return mpk_session_run(session);
    mpk_run_loops(mpk_model_of(session), session->pager.loops_held_back);
    return 0;
}

int32_t mpk_call_push(mpk_session *session, uint32_t phase, const mpk_object *objects) {
    mpk_pushing *pushing = &session->pushing;
    if (phase == PUSH_RESULTS) return (int32_t)pushing->results;
    bool is_running = phase == PUSH_ON;
    if (!is_running) {
        pushing->items_taken = 0;
        pushing->results = 0;
        pushing->met_wrong_values = false;
    }

    /* Runs and fillings take turns. A call that brings a page goes on with the run that asked for it. */
    for (;; phase = PUSH_ON) {
        if (is_running) {
            int32_t page_bytes = run_on(session);
            if (page_bytes) return page_bytes;
            if (session->pager.loops_held_back == 0) pushing->results++;
        }
        int32_t is_due = fill_input(session, phase, objects);
        if (is_due < 0) return is_due;
        if (!is_due) return pushing->met_wrong_values ? OUT_OF_RANGE : 0;
        mpk_session_rewind(session, false);
        session->pager.loops_held_back = mpk_loops_held_back(mpk_model_of(session));
        is_running = true;
    }
}
