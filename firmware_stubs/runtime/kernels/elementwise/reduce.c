/* Reductions over any axes.

   Within a row, the kept axes number the outputs. Each output takes in one or more lines of values: a line runs along
   the innermost reduced axis, and the other two reduced axes number the lines. */
#include "elements.h"

/* The check goes through both kinds of axes in one loop, so it reads them as words. */
enum {
    COUNT = offsetof(mpk_reduction_axis, count) / 4,
    STRIDE = offsetof(mpk_reduction_axis, stride) / 4,
    AXIS_WORDS = sizeof(mpk_reduction_axis) / 4,
    KEPT_WORDS = offsetof(mpk_reduction_axes, reduced) / 4
};

MPK_INLINE const mpk_reduction_axes *axes_of(const mpk_step *step) {
    return step->params; /* both layouts' params start with them */
}

static MPK_SMALL bool axes_are_sound(const mpk_step *step, uint32_t param_count) {
    if (!mpk_has_counts(step, 1, 1, param_count)) return false;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    const uint32_t *words = step->params; /* the kept axes, and then the reduced */
    uint32_t outputs = output->width * output->channels;
    uint32_t inputs = input->width * input->channels;
    uint32_t last_offset = 0;
    uint32_t count = 1;
    for (uint32_t at = 0; at < 2 * KEPT_WORDS; at += AXIS_WORDS) {
        if (at == KEPT_WORDS && count != outputs) return false;
        count = mpk_product(count, words[at + COUNT]);
        last_offset += mpk_product(words[at + COUNT] - 1, words[at + STRIDE]);
    }
    uint32_t scratch = step->layer->scratch_bytes;
    return count == inputs && last_offset < inputs && (!scratch || scratch >= 4 * outputs);
}

/* Where the element of this number lies, for a number below the product of the axes' counts. */
static MPK_NOINLINE MPK_SMALL uint32_t offset_of(uint32_t number, const mpk_reduction_axis *axis) {
    uint32_t offset = 0;
    for (; number >= axis->count; axis++) {
        offset += number % axis->count * axis->stride;
        number /= axis->count;
    }
    return offset + number * axis->stride;
}

MPK_STATIC_ASSERT(odd_modes_seek_the_maximum, MPK_REDUCE_MODE_MAXIMUM % 2 && MPK_REDUCE_MODE_WHERE_MAXIMUM % 2);

/* Higher for the value that wins. NaN wins in either direction. */
MPK_INLINE int32_t rank(int32_t value, uint32_t type, int32_t mode) {
    if (type == MPK_TYPE_FLOAT32) {
        if (mpk_is_nan((uint32_t)value)) return INT32_MAX;
        value = mpk_float_order((uint32_t)value);
    }
    bool seeks_maximum = mode % 2;
    return seeks_maximum ? value : ~value; /* that reverses the order, and unlike a minus it cannot overflow */
}

/* Each of the common types gets a copy of this loop. */
MPK_INLINE int32_t add_line(int32_t total, const uint8_t *at, uint32_t count, uint32_t stride, uint32_t type) {
    MPK_ASSERT(count > 0);
    do {
        total = mpk_add(total, mpk_load(at, type));
        at += stride;
    } while (--count);
    return total;
}

/* Takes a line into a total, or into the best value so far. Both start afresh if this is the `first` line. */
static MPK_NOINLINE MPK_SMALL int32_t take_line(const mpk_step *step, const uint8_t *at, int32_t total, bool first) {
    uint32_t type = step->operands[1].type;
    const mpk_reduce_params *params = step->params;
    uint32_t count = params->axes.reduced[0].count;
    uint32_t where = 0;
    uint32_t stride = count > 1 ? params->axes.reduced[0].stride * mpk_type_bytes(type) : 0;
    int32_t mode = params->mode;
    if (mode == MPK_REDUCE_MODE_SUM) {
        if (first) total = params->start;
        if (type == MPK_TYPE_INT8) return add_line(total, at, count, stride, MPK_TYPE_INT8);
        if (type == MPK_TYPE_INT16) return add_line(total, at, count, stride, MPK_TYPE_INT16);
        return add_line(total, at, count, stride, type);
    }
    int32_t best = first ? INT32_MIN : rank(total, type, mode);
    for (uint32_t index = 0; index < count; index++, at += stride) {
        int32_t value = mpk_load(at, type);
        int32_t standing = rank(value, type, mode);
        if (standing > best) {
            best = standing;
            total = value;
            where = index;
        }
    }
    return mode >= MPK_REDUCE_MODE_WHERE_MAXIMUM ? (int32_t)where : total;
}

