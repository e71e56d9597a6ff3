/* Checks an image before anything runs. What passes touches no memory outside itself and its arena.

   This file checks what all layers have in common, and each layout's mpk_check_NAME checks the rest; kernel.h lists
   what those may rely on. No sum or product here can overflow: ranges are compared by subtraction, and products
   saturate at MPK_TOO_BIG, of which several can be added. */
#include "runtime.h"

/* Whether start + length <= end. */
static MPK_SMALL bool within(uint32_t start, uint32_t length, uint32_t end) {
    return start <= end && length <= end - start;
}

MPK_SMALL bool mpk_aligned_within(uint32_t start, uint32_t bytes, uint32_t end) {
    return start % 4 == 0 && bytes < MPK_TOO_BIG && within(start, bytes, end);
}

/* The FlatBuffer. image.fbs defines the fields, and all numbers are little-endian.

       file     u32 offset of the root table, "MPK1", ...
       table    i32 distance back to its vtable, then its fields in any order
       vtable   u16 its own size, u16 the table's size, then for each field a u16 offset into the table, or 0
       field    a struct itself or, for a vector, the u32 distance from here on to the vector
       vector   u32 count, then the elements

   Nothing may pass the offset `end`. What is absent or unsound is NOT_FOUND. */
#define NOT_FOUND 0u
#define IDENTIFIER_OFFSET 4u
#define VTABLE_SIZE_ENTRIES 2u

static MPK_SMALL uint32_t word_at(const uint8_t *image, uint32_t offset) {
    MPK_ASSERT(offset % 4 == 0);
    return *(const mpk_word *)(const void *)(image + offset);
}

/* Where a field of the root table lies. */
static MPK_SMALL uint32_t find_field(const uint8_t *image, uint32_t end, uint32_t field, uint32_t bytes) {
    uint32_t table = word_at(image, 0);
    if (!mpk_aligned_within(table, 4, end)) return NOT_FOUND;
    uint32_t vtable = table - word_at(image, table);
    uint32_t entry = VTABLE_SIZE_ENTRIES + field;
    if (vtable % 2 || !within(vtable, 2 * entry + 2, end)) return NOT_FOUND;
    const uint16_t *entries = (const uint16_t *)(const void *)(image + vtable);
    uint32_t vtable_bytes = entries[0];
    if (2 * entry >= vtable_bytes || entries[entry] == 0) return NOT_FOUND;
    uint32_t start = table + entries[entry];
    return mpk_aligned_within(start, bytes, end) ? start : NOT_FOUND;
}

/* Where a vector's elements start. They must lie in the head. */
static MPK_SMALL uint32_t find_elements(const mcupack_model *model, uint32_t field, uint32_t element_bytes) {
    const uint8_t *image = model->image;
    uint32_t end = mpk_header_of(model)->head_bytes;
    uint32_t reference = find_field(image, end, field, 4);
    if (reference == NOT_FOUND) return NOT_FOUND;
    uint32_t vector = reference + word_at(image, reference);
    if (!mpk_aligned_within(vector, 4, end)) return NOT_FOUND;
    uint32_t bytes = mpk_product(word_at(image, vector), element_bytes);
    return mpk_aligned_within(vector + 4, bytes, end) ? vector + 4 : NOT_FOUND;
}

static MPK_SMALL bool find_vector(mcupack_model *model, uint32_t field, uint32_t element_bytes) {
    model->fields[field] = find_elements(model, field, element_bytes);
    return model->fields[field] != NOT_FOUND;
}

MPK_SMALL const void *mpk_find_optional(const mcupack_model *model, uint32_t field) {
    uint32_t start = find_elements(model, field, 0);
    return start == NOT_FOUND ? NULL : model->image + start;
}

/* It is absent, or has at least one element and lies in the head. */
MPK_SMALL bool mpk_optional_field_fits(const mcupack_model *model, uint32_t field, uint32_t element_bytes) {
    if (find_field(model->image, mpk_header_of(model)->head_bytes, field, 0) == NOT_FOUND) return true;
    uint32_t start = find_elements(model, field, element_bytes);
    return start != NOT_FOUND && word_at(model->image, start - 4) > 0;
}

