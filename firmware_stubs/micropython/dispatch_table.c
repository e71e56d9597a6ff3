/* Stands in for runtime/dispatch.c on Xtensa, for which the host has no compiler. There the host links the model's
   kernels from prebuilt sections, and writes the tables of them. The emulated loader is linked in the same way. */
#include "frames/converter.h"
#include "frames/feed.h"
#include "push.h"

/* Whole words, since an ESP32 cannot read single bytes from where code lies. */
typedef struct {
    uint32_t layout;
    bool (*check)(const mpk_step *step);
    void (*run)(const mpk_step *step);
} kernel;

extern const kernel mpk_kernels[]; /* ends with layout 0 */
/* The same without the wrapping layouts, and without the composite ones too, so that the stack has a bound. */
extern const kernel mpk_unpacked_kernels[];
extern const kernel mpk_inner_kernels[];

static const kernel *find_kernel(const kernel *table, uint32_t layout) {
    for (const kernel *each = table; each->layout; each++)
        if (each->layout == layout) return each;
    return NULL;
}

bool mpk_has_layout(uint32_t layout) {
    return find_kernel(mpk_kernels, layout) != NULL;
}

bool mpk_check_layout(const mpk_step *step) {
    const kernel *found = find_kernel(mpk_kernels, step->layer->layout);
    return found && found->check(step);
}

void mpk_run_layout(const mpk_step *step) {
    find_kernel(mpk_kernels, step->layer->layout)->run(step);
}

bool mpk_check_unpacked_layout(const mpk_step *inner) {
    const kernel *found = find_kernel(mpk_unpacked_kernels, inner->layer->layout);
    return found && found->check(inner);
}

void mpk_call_unpacked_layout(const mpk_step *inner) {
    find_kernel(mpk_unpacked_kernels, inner->layer->layout)->run(inner);
}

bool mpk_check_inner_layout(const mpk_step *inner) {
    const kernel *found = find_kernel(mpk_inner_kernels, inner->layer->layout);
    return found && found->check(inner);
}

void mpk_call_inner_layout(const mpk_step *inner) {
    find_kernel(mpk_inner_kernels, inner->layer->layout)->run(inner);
}

/* All the doors to optional parts stand open. */

const void *mpk_optional(const mcupack_model *model, uint32_t field) {
    return mpk_find_optional(model, field);
}

bool mpk_can_read_optional_fields(const mcupack_model *model, bool head_only) {
    return mpk_optional_fields_are_sound(model, head_only);
}

bool mpk_awaits_rows(const mcupack_model *model) {
    return mpk_feeding_source(model) != MPK_NO_SOURCE;
}

mcupack_status mpk_begin_whole_frame_if_held(mcupack_model *model, uint32_t bytes, uint32_t width, uint32_t height,
                                             uint32_t format) {
    return mpk_begin_whole_frame(model, bytes, width, height, format);
}

int32_t mpk_feed_rows_if_held(mcupack_model *model, const void *rows, uint32_t bytes) {
    return mcupack_feed_rows(model, rows, bytes);
}

bool mpk_frames_pass_if_held(const mcupack_model *model) {
    return mpk_frame_probes_hold(model);
}

int32_t mpk_feed_stored_if_held(mcupack_model *model, bool begins, const uint8_t *values, uint32_t bytes) {
    return mpk_feed_stored(model, begins, values, bytes);
}

int32_t mpk_push_if_held(mcupack_model *model, const void *values, uint32_t count, uint32_t type) {
    return mpk_push(model, values, count, type);
}

bool mpk_lacks_result_if_held(const mcupack_model *model) {
    return mpk_lacks_result(model);
}
