/* Float convolutions of any kind. For each output pixel and block, it adds the products of every tap that lies inside
   the input to the four lanes' biases. */
#include "four_sums.h"
#include "patch.h"

typedef struct {
    mpk_channels channels;
    float bias[4];
    uint8_t weights[];
} block;

MPK_SMALL bool mpk_check_float_filter(const mpk_step *step) {
    return step->operands->type == MPK_TYPE_FLOAT32 &&
           mpk_is_wide_filter(step, MPK_PARAM_COUNT(float_filter), sizeof(block), sizeof(float));
}

#ifdef MPK_ON_XTENSA_MAC16
/* As mpk_add_to_four_sums, in mac16/float_products.S. */
void mpk_add_float_products(mpk_four_sums *sums, const mpk_float *inputs, const mpk_float *weights, uint32_t count);
#else
#define mpk_add_float_products mpk_add_to_four_sums
#endif

/* For one tap of a depthwise layer, where each lane has an input of its own. */
MPK_INLINE void add_lane_products(mpk_four_sums *sums, const mpk_float *inputs, const mpk_float *weights) {
#ifdef MPK_WITH_ARM_FPU
    /* Compilers load floats one by one. */
    __asm__("vldmia %[inputs], {s8-s11}\n"
            "vldmia %[weights], {s12-s15}\n"
            "vmul.f32 s8, s8, s12\n vmul.f32 s9, s9, s13\n vmul.f32 s10, s10, s14\n vmul.f32 s11, s11, s15\n"
            "vadd.f32 %[a], %[a], s8\n vadd.f32 %[b], %[b], s9\n vadd.f32 %[c], %[c], s10\n vadd.f32 %[d], %[d], s11"
            : [a] "+t"(sums->a), [b] "+t"(sums->b), [c] "+t"(sums->c), [d] "+t"(sums->d)
            : [inputs] "r"(inputs), [weights] "r"(weights)
            : "s8", "s9", "s10", "s11", "s12", "s13", "s14", "s15", "memory");
#else
    sums->a += inputs[0] * weights[0];
    sums->b += inputs[1] * weights[1];
    sums->c += inputs[2] * weights[2];
    sums->d += inputs[3] * weights[3];
#endif
}

/* Clamping leaves NaN as it is. Most layers have no bound, or only the lower one. */
MPK_INLINE void store_block(mpk_float *output, mpk_four_sums sums, uint32_t lanes, const mpk_wide_bounds *bounds) {
    float low = mpk_float_of((uint32_t)bounds->low);
    float high = mpk_float_of((uint32_t)bounds->high);
#ifdef MPK_WITH_ARM_FPU
    if (mpk_bits_of(low) != (MPK_FLOAT_SIGN | MPK_FLOAT_INFINITY)) {
        if (sums.a < low) sums.a = low;
        if (sums.b < low) sums.b = low;
        if (sums.c < low) sums.c = low;
        if (sums.d < low) sums.d = low;
    }
    if (mpk_bits_of(high) != MPK_FLOAT_INFINITY) {
        if (sums.a > high) sums.a = high;
        if (sums.b > high) sums.b = high;
        if (sums.c > high) sums.c = high;
        if (sums.d > high) sums.d = high;
    }
#endif
    switch (lanes) {
    case 4: output[3] = sums.d; /* fall through */
    case 3: output[2] = sums.c; /* fall through */
    case 2: output[1] = sums.b; /* fall through */
    default: output[0] = sums.a;
    }
#ifndef MPK_WITH_ARM_FPU
    if (mpk_are_bounds(mpk_bits_of(low), mpk_bits_of(high))) mpk_clamp_floats(output, output, lanes, low, high);
#endif
}

/* `run` is the inputs of a tap, or 0 for a depthwise layer. */
MPK_INLINE void run_blocks(const mpk_step *step, const mpk_patch *patch, uint32_t run) {
    const uint8_t *next = step->blocks;
    MPK_NO_UNROLL
    for (uint32_t blocks = step->end_block - step->first_block; blocks--; next += step->layer->block_bytes) {
        const block *it = (const void *)next;
        if (!mpk_has_channels(step, &it->channels, run ? MPK_PARAMS(step, wide_filter)->depth : 4)) continue;
        const uint8_t *input = patch->ring + sizeof(float) * it->channels.input;
        mpk_four_sums sums = {it->bias[0], it->bias[1], it->bias[2], it->bias[3]};
        MPK_EACH_TAP(patch, tap) {
            const mpk_float *inputs = (const void *)(input + tap.input);
            const mpk_float *weights = (const void *)(it->weights + tap.weights);
            if (run)
                mpk_add_float_products(&sums, inputs, weights, run);
            else
                add_lane_products(&sums, inputs, weights);
        }
        mpk_float *output = (mpk_float *)(void *)patch->output + it->channels.output;
        store_block(output, sums, it->channels.lanes, &MPK_PARAMS(step, wide_filter)->bounds);
    }
}

static MPK_NOINLINE void dense_pixel(const mpk_step *step, const mpk_patch *patch, uint32_t run) {
    if (run == 0) __builtin_unreachable(); /* which leaves out the depthwise loop */
    run_blocks(step, patch, run);
}

static MPK_NOINLINE void depthwise_pixel(const mpk_step *step, const mpk_patch *patch) {
    run_blocks(step, patch, 0);
}

void mpk_run_float_filter(const mpk_step *step) {
    uint32_t depth = MPK_PARAMS(step, wide_filter)->depth;
    mpk_patch patch;
    uint32_t tap_bytes = 4 * sizeof(float) * (depth ? depth : 1);
    mpk_begin_patches(step, &patch, tap_bytes, MPK_PARAMS(step, wide_filter)->transposed);
    while (mpk_next_patch(step, &patch)) {
        if (depth)
            dense_pixel(step, &patch, mpk_join_columns(&patch, depth, sizeof(float)));
        else
            depthwise_pixel(step, &patch);
    }
}
