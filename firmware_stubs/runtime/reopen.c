/* Lets models take turns in one arena, without checking an image again at each turn. */
#include "runtime.h"

MPK_STATIC_ASSERT(context_fits_its_copy, sizeof(mcupack_model) <= sizeof(((mcupack_opened *)0)->context));

static void copy_context(void *to, const void *from) {
    for (uint32_t word = 0; word < sizeof(mcupack_model) / 4; word++)
        ((mpk_word *)to)[word] = ((const mpk_word *)from)[word];
}

void mcupack_remember(mcupack_model *model, mcupack_opened *opened) {
    opened->model = model;
    copy_context(opened->context, model);
}

/* Opening leaves nothing in the arena but the context, which never changes, and fresh state. */
mcupack_model *mcupack_reopen(const mcupack_opened *opened) {
    copy_context(opened->model, opened->context);
    mcupack_reset(opened->model);
    return opened->model;
}