static MPK_SMALL bool find_vectors(mcupack_model *model) {
    return find_vector(model, MPK_FIELD_LOOPS, sizeof(mpk_loop)) &&
           find_vector(model, MPK_FIELD_LAYERS, sizeof(mpk_layer)) &&
           find_vector(model, MPK_FIELD_OPERANDS, sizeof(mpk_operand)) &&
           find_vector(model, MPK_FIELD_PARAMS, sizeof(int32_t)) &&
           find_vector(model, MPK_FIELD_INPUTS, sizeof(mpk_interface_tensor)) &&
           find_vector(model, MPK_FIELD_OUTPUTS, sizeof(mpk_interface_tensor)) &&
           find_vector(model, MPK_FIELD_STATES, sizeof(mpk_state)) &&
           find_vector(model, MPK_FIELD_PROBES, sizeof(mpk_probe));
}

/* The records. */

/* Past the context, which no layer may overwrite. */
static MPK_SMALL bool in_arena_of(uint32_t arena_bytes, uint32_t offset, uint32_t bytes) {
    return offset >= MPK_CONTEXT_BYTES && mpk_aligned_within(offset, bytes, arena_bytes);
}

MPK_SMALL bool mpk_in_arena(const mcupack_model *model, uint32_t offset, uint32_t bytes) {
    return in_arena_of(mpk_header_of(model)->arena_bytes, offset, bytes);
}

static MPK_SMALL bool in_params(const mcupack_model *model, uint32_t first, uint32_t count) {
    return within(first, count, mpk_length(model, MPK_FIELD_PARAMS));
}

/* Kernels compute output * stride + tap * dilation - pad as an int32_t. */
static MPK_SMALL bool axis_is_sound(uint32_t outputs, uint32_t taps, uint32_t stride, uint32_t dilation) {
    return taps && stride && dilation && mpk_product(outputs, stride) + mpk_product(taps, dilation) < MPK_TOO_BIG;
}

static MPK_SMALL bool window_is_sound(const mpk_layer *layer, const mpk_operand *output) {
    const mpk_window *window = &layer->window;
    uint32_t most_rows = layer->rows > output->height ? layer->rows : output->height;
    return axis_is_sound(most_rows, window->height, window->stride_y, window->dilation_y) &&
           axis_is_sound(output->width, window->width, window->stride_x, window->dilation_x);
}

static MPK_SMALL bool operand_is_sound(const mpk_step *step, uint32_t index, uint32_t iterations,
                                       uint32_t arena_bytes) {
    const mpk_layer *layer = step->layer;
    const mpk_operand *operand = step->operands + index;
    bool is_input = index >= layer->output_count;
    if (operand->type >= MPK_TYPE_COUNT) return false;
    uint32_t row_bytes = mpk_product(operand->width * mpk_type_bytes(operand->type), operand->channels);
    if (row_bytes == 0 || mpk_product(row_bytes, operand->height) >= MPK_TOO_BIG) return false;
    if (operand->ring_rows == 0 || operand->ring_rows > operand->height) return false;

    /* Only a loop of several iterations has rings, and an input's must hold all the rows under a window. */
    bool is_ring = operand->ring_rows < operand->height;
    if (is_ring && (iterations == 1 || operand->constant)) return false;
    uint32_t rows_under_window = (layer->window.height - 1u) * layer->window.dilation_y + 1;
    if (is_ring && is_input && operand->ring_rows < rows_under_window) return false;

    /* It lies in the arena, or else it is an input in the layer's only block. */
    uint32_t bytes = row_bytes * operand->ring_rows;
    if (!operand->constant) return in_arena_of(arena_bytes, operand->offset, bytes);
    return is_input && layer->block_count == 1 && mpk_aligned_within(operand->offset, bytes, layer->block_bytes);
}

/* The pace's arithmetic cannot overflow, and the layer finishes within its loop. A negative lag counts as too big. */
static MPK_SMALL bool pace_is_sound(const mpk_layer *layer, uint32_t iterations) {
    if (mpk_product(iterations, layer->rate) >= MPK_TOO_BIG || (uint32_t)layer->lag >= MPK_TOO_BIG) return false;
    return layer->rows > 0 && layer->rate_shift < 16 && mpk_progress(layer, iterations) >= layer->rows;
}

static MPK_SMALL bool blocks_are_sound(const mpk_layer *layer, uint32_t constant_bytes) {
    if (layer->block_bytes % 4 || (layer->block_bytes == 0) != (layer->block_count == 0)) return false;
    uint32_t bytes = mpk_product(layer->block_bytes, layer->block_count);
    return mpk_aligned_within(layer->constants, bytes, constant_bytes);
}

