/* Checks the optional fields of an image. The rest of it has passed validate.c by then. */
#include "real.h"

/* packager/image/optional/texts.py has the format. Each text must start inside the list, which must end in a zero. */
static MPK_SMALL bool texts_are_sound(const mcupack_model *model, uint32_t field, bool head_only) {
    const mpk_header *header = mpk_header_of(model);
    const mpk_text_list *list = mpk_optional(model, field);
    if (!list) return true;
    if (!mpk_aligned_within(list->offset, list->bytes, header->image_bytes - header->head_bytes)) return false;
    if (list->count >= list->bytes / 4) return false;
    if (head_only) return true;
    const uint8_t *texts = model->image + header->head_bytes + list->offset;
    for (uint32_t index = 0; index < list->count; index++)
        if (((const mpk_word *)(const void *)texts)[index] >= list->bytes) return false;
    return texts[list->bytes - 1] == 0;
}

/* Each column's last element lies in its output. */
static MPK_SMALL bool objects_are_sound(const mcupack_model *model) {
    const mpk_object_table *table = mpk_optional(model, MPK_FIELD_OBJECTS);
    for (uint32_t index = 0; table && index < sizeof table->columns / sizeof *table->columns; index++) {
        const mpk_object_column *column = table->columns + index;
        const mpk_interface_tensor *output = mpk_tensor_at(model, MPK_FIELD_OUTPUTS, column->output);
        if (!output || table->rows == 0) return false;
        if (column->first + (table->rows - 1u) * column->stride >= mpk_element_count(output)) return false;
    }
    return true;
}

MPK_SMALL bool mpk_optional_fields_are_sound(const mcupack_model *model, bool head_only) {
#define MPK_OPTIONAL_FIELD(field, type) \
    if (!mpk_optional_field_fits(model, field, sizeof(type))) return false;
    MPK_OPTIONAL_FIELDS
#undef MPK_OPTIONAL_FIELD
    const mpk_answer *answer = mpk_optional(model, MPK_FIELD_ANSWER);
    if (answer && answer->output >= mpk_length(model, MPK_FIELD_OUTPUTS)) return false;
    const mpk_listening *audio = mpk_optional(model, MPK_FIELD_AUDIO);
    if (audio && audio->detections && !mpk_in_arena(model, audio->detections, 4)) return false;
    /* Any bits are safe as an image scale, and frames/frame_probes.c checks each probe as it uses it. */
    return objects_are_sound(model) && texts_are_sound(model, MPK_FIELD_LABELS, head_only) &&
           texts_are_sound(model, MPK_FIELD_FEATURE_NAMES, head_only);
}
