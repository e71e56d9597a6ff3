/* An int16 depthwise convolution whose sums fit 32 bits, four channels at a time. */
#include "patch.h"
#include "quick_outputs.h"

enum { LANES = 4 };

typedef struct {
    uint32_t bias;
    int16_t multiplier, shift;
} lane;

typedef struct {
    lane lanes[LANES];
    int8_t weights[];
} block;

typedef struct {
    uint32_t a, b, c, d;
} four_sums;

MPK_INLINE uint32_t depth_multiplier(const mpk_step *step) {
    bool is_given = step->layer->param_count == MPK_PARAM_COUNT(int16_depthwise);
    return is_given ? (uint32_t)MPK_PARAMS(step, int16_depthwise)->optional.depth_multiplier : 1;
}

MPK_SMALL bool mpk_check_int16_depthwise(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(int16_depthwise)) &&
        !mpk_has_counts(step, 1, 1, MPK_REQUIRED_PARAM_COUNT(int16_depthwise)))
        return false;
    const mpk_layer *layer = step->layer;
    const mpk_operand *output = step->operands;
    const mpk_operand *input = output + 1;
    uint32_t multiplier = depth_multiplier(step);
    uint32_t weight_bytes = mpk_product(mpk_tap_count(&layer->window), LANES);
    return output->type == MPK_TYPE_INT16 && input->type == MPK_TYPE_INT16 && input->channels >= LANES &&
           output->channels == mpk_product(input->channels, multiplier) &&
           layer->block_count == (input->channels + LANES - 1) / LANES * multiplier &&
           layer->block_bytes == sizeof(block) + weight_bytes;
}

MPK_INLINE void add_tap(four_sums *sums, const uint8_t *inputs, const int8_t *weights) {
#ifdef MPK_WITH_DSP
    /* These multiply the bottom or the top halves of two words. */
    uint32_t four_weights = *(const mpk_word *)(const void *)weights;
    uint32_t even_weights;
    __asm__("sxtb16 %[even], %[odd]\n"
            "sxtb16 %[odd], %[odd], ror #8\n"
            "smlabb %[a], %[first], %[even], %[a]\n"
            "smlatb %[b], %[first], %[odd], %[b]\n"
            "smlabt %[c], %[second], %[even], %[c]\n"
            "smlatt %[d], %[second], %[odd], %[d]"
            : [a] "+r"(sums->a), [b] "+r"(sums->b), [c] "+r"(sums->c), [d] "+r"(sums->d), [even] "=&r"(even_weights),
              [odd] "+&r"(four_weights)
            : [first] "r"(mpk_load_loose(inputs)), [second] "r"(mpk_load_loose(inputs + 4)));
#else
    const mpk_half *x = (const void *)inputs;
    sums->a += (uint32_t)(x[0] * weights[0]);
    sums->b += (uint32_t)(x[1] * weights[1]);
    sums->c += (uint32_t)(x[2] * weights[2]);
    sums->d += (uint32_t)(x[3] * weights[3]);
#endif
}

MPK_INLINE int32_t rescaled(uint32_t sum, const lane *of) {
    return mpk_rescale_quickly(sum, of->multiplier, of->shift);
}

/* What the blocks of one output pixel share. Compilers find too few registers for MPK_EACH_TAP beside four sums. */
typedef struct {
    mpk_patch patch;
    const uint8_t *first_column; /* in the ring's first row */
    uint32_t rows, first_weight, row_weight_bytes; /* of the taps inside the input */
    mpk_paired_bounds bounds;
} pixel;

static MPK_NOINLINE void run_block(const pixel *at, const block *it, uint32_t channel, mpk_half output[LANES]) {
    const mpk_patch *patch = &at->patch;
    const lane *lanes = it->lanes;
    four_sums sums = {lanes[0].bias, lanes[1].bias, lanes[2].bias, lanes[3].bias};
    const int8_t *weights = it->weights + at->first_weight;
    uint32_t row = patch->rows.input;
    MPK_NO_UNROLL
    for (uint32_t rows = at->rows; rows; rows--) {
        const uint8_t *inputs = at->first_column + row + sizeof(int16_t) * channel;
        const int8_t *end = weights + at->row_weight_bytes;
        MPK_NO_UNROLL
        do {
            add_tap(&sums, inputs, weights);
            inputs += patch->columns.input_step;
            weights += LANES;
        } while (weights != end);
        weights += patch->rows.weight_step - at->row_weight_bytes;
        row = mpk_row_below(patch, row);
    }
    mpk_paired_bounds bounds = at->bounds;
    mpk_store_bounded(output, rescaled(sums.a, lanes), rescaled(sums.b, lanes + 1), bounds, true);
    mpk_store_bounded(output + 2, rescaled(sums.c, lanes + 2), rescaled(sums.d, lanes + 3), bounds, true);
}

MPK_INLINE void run_blocks(const mpk_step *step, const pixel *at) {
    uint32_t last_four = step->operands[1].channels - LANES;
    uint32_t block_bytes = step->layer->block_bytes;
    uint32_t end = LANES * step->end_block;
    mpk_half *output = (void *)at->patch.output;
    const uint8_t *next = step->blocks;
    for (uint32_t start = LANES * step->first_block; start < end; start += LANES, next += block_bytes) {
        uint32_t channel = mpk_min(start, last_four);
        run_block(at, (const void *)next, channel, output + channel);
    }
}

/* With a depth multiplier, a block's outputs lie apart. */
static MPK_NOINLINE void run_multiplied_blocks(const mpk_step *step, const pixel *at, uint32_t multiplier) {
    uint32_t last_four = step->operands[1].channels - LANES;
    uint32_t start = step->first_block / multiplier * LANES;
    uint32_t copy = step->first_block % multiplier;
    const uint8_t *next = step->blocks;
    for (uint32_t blocks = step->end_block - step->first_block; blocks--; next += step->layer->block_bytes) {
        uint32_t channel = mpk_min(start, last_four);
        mpk_half results[LANES];
        run_block(at, (const void *)next, channel, results);
        mpk_half *output = (mpk_half *)(void *)at->patch.output + channel * multiplier + copy;
        for (uint32_t index = 0; index < LANES; index++) output[index * multiplier] = results[index];
        if (++copy == multiplier) {
            copy = 0;
            start += LANES;
        }
    }
}

void mpk_run_int16_depthwise(const mpk_step *step) {
    uint32_t multiplier = depth_multiplier(step);
    pixel at;
    mpk_patch *patch = &at.patch;
    at.first_weight = 0;
    at.bounds = mpk_pair_bounds(&MPK_PARAMS(step, int16_depthwise)->bounds);
    mpk_begin_patches(step, patch, LANES, false);
    while (mpk_next_patch(step, patch)) {
        at.rows = patch->columns.count ? patch->rows.count : 0;
        if (at.rows) {
            at.first_column = patch->ring + patch->columns.input;
            at.first_weight = patch->rows.weights + patch->columns.weights;
            at.row_weight_bytes = LANES * patch->columns.count;
        }
        if (multiplier == 1)
            run_blocks(step, &at);
        else
            run_multiplied_blocks(step, &at, multiplier);
    }
}
