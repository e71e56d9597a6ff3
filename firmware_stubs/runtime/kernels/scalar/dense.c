/* One pixel at a time, straight from its bytes: fully connected layers, and convolutions where RAM is short.

   The weights are stored unsigned, with 128 added. That, and their zero point, add the same excess to every channel's
   sum: their offset times the sum of the inputs. So it is worked out once for each pixel, and taken off.

   A word holds one weight for each of four lanes, whose sums are S0 to S3. Three multiplications serve all four, since
   three totals of 32 bits have room for four sums of 24. The input multiplies the word as it is, its upper half, and
   its odd bytes. Modulo 2^32, these products add up to

       whole = S0 + 2^8 * S1 + 2^16 * upper,    upper = S2 + 2^8 * S3,    odd = S1 + 2^16 * S3.

   The low half of `odd` is that of S1, which is enough to find the low 24 bits of S0 in `whole`. Those are all of S0,
   so S1 follows. Then the rest of `odd` parts `upper` in the same way. A deeper layer is summed in chunks. */
#include "dense.h"

#include "estimate.h"
#include "gather.h"

#ifdef MPK_HAS_SCALAR_LAYOUTS

typedef struct {
    uint32_t bias[MPK_DENSE_LANES];
    uint32_t weights[];
} block;

MPK_SMALL bool mpk_check_scalar_dense(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(scalar_dense))) return false;
    uint32_t depth = mpk_window_elements(step, step->operands[1].channels);
    uint32_t scale_bytes = MPK_PARAMS(step, scalar_dense)->per_channel ? sizeof(mpk_dense_scales) : 0;
    uint32_t bytes = sizeof(block) + MPK_DENSE_LANES * depth + scale_bytes;
    if (depth == MPK_TOO_BIG || !mpk_is_filter(step, MPK_PARAM_COUNT(scalar_dense), MPK_DENSE_LANES, bytes))
        return false;
    if (step->layer->scratch_bytes) return step->layer->scratch_bytes >= depth;
    return mpk_needs_no_gathering(step);
}

#ifdef MPK_ON_ANY
typedef struct {
    uint32_t whole, upper, odd;
} totals;

MPK_INLINE void multiply(totals *so_far, int8_t input, uint32_t word) {
    so_far->whole += (uint32_t)input * word;
    so_far->upper += (uint32_t)input * (word >> 16);
    so_far->odd += (uint32_t)input * (word >> 8 & 0x00FF00FFu);
}

/* Of the number in a word's upper 24 bits. */
MPK_INLINE uint32_t upper_24_bits(uint32_t word) {
    return (uint32_t)((int32_t)word >> 8);
}

static MPK_NOINLINE void add_chunk(uint32_t *sums, const int8_t *input, uint32_t count, const uint32_t *weights) {
    const int8_t *end = input + count;
    totals chunk = {0, 0, 0};
    MPK_NO_UNROLL
    for (; count % 4; count--) multiply(&chunk, *input++, *weights++);
    MPK_NO_UNROLL
    for (; input != end; input += 4, weights += 4)
        for (uint32_t index = 0; index < 4; index++) multiply(&chunk, input[index], weights[index]);

    /* Part the three totals into the four sums, as the top of this file explains. */
    uint32_t lower = chunk.whole - (chunk.upper << 16);
    uint32_t first = upper_24_bits((lower << 8) - (chunk.odd << 16));
    uint32_t second = upper_24_bits(lower - first);
    uint32_t third = upper_24_bits((chunk.upper << 8) - (chunk.odd - second));
    sums[0] += first;
    sums[1] += second;
    sums[2] += third;
    sums[3] += upper_24_bits(chunk.upper - third);
}

MPK_NOINLINE void mpk_dense_outputs(const mpk_dense_pixel *pixel) {
    const mpk_filter_params *params = pixel->params;
    const uint8_t *next = pixel->blocks;
    for (int8_t *output = pixel->output; output != pixel->output_end;) {
        const block *constants = (const block *)(const void *)next;
        next += sizeof(block) + MPK_DENSE_LANES * pixel->depth;
        uint32_t sums[MPK_DENSE_LANES];
        for (uint32_t lane = 0; lane < MPK_DENSE_LANES; lane++) sums[lane] = constants->bias[lane] - pixel->excess;
        MPK_NO_UNROLL
        for (uint32_t done = 0; done < pixel->depth; done += MPK_DENSE_CHUNK) {
            uint32_t count = mpk_min(pixel->depth - done, MPK_DENSE_CHUNK);
            add_chunk(sums, pixel->input + done, count, constants->weights + done);
        }
        const mpk_dense_scales *scales = pixel->shared;
        if (!scales) {
            scales = (const mpk_dense_scales *)(const void *)next;
            next += sizeof *scales;
        }
        MPK_NO_UNROLL
        for (uint32_t lane = 0; lane < MPK_DENSE_LANES && output != pixel->output_end; lane++, output++) {
            mpk_estimator estimator = mpk_make_estimator(scales->multiplier[lane], scales->shift[lane]);
            int32_t steps;
            if (mpk_estimate(estimator, sums[lane], &steps))
                *output = (int8_t)mpk_clamp(mpk_add(steps, params->output_zero), params->low, params->high);
            else
                *output = mpk_finish_exactly(params, sums[lane], scales->multiplier[lane], scales->shift[lane]);
        }
    }
}
#endif

static MPK_NOINLINE uint32_t sum_of(const int8_t *input, uint32_t count) {
    uint32_t sum = 0;
    MPK_NO_UNROLL
    for (; count % 4; count--) sum += (uint32_t)*input++;
    MPK_NO_UNROLL
    for (const int8_t *end = input + count; input != end; input += 4)
        sum += (uint32_t)(input[0] + input[1] + input[2] + input[3]);
    return sum;
}

void mpk_run_scalar_dense(const mpk_step *step) {
    const mpk_scalar_dense_params *params = step->params;
    const uint32_t first_channel = MPK_DENSE_LANES * step->first_block;
    const uint32_t end_channel = mpk_min(MPK_DENSE_LANES * step->end_block, step->operands->channels);
    if (first_channel >= end_channel) return;
    mpk_dense_scales shared;
    for (uint32_t lane = 0; lane < MPK_DENSE_LANES; lane++) {
        shared.multiplier[lane] = params->shared_multiplier;
        shared.shift[lane] = (int8_t)params->shared_shift;
    }
    mpk_dense_pixel pixel;
    pixel.input = mpk_scratch(step);
    pixel.depth = mpk_tap_count(&step->layer->window) * step->operands[1].channels;
    pixel.shared = params->per_channel ? NULL : &shared;
    pixel.blocks = step->blocks;
    pixel.params = &params->filter;
    mpk_pixel_walk walk;
    mpk_inner_rows rows;
    mpk_start_pixel_walk(&walk, step);
    while (walk.pixels_left) {
        uint32_t input_sum;
        if (step->layer->scratch_bytes) {
            input_sum = mpk_gather_window(&walk, &rows);
        } else {
            pixel.input = mpk_only_tap(&walk);
            input_sum = sum_of(pixel.input, pixel.depth);
        }
        pixel.excess = input_sum * params->weight_offset;
        int8_t *output = mpk_leave_pixel(&walk);
        pixel.output = output + first_channel;
        pixel.output_end = output + end_channel;
        mpk_dense_outputs(&pixel);
    }
}

#endif
