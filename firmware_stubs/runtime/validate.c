/* Checks an image before anything runs. What passes touches no memory outside itself and its arena.

   A FlatBuffer starts with the offset of its root table and an identifier. A table starts with the distance back to its
   vtable: two sizes, then a 16-bit offset into the table for each field. A struct lies there itself; for a vector there
   is the distance on to a length and the elements. */
#include "runtime.h"

static uint32_t word_at(const uint8_t *image, uint32_t offset) {
    return *(const mpk_word *)(const void *)(image + offset);
}

static bool within(uint32_t start, uint32_t length, uint32_t end) {
    return start <= end && length <= end - start;
}

static bool aligned_within(uint32_t start, uint32_t bytes, uint32_t end) {
    return start % 4 == 0 && bytes < MPK_TOO_BIG && within(start, bytes, end);
}

/* Where a field of the root table lies, or 0. */
static uint32_t find_field(const uint8_t *image, uint32_t end, uint32_t field, uint32_t bytes) {
    uint32_t table = word_at(image, 0);
    if (!aligned_within(table, 4, end)) return 0;
    uint32_t vtable = table - word_at(image, table), slot = 4 + 2 * field;
    if (vtable % 2 || !within(vtable, slot + 2, end)) return 0;
    const uint16_t *entries = (const uint16_t *)(const void *)(image + vtable);
    uint32_t position = entries[slot / 2];
    return slot < entries[0] && position && aligned_within(table + position, bytes, end) ? table + position : 0;
}

/* Where a vector's elements start, or 0. */
static uint32_t find_vector(const uint8_t *image, uint32_t end, uint32_t field, uint32_t element_bytes) {
    uint32_t reference = find_field(image, end, field, 4);
    if (!reference) return 0;
    uint32_t length = reference + word_at(image, reference);
    if (!aligned_within(length, 4, end)) return 0;
    return aligned_within(length + 4, mpk_product(word_at(image, length), element_bytes), end) ? length + 4 : 0;
}

static bool find_vectors(mcupack_model *model) {
    /* Sizes in words, four bits for each field from the loops on. */
    uint32_t sizes = sizeof(mpk_loop) / 4 | sizeof(mpk_layer) / 4 << 4 | sizeof(mpk_operand) / 4 << 8 | 1 << 12 |
                     sizeof(mpk_interface_tensor) / 4 * 0x11 << 16 | sizeof(mpk_state) / 4 << 24 | sizeof(mpk_probe) / 4 << 28;
    for (uint32_t field = MPK_FIELD_LOOPS; field <= MPK_FIELD_PROBES; field++, sizes >>= 4) {
        model->fields[field] = find_vector(model->image, mpk_header_of(model)->head_bytes, field, 4 * (sizes & 15));
        if (!model->fields[field]) return false;
    }
    return true;
}

static bool in_arena(const mcupack_model *model, uint32_t offset, uint32_t bytes) {
    return offset >= MPK_CONTEXT_BYTES && aligned_within(offset, bytes, mpk_header_of(model)->arena_bytes);
}

static bool in_params(const mcupack_model *model, uint32_t first, uint32_t count) {
    return within(first, count, mpk_length(model, MPK_FIELD_PARAMS));
}

static bool axis_is_sound(uint32_t outputs, uint32_t taps, uint32_t stride, uint32_t dilation) {
    return taps && stride && dilation && mpk_product(outputs, stride) + mpk_product(taps, dilation) < MPK_TOO_BIG;
}

static bool operand_is_sound(const mcupack_model *model, const mpk_step *step, uint32_t index, uint32_t iterations) {
    const mpk_layer *layer = step->layer;
    const mpk_operand *operand = step->operands + index;
    bool is_input = index >= layer->output_count;
    if (operand->type >= MPK_TYPE_COUNT) return false;
    uint32_t row = mpk_product(operand->width * mpk_type_bytes(operand->type), operand->channels);
    if (!row || mpk_product(row, operand->height) >= MPK_TOO_BIG) return false;
    if (!operand->ring_rows || operand->ring_rows > operand->height) return false;
    uint32_t rows_read = is_input ? (layer->window.height - 1u) * layer->window.dilation_y + 1 : 1;
    if (operand->ring_rows < operand->height && (iterations == 1 || operand->constant || operand->ring_rows < rows_read))
        return false;
    uint32_t bytes = row * operand->ring_rows;
    if (!operand->constant) return in_arena(model, operand->offset, bytes);
    return is_input && layer->block_count == 1 && aligned_within(operand->offset, bytes, layer->block_bytes);
}

static bool pace_is_sound(const mpk_layer *layer, uint32_t iterations) {
    if (mpk_product(iterations, layer->rate) >= MPK_TOO_BIG || (uint32_t)layer->lag >= MPK_TOO_BIG) return false;
    return layer->rows && layer->rate_shift < 16 && mpk_rows_done(layer, iterations) == layer->rows;
}

static bool layer_is_sound(const mcupack_model *model, uint32_t index, uint32_t iterations) {
    const mpk_header *header = mpk_header_of(model);
    const mpk_layer *layer = MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer) + index;
    uint32_t operand_count = layer->output_count + layer->input_count;
    uint32_t constant_bytes = mpk_product(layer->block_bytes, layer->block_count);
    if (!layer->output_count || !within(layer->first_operand, operand_count, mpk_length(model, MPK_FIELD_OPERANDS)) ||
        !in_params(model, layer->first_param, layer->param_count) || !pace_is_sound(layer, iterations) ||
        !in_arena(model, layer->scratch, layer->scratch_bytes) || layer->block_bytes % 4 ||
        !layer->block_bytes != !layer->block_count ||
        !aligned_within(layer->constants, constant_bytes, header->image_bytes - header->head_bytes))
        return false;
    mpk_step step;
    mpk_describe_layer(model, index, &step);
    for (uint32_t operand = 0; operand < operand_count; operand++)
        if (!operand_is_sound(model, &step, operand, iterations)) return false;
    const mpk_window *window = &layer->window;
    return axis_is_sound(layer->rows | step.operands->height, window->height, window->stride_y, window->dilation_y) &&
           axis_is_sound(step.operands->width, window->width, window->stride_x, window->dilation_x) &&
           mpk_check_layout(&step);
}

