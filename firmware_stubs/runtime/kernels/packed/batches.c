#include "batches.h"

MPK_NOINLINE MPK_SMALL void mpk_begin_batches(const mpk_step *step, mpk_batches *batches) {
    const mpk_packed_params *params = step->params;
    uint32_t batch_bytes = params->batch_blocks * params->block_bytes;

    /* The inner layer is this one with other blocks and params, and with the scratch that the batch leaves. */
    mpk_layer *layer = &batches->layer;
    MPK_COPY_STRUCT(layer, step->layer);
    layer->layout = (uint8_t)params->layout;
    layer->block_bytes = params->block_bytes;
    layer->block_count = params->block_count;
    layer->param_count = (uint16_t)(layer->param_count - params->first_param);
    layer->scratch += batch_bytes;
    layer->scratch_bytes -= batch_bytes;

    /* Its step reads blocks from the batch, which holds none yet. */
    mpk_step *inner = &batches->inner;
    MPK_COPY_STRUCT(inner, step);
    inner->layer = layer;
    inner->params = (const uint32_t *)step->params + params->first_param;
    inner->blocks = mpk_scratch(step);
    inner->first_block = inner->end_block = step->first_block * params->parcel_blocks;

    batches->batch = mpk_scratch(step);
    batches->outer = step;
    batches->parcel.end = step->blocks;
    batches->parcels_left = step->end_block - step->first_block;
    batches->parcel_end = 0;
}

MPK_SMALL bool mpk_next_batch(mpk_batches *batches) {
    const mpk_step *outer = batches->outer;
    const mpk_packed_params *params = outer->params;
    mpk_step *inner = &batches->inner;
    mpk_parcel *parcel = &batches->parcel;
    bool is_unpacked;
    do {
        /* Run the batch that was filled last. */
        if (inner->first_block != inner->end_block) mpk_call_unpacked_layout(inner);

        /* Where that used the parcel up, open the next. */
        uint32_t first = inner->end_block;
        if (first >= batches->parcel_end) {
            if (batches->parcels_left-- == 0 || first >= params->block_count) return false;
            parcel->next = parcel->end;
            parcel->end += outer->layer->block_bytes;
            parcel->buffer = parcel->held = 0;
            batches->parcel_end = mpk_min(first + params->parcel_blocks, params->block_count);
        }

        /* Choose the next batch. One that holds all the blocks is still there from the layer's first step. */
        uint32_t blocks = mpk_min(params->batch_blocks, batches->parcel_end - first);
        inner->first_block = first;
        inner->end_block = first + blocks;
        batches->batch_end = batches->batch + blocks * (params->block_bytes / 4);
        is_unpacked = blocks == params->block_count && outer->first_row > 0;
    } while (is_unpacked);
    return true;
}

/* A kernel's blocks must not change while it runs, so no output may lie in the scratch. */
MPK_INLINE bool operands_are_sound(const mpk_step *step) {
    const mpk_layer *layer = step->layer;
    const mpk_operand *operand = step->operands;
    for (uint32_t index = 0; index < (uint32_t)layer->output_count + layer->input_count; index++, operand++) {
        if (operand->constant) return false;
        bool is_apart = operand->offset >= layer->scratch + layer->scratch_bytes ||
                        operand->offset + mpk_stored_bytes(operand) <= layer->scratch;
        if (index < layer->output_count && !is_apart) return false;
    }
    return true;
}

MPK_SMALL bool mpk_check_packed(const mpk_step *step, uint32_t own_params) {
    const mpk_layer *layer = step->layer;
    const mpk_packed_params *params = step->params;
    if (layer->param_count < own_params || params->first_param > layer->param_count) return false;
    if (params->block_bytes == 0 || params->block_bytes % 4) return false;
    if (mpk_product(params->block_bytes, params->block_count) >= MPK_TOO_BIG) return false;
    if (params->batch_blocks == 0 || params->batch_blocks > params->parcel_blocks) return false;
    if (params->parcel_blocks > params->block_count) return false;
    if (params->batch_blocks * params->block_bytes > layer->scratch_bytes || !operands_are_sound(step)) return false;
    mpk_batches batches;
    mpk_begin_batches(step, &batches);
    return mpk_check_unpacked_layout(&batches.inner);
}
