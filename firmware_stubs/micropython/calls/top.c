/* The best class, and where its label lies. top.py is the other side. */
#include "../native.h"
#include "answers.h"

/* With an array for the score, it returns the best class. With None, the argument is a class: it returns where in the
   image the labels start, or 0 if that class has none. */
int32_t mpk_call_top(mpk_session *session, uint32_t argument, const mpk_object *objects) {
    const mcupack_model *model = mpk_model_of(session);
    mpk_word *result = mpk_results(objects, 1);
    if (!result) {
        const mpk_text_list *labels = mpk_optional(model, MPK_FIELD_LABELS);
        return labels && argument < labels->count ? (int32_t)(mpk_header_of(model)->head_bytes + labels->offset) : 0;
    }
    uint32_t index;
    uint32_t score;
    if (!mpk_top(model, &index, &score)) return CANNOT_RUN;
    *result = score;
    return (int32_t)index;
}
