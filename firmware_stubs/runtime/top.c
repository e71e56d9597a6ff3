/* The best class of a result. packager/reference/answers.py is the host's side, and docs/answers.md has the rules. */
#include "answers.h"
#include "frames/feed.h"
#include "push.h"
#include "real.h"

#define MOST_CLASS_NUMBER (1u << 22)
#define SOFTMAX_SCALE 0x3B800000u /* 1/256. TFLite fixes it, with this zero point, for a softmax and a sigmoid */
#define SOFTMAX_ZERO_POINT (-128)

/* How plainly an output gives a class, to judge by its record alone. */
enum { NO_CLASS, ROW, PROBABILITIES, CLASS_NUMBER };

static uint32_t plainness(const mcupack_model *model, const mpk_interface_tensor *output) {
    const uint32_t *shape = mpk_shape_of(model, output);
    uint32_t count = mpk_element_count(output);
    uint32_t scale = mpk_bits_at(&output->scale);
    for (uint32_t axis = 0; axis < output->rank; axis++)
        if (shape[axis] != 1 && shape[axis] != count) return NO_CLASS;
    if (count == 1 && output->type != MPK_TYPE_FLOAT32 && scale == 0) return CLASS_NUMBER;
    if (scale == SOFTMAX_SCALE && output->zero_point == SOFTMAX_ZERO_POINT) return PROBABILITIES;
    return count > 1 ? ROW : NO_CLASS;
}

/* For an image that does not say: the plainest output, unless another is as plain. */
static void guess_answer(const mcupack_model *model, mpk_answer *answer) {
    const mpk_interface_tensor *outputs = MPK_FIELD(model, MPK_FIELD_OUTPUTS, mpk_interface_tensor);
    uint32_t plainest = NO_CLASS;
    answer->output = 0;
    answer->reading = MPK_READING_VALUE;
    for (uint32_t index = 0; index < mpk_length(model, MPK_FIELD_OUTPUTS); index++) {
        uint32_t found = plainness(model, outputs + index);
        if (found == plainest) answer->reading = MPK_READING_VALUE;
        if (found <= plainest) continue;
        plainest = found;
        answer->output = (uint16_t)index;
        answer->reading = mpk_element_count(outputs + index) == 1 ? MPK_READING_PROBABILITY : MPK_READING_SCORES;
        if (found == CLASS_NUMBER) answer->reading = MPK_READING_CLASS_NUMBER;
    }
}

/* Returns the real value of an output's first largest element, and gives its index. NaN counts as the smallest. */
static uint32_t largest(const mcupack_model *model, const mpk_interface_tensor *output, uint32_t *position) {
    const void *values = mpk_values_of(model, output);
    int32_t best = INT32_MIN;
    *position = 0;
    for (uint32_t index = 0, count = mpk_element_count(output); index < count; index++) {
        int32_t order = mpk_element(values, output->type, index);
        if (output->type == MPK_TYPE_FLOAT32)
            order = mpk_is_nan((uint32_t)order) ? INT32_MIN : mpk_float_order((uint32_t)order);
        if (order > best) {
            best = order;
            *position = index;
        }
    }
    return mpk_real_bits(output, mpk_element(values, output->type, *position));
}

/* 1 - p for a probability of at most a half, in 23 binary places. */
static uint32_t complement(uint32_t probability) {
    const int32_t places = 23;
    const uint32_t one = 1u << places;
    uint32_t whole = probability < MPK_FLOAT_SIGN ? mpk_whole_number(probability, places, one / 2) : 0;
    return mpk_nearest_float(one - whole, -places);
}

bool mpk_top(const mcupack_model *model, uint32_t *index, uint32_t *score) {
    mpk_answer guessed;
    const mpk_answer *answer = mpk_optional(model, MPK_FIELD_ANSWER);
    if (!answer) {
        guess_answer(model, &guessed);
        answer = &guessed;
    }
    const mpk_interface_tensor *outputs = MPK_FIELD(model, MPK_FIELD_OUTPUTS, mpk_interface_tensor);
    if (answer->reading >= MPK_READING_VALUE || outputs[answer->output].bytes == 0) return false;
    *score = largest(model, outputs + answer->output, index);

    /* That is all for a row of scores. The other readings take a single value, and find the class in it. */
    if (answer->reading == MPK_READING_PROBABILITY) {
        *index = mpk_float_order(*score) > (int32_t)MPK_FLOAT_HALF;
        if (*index == 0) *score = complement(*score);
    } else if (answer->reading == MPK_READING_LOGIT) {
        *index = mpk_float_order(*score) > 0;
        *score &= ~MPK_FLOAT_SIGN;
    } else if (answer->reading == MPK_READING_CLASS_NUMBER) {
        if (mpk_float_order(*score) < 0) return false;
        *index = mpk_whole_number(*score, 0, MOST_CLASS_NUMBER);
        *score = MPK_FLOAT_ONE;
        /* As from scikit-learn: the class, and beside it the probabilities. */
        if (mpk_length(model, MPK_FIELD_OUTPUTS) == 2) {
            const mpk_interface_tensor *other = outputs + 1 - answer->output;
            uint32_t position;
            if (mpk_element_count(other) > 1 && plainness(model, other) != NO_CLASS)
                *score = largest(model, other, &position);
        }
    }
    return true;
}

mcupack_status mcupack_top(const mcupack_model *model, mcupack_class *best) {
    uint32_t score;
    if (mpk_awaits_rows(model)) return MCUPACK_MID_FRAME;
    if (mpk_lacks_result_if_held(model)) return MCUPACK_NEEDS_PUSH;
    if (!mpk_top(model, &best->index, &score)) return MCUPACK_NO_ANSWER;
    best->score = mpk_float_of(score);
    best->label = mcupack_label(model, best->index);
    return MCUPACK_OK;
}
