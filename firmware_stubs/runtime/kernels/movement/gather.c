/* Entries picked by indices that are known only at run time. */
#include "axes.h"
#include "params.h"

MPK_SMALL bool mpk_check_gather(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 2, MPK_PARAM_COUNT(gather))) return false;
    const mpk_gather_params *params = step->params;
    const mpk_operand *indices = step->operands + 2;
    /* Of one entry from every table of every batch. */
    uint32_t slice_bytes = mpk_product(mpk_product(params->batches, params->tables), params->entry_bytes);
    return (indices->type == MPK_TYPE_INT32 || indices->type == MPK_TYPE_INT64) &&
           mpk_product(params->batches, params->picks) == indices->channels &&
           mpk_product(slice_bytes, params->picks) == mpk_row_bytes(step->operands) &&
           mpk_product(slice_bytes, params->entries) == mpk_row_bytes(step->operands + 1);
}

/* Each index is read once, and its entry copied from all the batch's tables. */
void mpk_run_gather(const mpk_step *step) {
    const mpk_gather_params *params = step->params;
    uint32_t bytes = params->entry_bytes;
    uint32_t entries = params->entries;
    uint32_t picks = params->picks;
    uint32_t index_words = step->operands[2].type == MPK_TYPE_INT64 ? 2 : 1;
    uint8_t *output = mpk_row(step, 0, 0);
    const uint8_t *values = mpk_row(step, 1, 0);
    const mpk_word *index = mpk_row(step, 2, 0);
    mpk_strided_axis tables = {.count = params->tables, .strides = {picks * bytes, entries * bytes}};
    for (uint32_t batch = 0; batch < params->batches; batch++) {
        for (uint32_t pick = 0; pick < picks; pick++, index += index_words) {
            uint32_t top_word = index[index_words - 1];
            uint32_t entry = index[0];
            /* A negative index goes to the first entry, and one that is too large to the last. */
            if (entry >= entries || (index_words == 2 && top_word)) entry = (int32_t)top_word < 0 ? 0 : entries - 1;
            mpk_copy_runs(output + pick * bytes, values + entry * bytes, bytes, &tables);
        }
        output += tables.count * tables.strides[0];
        values += tables.count * tables.strides[1];
    }
}
