/* SSD: each anchor's encoding gives a box, and the best boxes that do not overlap a better one are kept.

   Only the boxes of candidates that are looked at get decoded, so the work goes with what is found. */
#include "found.h"

enum { SCORES, BOXES, CLASSES, COUNT, ENCODINGS, CLASS_SCORES }; /* the operands */
enum { Y, X, AXES };
#define BOX_VALUES 4

typedef struct __attribute__((may_alias)) {
    float low[AXES], high[AXES];
} box;

typedef struct {
    const mpk_step *step;
    const mpk_ssd_params *params;
    mpk_raw encodings, scores;
    uint32_t rows;  /* of the outputs */
    uint32_t found; /* so far */
} decoder;

MPK_SMALL bool mpk_check_ssd(const mpk_step *step) {
    if (!mpk_has_counts(step, 4, 2, MPK_PARAM_COUNT(ssd))) return false;
    const mpk_ssd_params *params = step->params;
    const mpk_operand *operands = step->operands;
    uint32_t rows = operands[SCORES].channels;
    uint32_t anchors = params->anchors;
    for (uint32_t output = SCORES; output <= COUNT; output++)
        if (operands[output].type != MPK_TYPE_FLOAT32) return false;
    if (anchors > MPK_MOST_CANDIDATES || params->most_of_a_class > rows) return false;
    if (operands[BOXES].channels != mpk_product(rows, BOX_VALUES) || operands[CLASSES].channels != rows) return false;
    return params->encoding_values >= BOX_VALUES && params->first_class < params->score_values &&
           mpk_is_raw(step, ENCODINGS, mpk_product(anchors, params->encoding_values)) &&
           mpk_is_raw(step, CLASS_SCORES, mpk_product(anchors, params->score_values)) &&
           step->layer->block_count == 1 && step->layer->block_bytes >= anchors * sizeof(box) &&
           step->layer->scratch_bytes >= 4 * anchors + mpk_product(rows, sizeof(box));
}

static float real_at(const mpk_raw *raw, uint32_t index, const mpk_to_real *factor) {
    uint32_t element = (uint32_t)mpk_element(raw->values, raw->type, index);
    if (raw->type == MPK_TYPE_FLOAT32) return mpk_float_of(element);
    return (float)(int32_t)(element - (uint32_t)factor->zero_point) * factor->scale;
}

/* An encoding moves its anchor's centre by a share of the anchor's size, and gives the logarithm of its stretch. */
static MPK_SMALL void decode_box(const decoder *self, uint32_t anchor, box *decoded) {
    const mpk_ssd_params *params = self->params;
    const mpk_float *centre = (const mpk_float *)(const void *)self->step->blocks + anchor * BOX_VALUES;
    const mpk_float *size = centre + AXES;
    uint32_t first = anchor * params->encoding_values;
    for (uint32_t axis = Y; axis < AXES; axis++) {
        float shift = real_at(&self->encodings, first + axis, &params->encoding) / params->scales[axis];
        float stretch = real_at(&self->encodings, first + AXES + axis, &params->encoding) / params->scales[AXES + axis];
        float middle = shift * size[axis] + centre[axis];
        float half = 0.5f * mpk_expf(stretch) * size[axis];
        decoded->low[axis] = middle - half;
        decoded->high[axis] = middle + half;
    }
}

static MPK_NOINLINE MPK_SMALL float shared_area(const box *one, const box *other) {
    float area = 1.0f;
    for (uint32_t axis = Y; axis < AXES; axis++) {
        float low = one->low[axis] > other->low[axis] ? one->low[axis] : other->low[axis];
        float high = one->high[axis] < other->high[axis] ? one->high[axis] : other->high[axis];
        if (!(high > low)) return 0.0f;
        area *= high - low;
    }
    return area;
}

static MPK_SMALL bool is_suppressed(const box *candidate, const box *kept, float most_overlap) {
    for (; kept != candidate; kept++) {
        float shared = shared_area(candidate, kept);
        if (shared == 0.0f) continue;
        if (shared / (shared_area(kept, kept) + shared_area(candidate, candidate) - shared) > most_overlap) return true;
    }
    return false;
}