/* What a kernel may rely on, as kernel.h lists it. */
static MPK_SMALL bool step_is_sound(const mpk_step *step, uint32_t iterations, uint32_t arena_bytes,
                                    uint32_t constant_bytes) {
    const mpk_layer *layer = step->layer;
    if (layer->output_count == 0 || !blocks_are_sound(layer, constant_bytes)) return false;
    if (!in_arena_of(arena_bytes, layer->scratch, layer->scratch_bytes)) return false;
    for (uint32_t operand = 0; operand < (uint32_t)layer->output_count + layer->input_count; operand++)
        if (!operand_is_sound(step, operand, iterations, arena_bytes)) return false;
    return window_is_sound(layer, step->operands);
}

MPK_SMALL bool mpk_inner_layer_is_sound(const mpk_step *inner, uint32_t arena_bytes, uint32_t constant_bytes) {
    return inner->layer->rows > 0 && step_is_sound(inner, 1, arena_bytes, constant_bytes);
}

static MPK_SMALL bool layer_is_sound(const mcupack_model *model, uint32_t index, uint32_t iterations) {
    const mpk_layer *layer = MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer) + index;
    uint32_t operand_count = layer->output_count + layer->input_count;
    if (!within(layer->first_operand, operand_count, mpk_length(model, MPK_FIELD_OPERANDS))) return false;
    if (!in_params(model, layer->first_param, layer->param_count)) return false;
    if (!pace_is_sound(layer, iterations)) return false;
    mpk_step step;
    mpk_describe_layer(model, index, &step);
    const mpk_header *header = mpk_header_of(model);
    uint32_t constant_bytes = header->image_bytes - header->head_bytes;
    return step_is_sound(&step, iterations, header->arena_bytes, constant_bytes) && mpk_check_layout(&step);
}

/* The loops take each layer once. `layer` starts at 0, and stops at the layer that is at fault. */
static MPK_SMALL bool schedule_is_sound(const mcupack_model *model, uint32_t *layer) {
    const mpk_loop *loop = MPK_FIELD(model, MPK_FIELD_LOOPS, mpk_loop);
    uint32_t layer_count = mpk_length(model, MPK_FIELD_LAYERS);
    for (uint32_t loops = mpk_length(model, MPK_FIELD_LOOPS); loops--; loop++) {
        if (loop->layer_count == 0 || !within(*layer, loop->layer_count, layer_count)) return false;
        for (uint32_t end = *layer + loop->layer_count; *layer < end; ++*layer)
            if (!layer_is_sound(model, *layer, loop->iterations)) return false;
    }
    return *layer == layer_count;
}

/* `field` is the inputs or the outputs. */
static MPK_SMALL bool interface_is_sound(const mcupack_model *model, int field) {
    const mpk_interface_tensor *tensor = MPK_FIELD(model, field, mpk_interface_tensor);
    for (uint32_t count = mpk_length(model, field); count--; tensor++) {
        if (!mpk_in_arena(model, tensor->offset, tensor->bytes) || tensor->type >= MPK_TYPE_COUNT) return false;
        /* An element's size is a power of two, so this takes no division. */
        uint32_t bytes_left_over = tensor->bytes & (mpk_type_bytes(tensor->type) - 1);
        if (bytes_left_over || !in_params(model, tensor->first_dimension, tensor->rank)) return false;
    }
    return true;
}

static MPK_SMALL bool states_are_sound(const mcupack_model *model) {
    const mpk_state *state = MPK_FIELD(model, MPK_FIELD_STATES, mpk_state);
    for (uint32_t count = mpk_length(model, MPK_FIELD_STATES); count--; state++) {
        if (!mpk_in_arena(model, state->offset, mpk_product(state->words, 4))) return false;
        if (state->param_count == 0 || !in_params(model, state->first_param, state->param_count)) return false;
    }
    return true;
}

/* The self-test reads the whole word that holds a probed element. */
static MPK_SMALL bool probes_are_sound(const mcupack_model *model) {
    const mpk_probe *probe = MPK_FIELD(model, MPK_FIELD_PROBES, mpk_probe);
    for (uint32_t count = mpk_length(model, MPK_FIELD_PROBES); count--; probe++)
        if (!mpk_in_arena(model, probe->offset / 4 * 4, 4)) return false;
    return true;
}

