/* What an image says about itself. */
#include "real.h"

MPK_STATIC_ASSERT(types_are_numbered_as_in_the_image,
                  (int)MCUPACK_INT8 == MPK_TYPE_INT8 && (int)MCUPACK_UINT8 == MPK_TYPE_UINT8 &&
                      (int)MCUPACK_BOOL == MPK_TYPE_BOOL && (int)MCUPACK_INT16 == MPK_TYPE_INT16 &&
                      (int)MCUPACK_INT32 == MPK_TYPE_INT32 && (int)MCUPACK_FLOAT32 == MPK_TYPE_FLOAT32 &&
                      (int)MCUPACK_INT64 == MPK_TYPE_INT64);

static mcupack_status describe(const mcupack_model *model, int field, uint32_t index, mcupack_tensor *tensor) {
    const mpk_interface_tensor *record = mpk_tensor_at(model, field, index);
    if (!record) return MCUPACK_WRONG_TENSOR;
    tensor->type = (mcupack_type)record->type;
    tensor->rank = record->rank;
    tensor->shape = mpk_shape_of(model, record);
    tensor->elements = mpk_element_count(record);
    tensor->scale = record->scale;
    tensor->zero_point = record->zero_point;
    return MCUPACK_OK;
}

mcupack_status mcupack_describe_input(const mcupack_model *model, uint32_t index, mcupack_tensor *tensor) {
    return describe(model, MPK_FIELD_INPUTS, index, tensor);
}

mcupack_status mcupack_describe_output(const mcupack_model *model, uint32_t index, mcupack_tensor *tensor) {
    return describe(model, MPK_FIELD_OUTPUTS, index, tensor);
}

/* `field` is a list of texts, as in packager/image/optional/texts.py. */
static const char *find_text(const mcupack_model *model, uint32_t field, uint32_t index) {
    const mpk_text_list *list = mpk_optional(model, field);
    if (!list || index >= list->count) return NULL;
    const char *texts = (const char *)model->image + mpk_header_of(model)->head_bytes + list->offset;
    return texts + ((const mpk_word *)(const void *)texts)[index];
}

const char *mcupack_label(const mcupack_model *model, uint32_t index) {
    return find_text(model, MPK_FIELD_LABELS, index);
}

const char *mcupack_feature_name(const mcupack_model *model, uint32_t index) {
    return find_text(model, MPK_FIELD_FEATURE_NAMES, index);
}
