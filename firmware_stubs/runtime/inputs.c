/* Tells whether the program has written the inputs since the last run.

   To save RAM, most plans write over an input once they have finished with it. A second run would then take the
   leftovers for an input. A program writes through a pointer that it may have fetched long ago, so only the arena's
   contents can tell. The method is that of a stack canary: after a run, the runtime writes a *mark* into each input
   that the run overwrote, and a mark that still stands at the next run shows that the input was not written.

       input      | mark |                    | mark |
       output   |            |

   A mark may lie at either end of an input, so that writing only its front or only its back is caught too. It never
   lies under an output, which the program has yet to read; above, that rules out the first. An input that no layer
   overwrites gets no mark, so a second run on it simply runs. Nor does one without room for a mark, which is thus
   never refused; the planner keeps such an input instead, as packager/plan/marks.py says.

   A mark is the word MARK, twice. Eight given bytes turn up by chance once in 2^64, and their four values differ, so
   no constant or smooth signal of integers makes them. As a float the word is a signalling NaN, which no arithmetic
   gives. There one word is enough, and so a lone float can carry a mark. */
#include "runtime.h"

#define MARK 0x7FA5C316u

/* mcupack_model.marked_ends has two bits for each input, from the lowest. */
enum { FRONT = 1, BACK = 2, BITS_PER_INPUT = 2, MOST_MARKED_INPUTS = 16 };

/* Bytes of the arena. */
typedef struct {
    uint32_t start, end;
} span;

MPK_INLINE uint32_t mark_words(const mpk_interface_tensor *input) {
    return input->type == MPK_TYPE_FLOAT32 ? 1 : 2;
}

/* Choosing the ends to mark, when the model is opened. */

static MPK_SMALL bool overlaps(span bytes, uint32_t start, uint32_t length) {
    return length && start < bytes.end && bytes.start < start + length;
}

/* Whether a run reads the input that starts at `input_offset`, and then writes to these bytes of it. An input that the
   model ignores does not count, since a program has no need to write it. */
static MPK_SMALL bool is_consumed(const mcupack_model *model, uint32_t input_offset, span bytes) {
    const mpk_layer *layer = MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer);
    bool is_read = false;
    for (uint32_t count = mpk_length(model, MPK_FIELD_LAYERS); count--; layer++) {
        const mpk_operand *operands = MPK_FIELD(model, MPK_FIELD_OPERANDS, mpk_operand) + layer->first_operand;
        const mpk_operand *inputs = operands + layer->output_count;
        for (const mpk_operand *input = inputs; input < inputs + layer->input_count; input++)
            if (input->offset == input_offset && !input->constant) is_read = true;
        for (const mpk_operand *output = operands; output < inputs; output++)
            if (overlaps(bytes, output->offset, mpk_stored_bytes(output))) return is_read;
        if (overlaps(bytes, layer->scratch, layer->scratch_bytes)) return is_read;
    }
    return false;
}

static MPK_SMALL bool is_under_output(const mcupack_model *model, span bytes) {
    const mpk_interface_tensor *output = MPK_FIELD(model, MPK_FIELD_OUTPUTS, mpk_interface_tensor);
    for (uint32_t count = mpk_length(model, MPK_FIELD_OUTPUTS); count--; output++)
        if (overlaps(bytes, output->offset, output->bytes)) return true;
    return false;
}

/* The ends that a run overwrites anyway are best, since a mark there destroys nothing more. */
static MPK_SMALL uint32_t ends_to_mark(const mcupack_model *model, const mpk_interface_tensor *input) {
    span whole = {input->offset, input->offset + input->bytes};
    uint32_t mark_bytes = 4 * mark_words(input);
    if (input->bytes < mark_bytes || !is_consumed(model, input->offset, whole)) return 0;
    uint32_t free_ends = 0;
    uint32_t overwritten_ends = 0;
    MPK_NO_UNROLL
    for (uint32_t end = FRONT; end <= BACK; end++) {
        /* A mark is whole words, so the one at the back may stop short of the input's last bytes. */
        uint32_t start = end == FRONT ? whole.start : whole.end / 4 * 4 - mark_bytes;
        span mark = {start, start + mark_bytes};
        if (is_under_output(model, mark)) continue;
        free_ends |= end;
        if (is_consumed(model, input->offset, mark)) overwritten_ends |= end;
    }
    return overwritten_ends ? overwritten_ends : free_ends;
}

MPK_SMALL void mpk_choose_marks(mcupack_model *model) {
    const mpk_interface_tensor *inputs = MPK_FIELD(model, MPK_FIELD_INPUTS, mpk_interface_tensor);
    model->marked_ends = 0;
    for (uint32_t index = 0; index < mpk_length(model, MPK_FIELD_INPUTS) && index < MOST_MARKED_INPUTS; index++)
        model->marked_ends |= ends_to_mark(model, inputs + index) << BITS_PER_INPUT * index;
}

/* Writing and finding the marks, at each run. A mark starts at the input's first or last word, and goes inwards. */

enum { FORWARDS = 1, BACKWARDS = -1 };

MPK_INLINE mpk_word *first_word(const mcupack_model *model, const mpk_interface_tensor *input) {
    MPK_ASSERT(input->offset % 4 == 0 && input->bytes >= 4 * mark_words(input));
    return (mpk_word *)((uintptr_t)model + input->offset);
}

MPK_INLINE mpk_word *last_word(const mcupack_model *model, const mpk_interface_tensor *input) {
    return first_word(model, input) + input->bytes / 4 - 1;
}

MPK_INLINE void write_mark(const mpk_interface_tensor *input, mpk_word *word, int inwards) {
    word[0] = MARK;
    if (mark_words(input) == 2) word[inwards] = MARK;
}

MPK_INLINE bool mark_stands(const mpk_interface_tensor *input, const mpk_word *word, int inwards) {
    return word[0] == MARK && (mark_words(input) == 1 || word[inwards] == MARK);
}

void mpk_mark_inputs(mcupack_model *model) {
    const mpk_interface_tensor *input = MPK_FIELD(model, MPK_FIELD_INPUTS, mpk_interface_tensor);
    for (uint32_t ends = model->marked_ends; ends; ends >>= BITS_PER_INPUT, input++) {
        if (ends & FRONT) write_mark(input, first_word(model, input), FORWARDS);
        if (ends & BACK) write_mark(input, last_word(model, input), BACKWARDS);
    }
}

mcupack_status mcupack_check_inputs(const mcupack_model *model) {
    uint32_t features = mpk_header_of(model)->features;
    if (features & (1u << MPK_FEATURE_PUSH | 1u << MPK_FEATURE_ROWS))
        return mpk_has_bit(features, MPK_FEATURE_PUSH) ? MCUPACK_NEEDS_PUSH : MCUPACK_NEEDS_ROWS;
    const mpk_interface_tensor *input = MPK_FIELD(model, MPK_FIELD_INPUTS, mpk_interface_tensor);
    for (uint32_t ends = model->marked_ends; ends; ends >>= BITS_PER_INPUT, input++) {
        if (ends & FRONT && mark_stands(input, first_word(model, input), FORWARDS)) return MCUPACK_NO_NEW_INPUT;
        if (ends & BACK && mark_stands(input, last_word(model, input), BACKWARDS)) return MCUPACK_NO_NEW_INPUT;
    }
    return MCUPACK_OK;
}
