/* A transposed convolution as one ordinary convolution for each *phase*, which is known as sub-pixel convolution.

   Outputs that lie a whole number of strides apart meet the same few weights, at the same distances in the input. With
   a stride of 2, along one axis:

       input       a       b       c            phase 0:  a  b  c  ->  0  2  4   by the weights 2 and 0
       output      0   1   2   3   4   5        phase 1:  a  b  c  ->  1  3  5   by the weight 1

   So any kernel that convolves can run a phase. It writes a band of rows to the scratch, and from there each pixel is
   copied to its place among those of the other phases. */
#include "../movement/axes.h"
#include "params.h"

enum { PHASE_WORDS = sizeof(mpk_phase) / 4 };

/* A phase as a layer of its own, with a step of it. */
typedef struct {
    mpk_layer layer;
    mpk_operand operands[2];
    mpk_step step;
} inner_layer;

MPK_INLINE const mpk_phase *phase_at(const mpk_step *step, uint32_t y, uint32_t x) {
    const mpk_phase *phases = (const void *)MPK_PARAMS(step, phases)->program;
    return phases + y * step->layer->window.stride_x + x;
}

/* How many of the positions below `end` belong to the phase that starts at `first`. */
static MPK_NOINLINE uint32_t count_below(uint32_t end, uint32_t first, uint32_t stride) {
    return (end + stride - 1 - first) / stride;
}

/* The band of the first phase, which is the widest, in whole words. */
static MPK_NOINLINE uint32_t band_bytes(const mpk_step *step) {
    const mpk_operand *output = step->operands;
    uint32_t width = count_below(output->width, 0, step->layer->window.stride_x);
    uint32_t row_bytes = width * output->channels * mpk_type_bytes(output->type);
    return (mpk_product(MPK_PARAMS(step, phases)->band, row_bytes) + 3) / 4 * 4;
}

static MPK_NOINLINE void copy_words(void *to, const void *from, uint32_t bytes) {
    MPK_NO_UNROLL
    for (uint32_t word = 0; word < bytes / 4; word++) ((mpk_word *)to)[word] = ((const mpk_word *)from)[word];
}

/* Sets what all phases share. */
MPK_INLINE void begin_phases(const mpk_step *step, inner_layer *inner) {
    copy_words(&inner->layer, step->layer, sizeof inner->layer);
    copy_words(inner->operands, step->operands, sizeof inner->operands);
    uint32_t reserved = band_bytes(step);
    inner->operands->offset = step->layer->scratch;
    inner->layer.scratch += reserved;
    inner->layer.scratch_bytes -= reserved;
    inner->step.arena = step->arena;
    inner->step.layer = &inner->layer;
    inner->step.operands = inner->operands;
    inner->step.first_block = 0;
}

/* For the phase whose first output is pixel (y, x). */
static MPK_NOINLINE void describe_phase(const mpk_step *step, uint32_t y, uint32_t x, inner_layer *inner) {
    const mpk_window *strides = &step->layer->window;
    const mpk_phase *phase = phase_at(step, y, x);
    mpk_operand *output = inner->operands;
    output->height = (uint16_t)count_below(step->operands->height, y, strides->stride_y);
    output->width = (uint16_t)count_below(step->operands->width, x, strides->stride_x);
    output->ring_rows = (uint16_t)mpk_min(MPK_PARAMS(step, phases)->band, output->height);

    mpk_layer *layer = &inner->layer;
    layer->layout = (uint8_t)phase->layout;
    layer->param_count = (uint16_t)phase->param_count;
    layer->constants = phase->constants;
    layer->block_bytes = phase->block_bytes;
    layer->block_count = phase->block_count;
    layer->rows = output->height;
    layer->window.height = (uint16_t)phase->height;
    layer->window.width = (uint16_t)phase->width;
    layer->window.pad_top = (uint16_t)phase->pad_top;
    layer->window.pad_left = (uint16_t)phase->pad_left;
    layer->window.stride_y = layer->window.stride_x = 1;

    inner->step.params = (const uint32_t *)step->params + phase->first_param;
    inner->step.blocks = (const uint8_t *)((uintptr_t)step->blocks + phase->constants); /* may not be in memory yet */
    inner->step.end_block = phase->block_count;
}

static MPK_SMALL bool phase_is_sound(const mpk_step *step, uint32_t y, uint32_t x, inner_layer *inner) {
    const mpk_phase *phase = phase_at(step, y, x);
    uint32_t param_count = step->layer->param_count;
    if (phase->first_param > param_count || phase->param_count > param_count - phase->first_param) return false;
    describe_phase(step, y, x, inner);

    /* The validator's test of an inner layer allows no ring, so it sees just the band. That lies in the scratch. */
    mpk_operand *output = inner->operands;
    output->height = output->ring_rows;
    bool is_sound = mpk_inner_layer_is_sound(&inner->step, UINT32_MAX, step->layer->block_bytes);
    output->height = inner->layer.rows;
    return is_sound && mpk_check_inner_layout(&inner->step);
}

MPK_SMALL bool mpk_check_phases(const mpk_step *step) {
    const mpk_layer *layer = step->layer;
    const mpk_window *strides = &layer->window;
    const mpk_operand *output = step->operands;
    uint32_t phase_words = mpk_product((uint32_t)strides->stride_y * strides->stride_x, PHASE_WORDS);
    if (!mpk_has_counts(step, 1, 1, layer->param_count) || layer->param_count < MPK_PARAM_COUNT(phases) + phase_words)
        return false;
    if (layer->block_count != 1 || layer->rows != output->height || output[1].constant) return false;
    if (band_bytes(step) >= MPK_TOO_BIG || band_bytes(step) > layer->scratch_bytes) return false;
    inner_layer inner;
    begin_phases(step, &inner);
    for (uint32_t y = 0; y < strides->stride_y; y++)
        for (uint32_t x = 0; x < strides->stride_x; x++)
            if (!phase_is_sound(step, y, x, &inner)) return false;
    return true;
}

/* Copies the rows that the inner step has written. Their phase starts at pixel (y, x). */
static MPK_NOINLINE void spread_band(const mpk_step *step, const mpk_step *inner, uint32_t y, uint32_t x) {
    const mpk_window *strides = &step->layer->window;
    uint32_t pixel_bytes = step->operands->channels * mpk_type_bytes(step->operands->type);
    mpk_strided_axis pixels = {inner->operands->width, {strides->stride_x * pixel_bytes, pixel_bytes}};
    for (uint32_t row = inner->first_row; row < inner->end_row; row++) {
        uint8_t *to = (uint8_t *)mpk_row(step, 0, row * strides->stride_y + y) + x * pixel_bytes;
        mpk_copy_runs(to, mpk_row(inner, 0, row), pixel_bytes, &pixels);
    }
}

void mpk_run_phases(const mpk_step *step) {
    const mpk_window *strides = &step->layer->window;
    inner_layer inner;
    begin_phases(step, &inner);
    for (uint32_t y = 0; y < strides->stride_y; y++) {
        uint32_t first_row = count_below(step->first_row, y, strides->stride_y);
        uint32_t end_row = count_below(step->end_row, y, strides->stride_y);
        for (uint32_t x = 0; x < strides->stride_x && first_row < end_row; x++) {
            describe_phase(step, y, x, &inner);
            for (uint32_t row = first_row; row < end_row; row = inner.step.end_row) {
                inner.step.first_row = row;
                inner.step.end_row = mpk_min(row + inner.operands->ring_rows, end_row);
                mpk_call_inner_layout(&inner.step);
                spread_band(step, &inner.step, y, x);
            }
        }
    }
}