static bool schedule_is_sound(const mcupack_model *model, uint32_t *layer) {
    const mpk_loop *loop = MPK_FIELD(model, MPK_FIELD_LOOPS, mpk_loop);
    uint32_t layer_count = mpk_length(model, MPK_FIELD_LAYERS);
    for (uint32_t loops = mpk_length(model, MPK_FIELD_LOOPS); loops--; loop++) {
        if (!loop->layer_count || !within(*layer, loop->layer_count, layer_count)) return false;
        for (uint32_t end = *layer + loop->layer_count; *layer < end; ++*layer)
            if (!layer_is_sound(model, *layer, loop->iterations)) return false;
    }
    return *layer == layer_count;
}

static bool ports_are_sound(const mcupack_model *model, int field) {
    const mpk_interface_tensor *port = MPK_FIELD(model, field, mpk_interface_tensor);
    for (uint32_t count = mpk_length(model, field); count--; port++)
        if (!in_arena(model, port->offset, port->bytes) || port->type >= MPK_TYPE_COUNT ||
            port->bytes & (mpk_type_bytes(port->type) - 1) || !in_params(model, port->first_dimension, port->rank))
            return false;
    return true;
}

static bool states_and_probes_are_sound(const mcupack_model *model) {
    const mpk_state *state = MPK_FIELD(model, MPK_FIELD_STATES, mpk_state);
    for (uint32_t count = mpk_length(model, MPK_FIELD_STATES); count--; state++)
        if (!in_arena(model, state->offset, mpk_product(state->words, 4)) || !state->param_count ||
            !in_params(model, state->first_param, state->param_count))
            return false;
    const mpk_probe *probe = MPK_FIELD(model, MPK_FIELD_PROBES, mpk_probe);
    for (uint32_t count = mpk_length(model, MPK_FIELD_PROBES); count--; probe++)
        if (!in_arena(model, probe->offset & ~3u, 4)) return false;
    return true;
}

static bool checksums_match(const mcupack_model *model, uint32_t available, bool head_only) {
    const mpk_header *header = mpk_header_of(model);
    const uint8_t *image = model->image;
    uint32_t start = model->fields[MPK_FIELD_HEADER], head = header->head_bytes;
    if (head < start + sizeof *header || !aligned_within(head, 0, header->image_bytes) ||
        (head_only ? head : header->image_bytes) > available)
        return false;
    return mpk_crc32(mpk_crc32(0, image, start), image + start + 4, head - start - 4) == header->head_checksum &&
           (head_only || mpk_crc32(0, image + head, header->image_bytes - head) == header->constants_checksum);
}

static mcupack_status check_needs(const mpk_header *header, uint32_t *detail) {
#ifdef MPK_CORE
    *detail = header->core;
    if (header->core != MPK_CORE && header->core != MPK_CORE_PORTABLE) return MCUPACK_WRONG_CORE;
#endif
    *detail = header->features >> MPK_FEATURE_COUNT << MPK_FEATURE_COUNT;
    if (*detail) return MCUPACK_MISSING_FEATURE;
    for (uint32_t layout = 0; layout < 8 * sizeof header->layouts; layout++) {
        *detail = layout;
        if (header->layouts[layout / 32] >> layout % 32 & 1 && !mpk_has_layout(layout)) return MCUPACK_MISSING_LAYOUT;
    }
    *detail = 0;
    return MCUPACK_OK;
}

mcupack_status mpk_parse(const uint8_t *image, uint32_t available, bool head_only, mcupack_model *model,
                         mcupack_info *info) {
    info->image_bytes = info->arena_bytes = info->checksum = info->detail = 0;
    if ((uintptr_t)image % MCUPACK_ALIGNMENT) return MCUPACK_MISALIGNED;
    if (available < 8 || word_at(image, 4) != MPK_IDENTIFIER) return MCUPACK_NOT_AN_IMAGE;
    model->image = image;
    model->fields[MPK_FIELD_HEADER] = find_field(image, available, MPK_FIELD_HEADER, sizeof(mpk_header));
    if (!model->fields[MPK_FIELD_HEADER]) return MCUPACK_NOT_AN_IMAGE;
    const mpk_header *header = mpk_header_of(model);
    info->detail = header->version;
    if (header->version != MPK_VERSION) return MCUPACK_WRONG_VERSION;
    if (!checksums_match(model, available, head_only)) return MCUPACK_BAD_CHECKSUM;
    info->image_bytes = header->image_bytes;
    info->arena_bytes = header->arena_bytes;
    info->checksum = header->head_checksum;
    mcupack_status status = check_needs(header, &info->detail);
    if (status != MCUPACK_OK) return status;
    bool sound = header->arena_bytes >= MPK_CONTEXT_BYTES && find_vectors(model) &&
                 ports_are_sound(model, MPK_FIELD_INPUTS) && ports_are_sound(model, MPK_FIELD_OUTPUTS) &&
                 states_and_probes_are_sound(model) && schedule_is_sound(model, &info->detail);
    return sound ? MCUPACK_OK : MCUPACK_MALFORMED;
}

mcupack_status mcupack_validate(const void *image, uint32_t available, mcupack_info *info) {
    mcupack_model model;
    return mpk_parse(image, available, false, &model, info);
}