/* The total comes and goes as a float's bits. */
MPK_INLINE int32_t take_float_line(const mpk_step *step, const void *at, int32_t total, bool first) {
    const mpk_reduction_axis *axis = &axes_of(step)->reduced[0];
    float sum = first ? 0 : mpk_float_of((uint32_t)total);
    uint32_t count = axis->count;
    uint32_t stride = count > 1 ? axis->stride : 0;
    const mpk_float *value = at;
    do {
        sum += *value;
        value += stride;
    } while (--count);
    return (int32_t)mpk_bits_of(sum);
}

MPK_INLINE void finish(const mpk_step *step, void *row, uint32_t index, int32_t total, bool float_sum) {
    uint32_t type = step->operands->type;
    if (float_sum) {
        ((mpk_float *)row)[index] = mpk_float_of((uint32_t)total) / MPK_PARAMS(step, reduce_float)->divisor;
        return;
    }
    if (MPK_PARAMS(step, reduce)->mode == MPK_REDUCE_MODE_SUM) {
        int32_t steps = mpk_scaled(total, &MPK_PARAMS(step, reduce)->factor);
        total = mpk_limited(steps, &MPK_PARAMS(step, reduce)->limits);
    }
    if (type == MPK_TYPE_INT64) ((mpk_word *)row)[2 * index + 1] = 0; /* a position's high word */
    mpk_store((uint8_t *)row + index * mpk_type_bytes(type), type, total);
}

MPK_INLINE void reduce(const mpk_step *step, bool float_sum) {
    const mpk_reduction_axes *axes = axes_of(step);
    uint32_t outputs = step->operands->width * step->operands->channels;
    uint32_t lines = axes->reduced[1].count * axes->reduced[2].count;
    uint32_t bytes = float_sum ? 4 : mpk_type_bytes(step->operands[1].type);
    /* Where the rows are reduced too, the totals wait in the scratch, and only the last row gives an output. */
    mpk_word *totals = step->layer->scratch_bytes ? mpk_scratch(step) : NULL;
    for (uint32_t y = step->first_row; y < step->end_row; y++) {
        const uint8_t *input = mpk_row(step, 1, y);
        void *output = totals && y + 1 < step->layer->rows ? NULL : mpk_row(step, 0, y);
        for (uint32_t index = 0; index < outputs; index++) {
            bool first = !totals || y == 0;
            int32_t total = first ? 0 : (int32_t)totals[index];
            const uint8_t *start = input + offset_of(index, axes->kept) * bytes;
            for (uint32_t line = 0; line < lines; line++, first = false) {
                const uint8_t *at = line ? start + offset_of(line, &axes->reduced[1]) * bytes : start;
                total = float_sum ? take_float_line(step, at, total, first) : take_line(step, at, total, first);
            }
            if (output)
                finish(step, output, index, total, float_sum);
            else
                totals[index] = (uint32_t)total;
        }
    }
}

MPK_SMALL bool mpk_check_reduce(const mpk_step *step) {
    return axes_are_sound(step, MPK_PARAM_COUNT(reduce)) &&
           (uint32_t)MPK_PARAMS(step, reduce)->mode <= MPK_REDUCE_MODE_WHERE_MINIMUM;
}

MPK_SMALL void mpk_run_reduce(const mpk_step *step) {
    reduce(step, false);
}

MPK_SMALL bool mpk_check_reduce_float(const mpk_step *step) {
    return axes_are_sound(step, MPK_PARAM_COUNT(reduce_float)) && step->operands[0].type == MPK_TYPE_FLOAT32 &&
           step->operands[1].type == MPK_TYPE_FLOAT32;
}

MPK_SMALL void mpk_run_reduce_float(const mpk_step *step) {
    reduce(step, true);
}
