/* What an image says about itself. */
#include "runtime.h"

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
