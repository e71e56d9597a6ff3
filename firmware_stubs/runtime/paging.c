/* Runs an image whose constants are not in memory, a page at a time.

   The runtime cannot read a file, so it works as a coroutine: mpk_run_paged runs until it needs other constants, says
   which, and returns. The caller reads them into the page and calls again.

   A loop runs from one page, which holds the constants of all its layers. Only a splittable layer, alone in its loop,
   may take several: it runs all its rows once for each page, on the output channels whose blocks are in that page. */
#include "runtime.h"

MPK_INLINE const mpk_loop *current_loop(const mcupack_model *model, const mpk_pager *pager) {
    return MPK_FIELD(model, MPK_FIELD_LOOPS, mpk_loop) + pager->cursor.loop;
}

static bool can_split(const mpk_loop *loop, const mpk_layer *layer, uint32_t page_bytes) {
    bool runs_alone_and_whole = loop->layer_count == 1 && loop->iterations == 1;
    return runs_alone_and_whole && mpk_has_bit(layer->flags, MPK_FLAG_SPLITTABLE) && layer->block_bytes <= page_bytes;
}

/* Works out the next page of the cursor's loop. Returns how many blocks it holds of a layer that is split, else 0. */
static uint32_t choose_page(const mcupack_model *model, mpk_pager *pager, uint32_t page_bytes) {
    const mpk_loop *loop = current_loop(model, pager);
    const mpk_layer *first = MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer) + pager->cursor.first_layer;

    /* The page is the range that holds the constants of all the loop's layers. */
    uint32_t start = first->constants;
    uint32_t end = start;
    for (const mpk_layer *layer = first; layer < first + loop->layer_count; layer++) {
        uint32_t layer_end = layer->constants + layer->block_count * layer->block_bytes;
        if (layer->constants < start) start = layer->constants;
        if (layer_end > end) end = layer_end;
    }

    /* Where that is too large, it is as many of the remaining blocks as fit. */
    uint32_t blocks = 0;
    if (end - start > page_bytes && can_split(loop, first, page_bytes)) {
        start += pager->next_block * first->block_bytes;
        blocks = mpk_min(end - start, page_bytes) / first->block_bytes;
        MPK_ASSERT(blocks > 0);
        end = start + blocks * first->block_bytes;
    }
    pager->offset = mpk_header_of(model)->head_bytes + start;
    pager->bytes = end - start;
    return blocks;
}

/* Runs the next blocks of a split layer. Returns whether they were its last. */
static bool run_blocks(mcupack_model *model, mpk_pager *pager, const uint8_t *page, uint32_t blocks) {
    mpk_step step;
    mpk_describe_layer(model, pager->cursor.first_layer, &step);
    step.first_row = 0;
    step.end_row = step.layer->rows;
    step.blocks = page;
    step.first_block = pager->next_block;
    step.end_block = step.first_block + blocks;
    MPK_ASSERT(step.end_block <= step.layer->block_count);
    mpk_run_layout(&step);
    pager->next_block = step.end_block;
    if (step.end_block < step.layer->block_count) return false;
    if (pager->checking) pager->checksum += mpk_step_checksum(model, &step);
    return true;
}

/* Runs the steps of the layers before `end_layer`. Finding that there are no more moves the cursor too far. */
static void run_loop(mcupack_model *model, mpk_pager *pager, const uint8_t *page, uint32_t end_layer) {
    const mpk_layer *end = MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer) + end_layer;
    uint32_t page_start = pager->offset - mpk_header_of(model)->head_bytes;
    mpk_step step;
    while (mpk_next_step(model, &pager->cursor, &step) && step.layer < end) {
        MPK_ASSERT(step.layer->constants >= page_start);
        step.blocks = page + (step.layer->constants - page_start);
        mpk_run_layout(&step);
        if (pager->checking) pager->checksum += mpk_step_checksum(model, &step);
    }
}

/* Runs what the page holds, and moves the cursor to the next loop once this one is done. */
static void run_page(mcupack_model *model, mpk_pager *pager, const uint8_t *page, uint32_t blocks) {
    uint32_t next_loop = pager->cursor.loop + 1;
    uint32_t end_layer = pager->cursor.first_layer + current_loop(model, pager)->layer_count;
    if (blocks == 0) run_loop(model, pager, page, end_layer);
    else if (!run_blocks(model, pager, page, blocks)) return;
    pager->next_block = 0;
    pager->cursor.loop = next_loop;
    pager->cursor.first_layer = end_layer;
    pager->cursor.iteration = 0;
    pager->cursor.position = 0;
}

int mpk_run_paged(mcupack_model *model, mpk_pager *pager, const uint8_t *page, uint32_t page_bytes) {
    const mpk_header *header = mpk_header_of(model);
    if (!mpk_has_bit(header->features, MPK_FEATURE_PAGING) || page_bytes < header->page_bytes) return MPK_CANNOT_PAGE;
    bool page_is_loaded = pager->bytes != 0; /* as the last call asked */
    while (pager->cursor.loop + pager->loops_held_back < mpk_length(model, MPK_FIELD_LOOPS)) {
        uint32_t blocks = choose_page(model, pager, page_bytes);
        if (pager->bytes > page_bytes) return MPK_CANNOT_PAGE;
        if (pager->bytes && !page_is_loaded) return MPK_NEEDS_PAGE;
        run_page(model, pager, page, blocks);
        page_is_loaded = false;
    }
    mpk_mark_inputs(model);
    return MPK_PAGING_DONE;
}
