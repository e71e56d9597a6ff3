/* From a layout's id to its kernel. The linker drops the kernels that a trimmed build does not name here.

   This is the only file that differs from one model's build to another's. micropython/dispatch_table.c stands in for
   it where nothing is compiled, so a function that is added here is added there too. */
#include "frames/converter.h"
#include "frames/feed.h"
#include "push.h"

/* Whether this build holds a layout: bit id % 32 of MPK_LAYOUTS_n, where n is id / 32. It is a constant expression, so
   even a compiler that does not optimize leaves out the calls that it rules out. */
#define IN_WORD(id, n) ((id) / 32 == n && (MPK_LAYOUTS_##n & 1u << (id) % 32) != 0)
#define HELD(id) (IN_WORD(id, 0) || IN_WORD(id, 1) || IN_WORD(id, 2) || IN_WORD(id, 3))

bool mpk_has_layout(uint32_t layout) {
#define MPK_LAYOUT(id, name) \
    if (HELD(id) && layout == id) return true;
#include "kernels/layouts.h"
#undef MPK_LAYOUT
    return false;
}

bool mpk_check_layout(const mpk_step *step) {
    switch (step->layer->layout) {
#define MPK_LAYOUT(id, name) \
    case id:                 \
        return HELD(id) && mpk_check_##name(step);
#include "kernels/layouts.h"
#undef MPK_LAYOUT
    }
    return false;
}

void mpk_run_layout(const mpk_step *step) {
    MPK_ASSERT(step->first_row < step->end_row && step->end_row <= step->layer->rows);
    MPK_ASSERT(step->first_block <= step->end_block && step->end_block <= step->layer->block_count);
    switch (step->layer->layout) {
#define MPK_LAYOUT(id, name)                \
    case id:                                \
        if (HELD(id)) mpk_run_##name(step); \
        break;
#include "kernels/layouts.h"
#undef MPK_LAYOUT
    }
}

/* Some layouts run others. Each level has a dispatch of its own, so that no function calls itself and the stack has a
   bound:

       mpk_run_layout -> a wrapping layout -> mpk_call_unpacked_layout -> a composite one -> mpk_call_inner_layout */
#define IS_PACKED(id) \
    ((id) == MPK_ID_OF_packed_bits || (id) == MPK_ID_OF_packed_codes || (id) == MPK_ID_OF_packed_floats)
#define IS_WRAPPING(id) (IS_PACKED(id) || (id) == MPK_ID_OF_in_passes || (id) == MPK_ID_OF_in_ram)
#define IS_COMPOSITE(id) ((id) == MPK_ID_OF_scan || (id) == MPK_ID_OF_phases)
#define HELD_INNER(id) (!IS_COMPOSITE(id) && !IS_WRAPPING(id) && HELD(id))

MPK_SMALL bool mpk_check_inner_layout(const mpk_step *inner) {
    switch (inner->layer->layout) {
#define MPK_LAYOUT(id, name) \
    case id:                 \
        return HELD_INNER(id) && mpk_check_##name(inner);
#include "kernels/layouts.h"
#undef MPK_LAYOUT
    }
    return false;
}

MPK_NOINLINE void mpk_call_inner_layout(const mpk_step *inner) {
    switch (inner->layer->layout) {
#define MPK_LAYOUT(id, name)                       \
    case id:                                       \
        if (HELD_INNER(id)) mpk_run_##name(inner); \
        break;
#include "kernels/layouts.h"
#undef MPK_LAYOUT
    }
}

MPK_SMALL bool mpk_check_unpacked_layout(const mpk_step *inner) {
    if (HELD(MPK_ID_OF_scan) && inner->layer->layout == MPK_ID_OF_scan) return mpk_check_scan(inner);
    if (HELD(MPK_ID_OF_phases) && inner->layer->layout == MPK_ID_OF_phases) return mpk_check_phases(inner);
    return mpk_check_inner_layout(inner);
}

void mpk_call_unpacked_layout(const mpk_step *inner) {
    if (HELD(MPK_ID_OF_scan) && inner->layer->layout == MPK_ID_OF_scan)
        mpk_run_scan(inner);
    else if (HELD(MPK_ID_OF_phases) && inner->layer->layout == MPK_ID_OF_phases)
        mpk_run_phases(inner);
    else
        mpk_call_inner_layout(inner);
}

/* Doors to the parts that only some models need. In a build without such a model, they leave those parts unlinked. */

const void *mpk_optional(const mcupack_model *model, uint32_t field) {
    return MPK_READS_OPTIONAL_FIELDS ? mpk_find_optional(model, field) : NULL;
}

bool mpk_can_read_optional_fields(const mcupack_model *model, bool head_only) {
    return !MPK_READS_OPTIONAL_FIELDS || mpk_optional_fields_are_sound(model, head_only);
}

int32_t mpk_push_if_held(mcupack_model *model, const void *values, uint32_t count, uint32_t type) {
    return HELD(MPK_ID_OF_intake) ? mpk_push(model, values, count, type) : -MCUPACK_WRONG_TENSOR;
}

bool mpk_lacks_result_if_held(const mcupack_model *model) {
    return HELD(MPK_ID_OF_intake) && mpk_lacks_result(model);
}

int32_t mpk_feed_stored_if_held(mcupack_model *model, bool begins, const uint8_t *values, uint32_t bytes) {
    return HELD(MPK_ID_OF_feed) ? mpk_feed_stored(model, begins, values, bytes) : -MCUPACK_NEEDS_FEED_ROWS;
}

bool mpk_awaits_rows(const mcupack_model *model) {
    return HELD(MPK_ID_OF_feed) && mpk_feeding_source(model) != MPK_NO_SOURCE;
}

mcupack_status mpk_begin_whole_frame_if_held(mcupack_model *model, uint32_t bytes, uint32_t width, uint32_t height,
                                             uint32_t format) {
    return HELD(MPK_ID_OF_feed) ? mpk_begin_whole_frame(model, bytes, width, height, format) : MCUPACK_MALFORMED;
}

int32_t mpk_feed_rows_if_held(mcupack_model *model, const void *rows, uint32_t bytes) {
    return HELD(MPK_ID_OF_feed) ? mcupack_feed_rows(model, rows, bytes) : -MCUPACK_MALFORMED;
}

bool mpk_frames_pass_if_held(const mcupack_model *model) {
    return !MPK_TESTS_FRAMES || mpk_frame_probes_hold(model);
}
