/* FOMO: each cell of a grid scores each class, and cells that touch are one object. */
#include "found.h"

typedef uint16_t __attribute__((may_alias)) cell_number;

/* The search for one class's objects. */
typedef struct {
    const mpk_fomo_params *params;
    mpk_raw scores;
    uint32_t kind;
    uint32_t cells;
    cell_number *queue; /* the cells of the object so far */
    uint32_t queued;
    uint8_t *is_seen;
    int32_t highest; /* score of the object so far */
} search;

MPK_SMALL bool mpk_check_fomo(const mpk_step *step) {
    if (!mpk_lists_objects(step, MPK_PARAM_COUNT(fomo))) return false;
    const mpk_fomo_params *params = step->params;
    uint32_t cells = mpk_product(params->height, params->width);
    return cells <= MPK_MOST_CANDIDATES && mpk_is_raw(step, 1, mpk_product(cells, params->classes)) &&
           step->layer->scratch_bytes >= 3 * cells && mpk_is_share_factor(&params->score);
}

/* Adds a cell to the object, if it is new and scores enough. */
static void look_at(search *state, uint32_t cell) {
    const mpk_fomo_params *params = state->params;
    if (state->is_seen[cell]) return;
    state->is_seen[cell] = true;
    int32_t score = mpk_share_at(&state->scores, cell * params->classes + state->kind, &params->score);
    if (score < params->least_score || state->queued == state->cells) return;
    if (score > state->highest) state->highest = score;
    state->queue[state->queued++] = (cell_number)cell;
}

MPK_INLINE int32_t share_of(uint32_t cells, uint32_t all) {
    return (int32_t)(cells * MPK_WHOLE_SHARE / all);
}

/* A breadth-first flood fill from the one cell in the queue. */
static MPK_SMALL void grow_object(search *state, mpk_edges *edges) {
    uint32_t width = state->params->width;
    uint32_t height = state->params->height;
    uint32_t left = width;
    uint32_t top = height;
    uint32_t right = 0;
    uint32_t bottom = 0;
    for (uint32_t next = 0; next < state->queued; next++) {
        uint32_t y = state->queue[next] / width;
        uint32_t x = state->queue[next] - y * width;
        if (x < left) left = x;
        if (y < top) top = y;
        if (x >= right) right = x + 1;
        if (y >= bottom) bottom = y + 1;
        for (uint32_t near_y = y - 1; near_y != y + 2; near_y++)
            for (uint32_t near_x = x - 1; near_x != x + 2; near_x++)
                if (near_y < height && near_x < width) look_at(state, near_y * width + near_x);
    }
    edges->left = share_of(left, width);
    edges->top = share_of(top, height);
    edges->right = share_of(right, width);
    edges->bottom = share_of(bottom, height);
}

MPK_SMALL void mpk_run_fomo(const mpk_step *step) {
    const mpk_fomo_params *params = step->params;
    search state;
    state.params = params;
    state.cells = params->height * params->width;
    state.queue = mpk_scratch(step);
    state.is_seen = (uint8_t *)(state.queue + state.cells);
    mpk_open_raw(step, 1, &state.scores);
    mpk_clear_objects(step);
    for (state.kind = params->first_class; state.kind < params->classes; state.kind++) {
        for (uint32_t cell = 0; cell < state.cells; cell++) ((volatile uint8_t *)state.is_seen)[cell] = false;
        for (uint32_t cell = 0; cell < state.cells; cell++) {
            state.queued = 0;
            state.highest = 0;
            look_at(&state, cell);
            if (state.queued == 0) continue;
            mpk_edges edges;
            grow_object(&state, &edges);
            mpk_add_object(step, state.kind, state.highest, &edges);
        }
    }
}
