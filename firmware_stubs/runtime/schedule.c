/* Walks the schedule.

   The schedule is a list of loops. Each takes the next few layers and visits them in order, some number of times. At
   each visit a layer runs the rows that its pace makes due, which is one *step*, or nothing where none are. A loop of
   one iteration runs whole layers. docs/planning.md has a worked example. */
#include "runtime.h"

void mpk_describe_layer(const mcupack_model *model, uint32_t index, mpk_step *step) {
    MPK_ASSERT(index < mpk_length(model, MPK_FIELD_LAYERS));
    const mpk_layer *layer = MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer) + index;
    step->arena = (uint8_t *)(uintptr_t)model;
    step->layer = layer;
    step->operands = MPK_FIELD(model, MPK_FIELD_OPERANDS, mpk_operand) + layer->first_operand;
    step->params = MPK_FIELD(model, MPK_FIELD_PARAMS, int32_t) + layer->first_param;
    /* As integers, because the constants of a paged model are not in memory. */
    step->blocks = (const uint8_t *)((uintptr_t)model->image + mpk_header_of(model)->head_bytes + layer->constants);
    step->first_block = 0;
    step->end_block = layer->block_count;
}

/* Counts like an odometer: through the layers of a loop, then its iterations, then the loops. */
MPK_INLINE void advance(mpk_cursor *cursor, const mpk_loop *loop) {
    if (++cursor->position < loop->layer_count) return;
    cursor->position = 0;
    if (++cursor->iteration < loop->iterations) return;
    cursor->iteration = 0;
    cursor->first_layer += loop->layer_count;
    cursor->loop++;
}

/* Visits the layer at the cursor, and moves on. Returns whether it has rows due, which `step` then describes. */
static MPK_NOINLINE bool visit(mcupack_model *model, mpk_cursor *cursor, mpk_step *step) {
    const mpk_loop *loop = MPK_FIELD(model, MPK_FIELD_LOOPS, mpk_loop) + cursor->loop;
    MPK_ASSERT(cursor->position < loop->layer_count && cursor->iteration < loop->iterations);
    uint32_t index = cursor->first_layer + cursor->position;
    const mpk_layer *layer = MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer) + index;
    int32_t first_row = 0;
    int32_t end_row = layer->rows;
    if (loop->iterations > 1) { /* else the validator has made sure that the pace gives all rows at once */
        int32_t before = mpk_progress(layer, cursor->iteration);
        int32_t after = mpk_progress(layer, cursor->iteration + 1);
        if (before > first_row) first_row = before;
        if (after < end_row) end_row = after;
    }
    bool has_rows = first_row < end_row;
    if (has_rows) {
        step->first_row = (uint32_t)first_row;
        step->end_row = (uint32_t)end_row;
        mpk_describe_layer(model, index, step);
    }
    advance(cursor, loop);
    return has_rows;
}

bool mpk_next_step(mcupack_model *model, mpk_cursor *cursor, mpk_step *step) {
    while (cursor->loop < mpk_length(model, MPK_FIELD_LOOPS))
        if (visit(model, cursor, step)) return true;
    return false;
}

void mcupack_run(mcupack_model *model) {
    if (mcupack_check_inputs(model) != MCUPACK_OK) return;
    uint32_t loop_count = mpk_length(model, MPK_FIELD_LOOPS);
    mpk_cursor cursor;
    mpk_step step;
    mpk_rewind(&cursor);
    while (cursor.loop < loop_count)
        if (visit(model, &cursor, &step)) mpk_run_layout(&step);
    mpk_mark_inputs(model);
}
