/* Loop tiling over the output channels: the inner kernel runs all the step's rows for a few blocks at a time. */
#include "../copying.h"
#include "params.h"

static MPK_NOINLINE MPK_SMALL void describe_inner(const mpk_step *step, mpk_step *inner, mpk_layer *layer) {
    const mpk_in_passes_params *params = step->params;
    MPK_COPY_STRUCT(layer, step->layer);
    layer->layout = (uint8_t)params->layout;
    layer->param_count = (uint16_t)(layer->param_count - MPK_PARAM_COUNT(in_passes));
    MPK_COPY_STRUCT(inner, step);
    inner->layer = layer;
    inner->params = params->inner_params;
}

MPK_SMALL bool mpk_check_in_passes(const mpk_step *step) {
    if (step->layer->param_count < MPK_PARAM_COUNT(in_passes)) return false;
    if (MPK_PARAMS(step, in_passes)->pass_blocks == 0) return false;
    mpk_step inner;
    mpk_layer layer;
    describe_inner(step, &inner, &layer);
    return mpk_check_unpacked_layout(&inner);
}

MPK_SMALL void mpk_run_in_passes(const mpk_step *step) {
    mpk_step inner;
    mpk_layer layer;
    describe_inner(step, &inner, &layer);
    while (inner.first_block < step->end_block) {
        uint32_t blocks = mpk_min(MPK_PARAMS(step, in_passes)->pass_blocks, step->end_block - inner.first_block);
        inner.end_block = inner.first_block + blocks;
        mpk_call_unpacked_layout(&inner);
        inner.first_block = inner.end_block;
        inner.blocks += blocks * layer.block_bytes;
    }
}