/* Makes room at a row of an output, by moving those after it down. The last one drops out. */
static mpk_float *open_row(const decoder *self, uint32_t output, uint32_t row, uint32_t width) {
    volatile mpk_word *values = mpk_row(self->step, output, 0); /* or the compiler would call memmove */
    for (uint32_t index = self->rows * width; --index >= (row + 1) * width;) values[index] = values[index - width];
    return (mpk_float *)mpk_row(self->step, output, 0) + row * width;
}

/* Puts an object after all that score as much or more. False where that is past the end. */
static MPK_SMALL bool add_object(decoder *self, uint32_t anchor, uint32_t kind, const box *place) {
    const mpk_ssd_params *params = self->params;
    float score = real_at(&self->scores, anchor * params->score_values + params->first_class + kind, &params->score);
    const mpk_float *scores = mpk_row(self->step, SCORES, 0);
    uint32_t row = 0;
    while (row < self->found && scores[row] >= score) row++;
    if (row == self->rows) return false;
    if (self->found < self->rows) self->found++;
    *open_row(self, SCORES, row, 1) = score;
    *open_row(self, CLASSES, row, 1) = (float)(int32_t)kind;
    mpk_float *edges = open_row(self, BOXES, row, BOX_VALUES);
    for (uint32_t axis = Y; axis < AXES; axis++) {
        edges[axis] = place->low[axis];
        edges[AXES + axis] = place->high[axis];
    }
    return true;
}

/* Greedy non-maximum suppression, in which each anchor counts for the best of `count` classes from `first` on. */
static MPK_SMALL void suppress(decoder *self, uint32_t first, uint32_t count, uint32_t most) {
    const mpk_ssd_params *params = self->params;
    mpk_signed_word *scores = mpk_scratch(self->step);
    uint32_t column = params->first_class + first;

    /* Note each anchor's score, if it is high enough. */
    for (uint32_t anchor = 0; anchor < params->anchors; anchor++) {
        uint32_t start = anchor * params->score_values + column;
        uint32_t best = count > 1 ? mpk_best_of(&self->scores, start, 1, count) : 0;
        int32_t score = mpk_order_at(&self->scores, start + best);
        scores[anchor] = score < params->least_score ? MPK_NO_CANDIDATE : score;
    }

    /* Take the anchors from the best down, and keep each that overlaps no kept one too much. */
    box *kept = (box *)(void *)(scores + params->anchors);
    box *next = kept;
    for (uint32_t tries = params->anchors; tries && next != kept + most; tries--) {
        uint32_t anchor;
        int32_t score;
        if (!mpk_take_best(scores, params->anchors, &anchor, &score)) return;
        decode_box(self, anchor, next);
        if (is_suppressed(next, kept, params->most_overlap)) continue;
        uint32_t kind = first + mpk_best_of(&self->scores, anchor * params->score_values + column, 1, count);
        if (!add_object(self, anchor, kind, next++)) return; /* and the rest score no more */
    }
}

MPK_SMALL void mpk_run_ssd(const mpk_step *step) {
    const mpk_ssd_params *params = step->params;
    decoder self;
    self.step = step;
    self.params = params;
    self.rows = step->operands[SCORES].channels;
    self.found = 0;
    mpk_open_raw(step, ENCODINGS, &self.encodings);
    mpk_open_raw(step, CLASS_SCORES, &self.scores);
    for (uint32_t output = SCORES; output < COUNT; output++) {
        volatile mpk_word *values = mpk_row(step, output, 0);
        for (uint32_t index = 0; index < step->operands[output].channels; index++) values[index] = 0;
    }

    /* Either each class is suppressed by itself, or each anchor stands for its best class. */
    uint32_t classes = params->score_values - params->first_class;
    if (params->most_of_a_class) {
        for (uint32_t kind = 0; kind < classes; kind++) suppress(&self, kind, 1, params->most_of_a_class);
    } else {
        suppress(&self, 0, classes, self.rows);
    }
    *(mpk_float *)mpk_row(step, COUNT, 0) = (float)(int32_t)self.found;
}
