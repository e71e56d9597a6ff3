/* The innermost routines in plain C. They read and write in the same order as the assembly. */
#include "../int8/add.h"
#include "helium.h"

#ifdef MPK_ON_ANY
static int8_t requantize(const mpk_filter_params *params, uint32_t sum, const mpk_helium_rescale *rescale,
                         uint32_t lane) {
    int32_t steps = mpk_rescale((int32_t)sum, rescale->multiplier[lane], rescale->shift[lane]);
    return (int8_t)mpk_clamp(mpk_add(steps, params->output_zero), params->low, params->high);
}

static uint32_t weight_offset(const mpk_helium_filter_params *params) {
    return params->mode == MPK_HELIUM_MODE_WEIGHT_ZERO ? (uint32_t)params->optional.weight_offset : 0;
}

/* The four lanes' tails come first in a block, and then their chunks of 16. */
static uint32_t dot(const int8_t *input, const int8_t *weights, uint32_t depth, uint32_t lane) {
    uint32_t tail = (depth - 1) % 16 + 1;
    uint32_t whole = depth - tail;
    uint32_t sum = 0;
    for (uint32_t at = 0; at < tail; at++) sum += (uint32_t)(input[whole + at] * weights[lane * tail + at]);
    weights += 4 * tail;
    for (uint32_t at = 0; at < whole; at++) sum += (uint32_t)(input[at] * weights[at / 16 * 64 + lane * 16 + at % 16]);
    return sum;
}

/* For one pixel or two. Each block's sums are by pixel and lane, and all are made before any is stored. */
static void multiply_tile(const mpk_helium_product *job, const int8_t *input, int8_t *output, uint32_t pixels) {
    bool shared = job->params->mode == MPK_HELIUM_MODE_ONE_RESCALE;
    const uint8_t *block = job->blocks;
    uint32_t corrections[2] = {0, 0}; /* what the weights' offset adds to each pixel's sums */
    uint32_t offset = weight_offset(job->params);
    for (uint32_t at = 0; offset && at < pixels * job->depth; at++)
        corrections[at < job->depth ? 0 : 1] += (uint32_t)input[at] * offset;
    for (uint32_t first = 0; first < job->channels; first += 4) {
        const mpk_word *bias = (const void *)(block + 4 * job->depth);
        const mpk_helium_rescale *rescale = shared ? (const void *)&job->params->optional : bias + 4;
        uint32_t sums[8];
        for (uint32_t at = 0; at < 4 * pixels; at++)
            sums[at] = bias[at % 4] + corrections[at / 4] +
                       dot(input + at / 4 * job->depth, (const int8_t *)block, job->depth, at % 4);
        for (uint32_t at = 0; at < 4 * pixels; at++)
            if (first + at % 4 < job->channels)
                output[at / 4 * job->output_step + first + at % 4] =
                    requantize(&job->params->filter, sums[at], rescale, at % 4);
        block += 4 * job->depth + 16 + (shared ? 0 : sizeof *rescale);
    }
}

void mpk_helium_multiply(const mpk_helium_product *job, const int8_t *input, int8_t *output, uint32_t pixels) {
    MPK_ASSERT(pixels > 0 && job->channels > 0 && job->depth > 0);
    for (uint32_t at = 0; at < pixels; at += 2)
        multiply_tile(job, input + at * job->depth, output + at * job->output_step, mpk_min(pixels - at, 2));
}

void mpk_helium_copy(const mpk_helium_box *box, const int8_t *source, int8_t *target, uint32_t pixels) {
    MPK_ASSERT(pixels > 0 && box->rows > 0 && box->bytes > 0);
    for (uint32_t pixel = 0; pixel < pixels; pixel++)
        for (uint32_t row = 0; row < box->rows; row++)
            for (uint32_t at = 0; at < box->bytes; at++)
                target[pixel * box->target_pixel_step + row * box->target_row_step + at] =
                    source[pixel * box->source_pixel_step + row * box->source_row_step + at];
}

void mpk_helium_fill(int8_t *target, int32_t value, uint32_t bytes) {
    MPK_ASSERT(bytes > 0);
    while (bytes--) *target++ = (int8_t)value;
}

static void weigh_block(const mpk_helium_taps *job, const uint8_t *part, const int8_t *origin, int8_t *output,
                        uint32_t channels) {
    const mpk_word *bias = (const void *)part;
    const int8_t *weights = (const int8_t *)part + 64;
    const mpk_helium_rescale *rescales = (const void *)(weights + 16 * job->tap_count);
    uint32_t offset = weight_offset(job->params);
    int8_t results[16];
    for (uint32_t channel = 0; channel < channels; channel++) {
        uint32_t sum = bias[channel % 4 * 4 + channel / 4];
        for (uint32_t tap = 0; tap < job->tap_count; tap++)
            sum += (uint32_t)origin[job->taps[tap] + channel] * ((uint32_t)weights[16 * tap + channel] + offset);
        results[channel] = requantize(&job->params->filter, sum, rescales + channel % 4, channel / 4);
    }
    for (uint32_t channel = 0; channel < channels; channel++) output[channel * job->multiplier] = results[channel];
}

void mpk_helium_weigh_taps(const mpk_helium_taps *job, const int8_t *origin, int8_t *output, uint32_t pixels) {
    MPK_ASSERT(pixels > 0 && job->channels > 0 && job->tap_count > 0);
    uint32_t block_bytes = mpk_helium_part_bytes(job->tap_count) + job->other_parts;
    for (uint32_t pixel = 0; pixel < pixels; pixel++)
        for (uint32_t first = 0; first < job->channels; first += 16)
            weigh_block(job, job->parts + first / 16 * block_bytes, origin + pixel * job->input_step + first,
                        output + pixel * job->output_step + first * job->multiplier,
                        mpk_min(job->channels - first, 16));
}

void mpk_helium_sum_elements(const mpk_helium_sum *job, const mpk_addition_params *params) {
    MPK_ASSERT(job->count > 0);
    for (uint32_t at = 0; at < job->count; at++)
        job->output[at] = mpk_add_element(params, job->first[at], job->second[at]);
}
#endif
