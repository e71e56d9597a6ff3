/* YOLO: of many candidate boxes, the best that do not overlap a better one of their class. */
#include "found.h"

enum { CENTRE_X, CENTRE_Y, WIDTH, HEIGHT, OBJECTNESS };

/* No edge lies further out, whatever the scratch holds. So areas times a share fit 64 bits. */
#define FARTHEST_EDGE (16 * MPK_WHOLE_SHARE)

typedef struct __attribute__((may_alias)) {
    uint32_t kind;
    mpk_edges edges;
} kept_box;

typedef struct {
    const mpk_yolo_params *params;
    mpk_raw raw;
    uint32_t candidate_stride, value_stride;
    uint32_t first_class;
} candidates;

MPK_SMALL bool mpk_check_yolo(const mpk_step *step) {
    if (!mpk_lists_objects(step, MPK_PARAM_COUNT(yolo))) return false;
    const mpk_yolo_params *params = step->params;
    uint32_t kept_bytes = mpk_product(mpk_most_objects(step), sizeof(kept_box));
    uint32_t first_class = params->has_objectness ? OBJECTNESS + 1 : OBJECTNESS;
    if (params->candidates > MPK_MOST_CANDIDATES || params->values <= first_class) return false;
    if (step->layer->scratch_bytes < 4 * params->candidates + kept_bytes) return false;
    if (params->most_overlap > MPK_WHOLE_SHARE) return false;
    return mpk_is_raw(step, 1, mpk_product(params->candidates, params->values)) &&
           mpk_is_share_factor(&params->score) && mpk_is_share_factor(&params->x) && mpk_is_share_factor(&params->y);
}

static int32_t share_of(const candidates *all, uint32_t candidate, uint32_t value, const mpk_to_share *factor) {
    return mpk_share_at(&all->raw, candidate * all->candidate_stride + value * all->value_stride, factor);
}

static uint32_t best_class(const candidates *all, uint32_t candidate) {
    uint32_t first = candidate * all->candidate_stride + all->first_class * all->value_stride;
    return mpk_best_of(&all->raw, first, all->value_stride, all->params->values - all->first_class);
}

static int32_t probability(const candidates *all, uint32_t candidate, uint32_t value) {
    return mpk_clamp(share_of(all, candidate, value, &all->params->score), 0, MPK_WHOLE_SHARE);
}

static int32_t score_of(const candidates *all, uint32_t candidate) {
    int32_t least = all->params->least_score;
    int32_t objectness = all->params->has_objectness ? probability(all, candidate, OBJECTNESS) : MPK_WHOLE_SHARE;
    if (objectness < least) return MPK_NO_CANDIDATE; /* as most are, and no class can raise it */
    int32_t score = probability(all, candidate, all->first_class + best_class(all, candidate));
    if (objectness < MPK_WHOLE_SHARE) score = (int32_t)((uint32_t)score * (uint32_t)objectness / MPK_WHOLE_SHARE);
    return score < least ? MPK_NO_CANDIDATE : score;
}

static void read_box(const candidates *all, uint32_t candidate, kept_box *box) {
    const mpk_yolo_params *params = all->params;
    int32_t width = mpk_clamp(share_of(all, candidate, WIDTH, &params->x), 0, INT32_MAX);
    int32_t height = mpk_clamp(share_of(all, candidate, HEIGHT, &params->y), 0, INT32_MAX);
    int32_t left = share_of(all, candidate, CENTRE_X, &params->x) - width / 2;
    int32_t top = share_of(all, candidate, CENTRE_Y, &params->y) - height / 2;
    box->kind = best_class(all, candidate);
    box->edges.left = left;
    box->edges.top = top;
    box->edges.right = left + width;
    box->edges.bottom = top + height;
}

/* The length that two ranges share. */
static uint32_t shared_length(int32_t start, int32_t end, int32_t other_start, int32_t other_end) {
    start = mpk_clamp(start > other_start ? start : other_start, -FARTHEST_EDGE, FARTHEST_EDGE);
    end = mpk_clamp(end < other_end ? end : other_end, -FARTHEST_EDGE, FARTHEST_EDGE);
    return end > start ? (uint32_t)(end - start) : 0;
}

static MPK_NOINLINE uint64_t shared_area(const kept_box *one, const kept_box *other) {
    uint32_t width = shared_length(one->edges.left, one->edges.right, other->edges.left, other->edges.right);
    uint32_t height = shared_length(one->edges.top, one->edges.bottom, other->edges.top, other->edges.bottom);
    return (uint64_t)width * height;
}

/* Whether its intersection over union with a kept box of its class is too large. */
static bool is_suppressed(const kept_box *box, const kept_box *kept, uint32_t most_overlap) {
    for (; kept != box; kept++) {
        if (kept->kind != box->kind) continue;
        uint64_t shared = shared_area(box, kept);
        uint64_t joint = shared_area(box, box) + shared_area(kept, kept) - shared;
        if (shared * MPK_WHOLE_SHARE > joint * most_overlap) return true;
    }
    return false;
}

/* Greedy non-maximum suppression. */
MPK_SMALL void mpk_run_yolo(const mpk_step *step) {
    const mpk_yolo_params *params = step->params;
    candidates all;
    all.params = params;
    all.candidate_stride = params->in_columns ? 1 : params->values;
    all.value_stride = params->in_columns ? params->candidates : 1;
    all.first_class = params->has_objectness ? OBJECTNESS + 1 : OBJECTNESS;
    mpk_open_raw(step, 1, &all.raw);

    /* Note each candidate's score, if it is high enough. */
    mpk_signed_word *scores = mpk_scratch(step);
    for (uint32_t candidate = 0; candidate < params->candidates; candidate++)
        scores[candidate] = score_of(&all, candidate);

    /* Take the candidates from the best down, and keep each that overlaps no kept one too much. */
    mpk_clear_objects(step);
    kept_box *kept = (kept_box *)(void *)(scores + params->candidates);
    kept_box *next = kept;
    const kept_box *end = kept + mpk_most_objects(step);
    for (uint32_t tries = params->candidates; tries && next != end; tries--) {
        uint32_t candidate;
        int32_t score;
        if (!mpk_take_best(scores, params->candidates, &candidate, &score)) return;
        read_box(&all, candidate, next);
        if (is_suppressed(next, kept, params->most_overlap)) continue;
        mpk_add_object(step, next->kind, score, &next->edges);
        next++;
    }
}