/* The header. */

/* The head's checksum is the header's first word, and covers the head on both sides of itself. */
static MPK_SMALL bool checksums_match(const mcupack_model *model, uint32_t available, bool head_only) {
    const mpk_header *header = mpk_header_of(model);
    const uint8_t *image = model->image;
    uint32_t header_start = model->fields[MPK_FIELD_HEADER];
    uint32_t head_bytes = header->head_bytes;
    uint32_t needed = head_only ? head_bytes : header->image_bytes;
    if (head_bytes < header_start + sizeof *header || needed > available) return false;
    if (!mpk_aligned_within(head_bytes, 0, header->image_bytes)) return false;

    uint32_t after_checksum = header_start + sizeof header->head_checksum;
    uint32_t crc = mpk_crc32(0, image, header_start);
    if (mpk_crc32(crc, image + after_checksum, head_bytes - after_checksum) != header->head_checksum) return false;
    if (head_only) return true;
    return mpk_crc32(0, image + head_bytes, header->image_bytes - head_bytes) == header->constants_checksum;
}

/* Whether this build has all that the image needs. `detail` says what it lacks. */
static MPK_SMALL mcupack_status check_needs(const mpk_header *header, uint32_t *detail) {
#ifdef MPK_CORE
    *detail = header->core;
    if (header->core != MPK_CORE && header->core != MPK_CORE_PORTABLE) return MCUPACK_WRONG_CORE;
#endif
    uint32_t known_features = (1u << MPK_FEATURE_COUNT) - 1;
    *detail = header->features & ~known_features;
    if (*detail) return MCUPACK_MISSING_FEATURE;
    for (uint32_t layout = 0; layout < 8 * sizeof header->layouts; layout++) {
        *detail = layout;
        bool is_used = mpk_has_bit(header->layouts[layout / 32], layout % 32);
        if (is_used && !mpk_has_layout(layout)) return MCUPACK_MISSING_LAYOUT;
    }
    *detail = 0;
    return MCUPACK_OK;
}

MPK_SMALL mcupack_status mpk_parse(const uint8_t *image, uint32_t available, bool head_only, mcupack_model *model,
                                   mcupack_info *info) {
    info->image_bytes = info->arena_bytes = info->checksum = info->detail = 0;

    /* Find the header, trusting nothing but `available`. */
    if ((uintptr_t)image % MCUPACK_ALIGNMENT) return MCUPACK_MISALIGNED;
    if (available < IDENTIFIER_OFFSET + 4) return MCUPACK_NOT_AN_IMAGE;
    if (word_at(image, IDENTIFIER_OFFSET) != MPK_IDENTIFIER) return MCUPACK_NOT_AN_IMAGE;
    model->image = image;
    model->fields[MPK_FIELD_HEADER] = find_field(image, available, MPK_FIELD_HEADER, sizeof(mpk_header));
    if (model->fields[MPK_FIELD_HEADER] == NOT_FOUND) return MCUPACK_NOT_AN_IMAGE;

    /* See that the image is whole, and is one for this build. */
    const mpk_header *header = mpk_header_of(model);
    info->detail = header->version;
    if (header->version != MPK_VERSION) return MCUPACK_WRONG_VERSION;
    if (!checksums_match(model, available, head_only)) return MCUPACK_BAD_CHECKSUM;
    info->image_bytes = header->image_bytes;
    info->arena_bytes = header->arena_bytes;
    info->checksum = header->head_checksum;
    mcupack_status status = check_needs(header, &info->detail);
    if (status != MCUPACK_OK) return status;

    /* Check every record. */
    bool sound = header->arena_bytes >= MPK_CONTEXT_BYTES && find_vectors(model) &&
                 interface_is_sound(model, MPK_FIELD_INPUTS) && interface_is_sound(model, MPK_FIELD_OUTPUTS) &&
                 states_are_sound(model) && probes_are_sound(model) && schedule_is_sound(model, &info->detail) &&
                 mpk_can_read_optional_fields(model, head_only);
    return sound ? MCUPACK_OK : MCUPACK_MALFORMED;
}

mcupack_status mcupack_validate(const void *image, uint32_t available, mcupack_info *info) {
    mcupack_model model;
    return mpk_parse(image, available, false, &model, info);
}
