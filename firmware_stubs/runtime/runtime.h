/* What the runtime's own files, the loader and the MicroPython module share. It is no public API.

   To learn the runtime, read image.fbs, and then these in order:

       validate.c, model.c    check an image, and open it
       schedule.c             decides which rows of which layer run next: a *step*
       dispatch.c, kernel.h   hand a step to the kernel for its layer's layout, which lies in kernels/
       inputs.c, self_test.c  notice an input that was not written, and a result that is wrong

   The other files serve only some programs or models, and the linker drops them elsewhere. */
#ifndef MPK_RUNTIME_H
#define MPK_RUNTIME_H

#include "kernel.h"
#include "mcupack.h"

/* The *context*, which takes the first MPK_CONTEXT_BYTES of the arena. */
struct mcupack_model {
    const uint8_t *image;
    uint32_t fields[MPK_FIELD_PROBES + 1]; /* where each starts in the image; a vector's length is the word before */
    uint32_t marked_ends;                  /* see inputs.c */
};

/* A field of the image's root table: the header, or a vector's first element. */
#define MPK_FIELD(model, field, type) ((const type *)(const void *)((model)->image + (model)->fields[field]))

MPK_INLINE uint32_t mpk_length(const mcupack_model *model, int field) {
    return MPK_FIELD(model, field, uint32_t)[-1];
}

MPK_INLINE const mpk_header *mpk_header_of(const mcupack_model *model) {
    return MPK_FIELD(model, MPK_FIELD_HEADER, mpk_header);
}

MPK_INLINE bool mpk_has_bit(uint32_t mask, uint32_t bit) {
    return mask >> bit & 1;
}

/* An input or an output, as `field` says. NULL past the last one. */
MPK_INLINE const mpk_interface_tensor *mpk_tensor_at(const mcupack_model *model, int field, uint32_t index) {
    return index < mpk_length(model, field) ? MPK_FIELD(model, field, mpk_interface_tensor) + index : NULL;
}

MPK_INLINE void *mpk_values_of(const mcupack_model *model, const mpk_interface_tensor *tensor) {
    return (uint8_t *)(uintptr_t)model + tensor->offset;
}

MPK_INLINE const uint32_t *mpk_shape_of(const mcupack_model *model, const mpk_interface_tensor *tensor) {
    return MPK_FIELD(model, MPK_FIELD_PARAMS, uint32_t) + tensor->first_dimension;
}

/* The first struct of an optional field, or NULL where the image has none. It searches the root table each time, so a
   loop should not call it. A vector's length is the word before it. */
const void *mpk_optional(const mcupack_model *model, uint32_t field);

/* As zlib's crc32: pass 0, or the result for the bytes that came before. */
uint32_t mpk_crc32(uint32_t crc, const void *data, uint32_t bytes);

/* Validates an image and fills `model`. With `head_only`, the constants need not be there and go unchecked. */
mcupack_status mpk_parse(const uint8_t *image, uint32_t available, bool head_only, mcupack_model *model,
                         mcupack_info *info);

/* As mcupack_open, with the same choice. */
mcupack_status mpk_open(const void *image, uint32_t available, bool head_only, void *arena, uint32_t arena_bytes,
                        mcupack_model **model);

/* What validate.c shares with validate_optional.c. A range is sound if it starts on a word and ends by `end`. */
bool mpk_aligned_within(uint32_t start, uint32_t bytes, uint32_t end);
bool mpk_in_arena(const mcupack_model *model, uint32_t offset, uint32_t bytes);
bool mpk_optional_field_fits(const mcupack_model *model, uint32_t field, uint32_t element_bytes);

/* Whether the optional fields are sound, or this build ignores them. */
bool mpk_can_read_optional_fields(const mcupack_model *model, bool head_only);

/* What that and mpk_optional call, in a build that reads optional fields. */
bool mpk_optional_fields_are_sound(const mcupack_model *model, bool head_only);
const void *mpk_find_optional(const mcupack_model *model, uint32_t field);

/* Decides, once, where the inputs get the marks that mcupack_check_inputs looks for. */
void mpk_choose_marks(mcupack_model *model);

/* Marks the inputs that a run consumes. Whoever takes the steps itself calls this after the last. */
void mpk_mark_inputs(mcupack_model *model);

/* The kernels that this build holds. */
bool mpk_has_layout(uint32_t layout);
bool mpk_check_layout(const mpk_step *step);
void mpk_run_layout(const mpk_step *step);

/* A place in the schedule. All zeros is the start. */
typedef struct {
    uint32_t loop, iteration;
    uint32_t first_layer; /* of the loop */
    uint32_t position;    /* of the next layer, within the loop */
} mpk_cursor;

/* Field by field, since an initializer may become a call to memset, or a read of constant data. */
MPK_INLINE void mpk_rewind(mpk_cursor *cursor) {
    cursor->loop = cursor->iteration = cursor->first_layer = cursor->position = 0;
}

/* Fills in all of `step` that the layer alone decides, taking the constants from the image. */
void mpk_describe_layer(const mcupack_model *model, uint32_t index, mpk_step *step);

/* The rows that a layer's pace has made due before this iteration of its loop, as if its rows had no ends. */
MPK_INLINE int32_t mpk_progress(const mpk_layer *layer, uint32_t iteration) {
    return ((int32_t)(iteration * layer->rate) - layer->lag) >> layer->rate_shift;
}

/* Moves to the next step that has rows, for mpk_run_layout to run. False at the end of the inference. */
bool mpk_next_step(mcupack_model *model, mpk_cursor *cursor, mpk_step *step);

/* The self-test in parts: begin, add up mpk_step_checksum after each step, end. */
void mpk_self_test_begin(mcupack_model *model);
uint32_t mpk_step_checksum(const mcupack_model *model, const mpk_step *step);
mcupack_status mpk_self_test_end(mcupack_model *model, uint32_t checksum);

/* The part of it that converts frames, in a build that holds that. */
bool mpk_frames_pass_if_held(const mcupack_model *model);

/* An inference on a model opened from its head alone. Start with all zeros but `checking`. */
typedef struct {
    uint32_t offset, bytes; /* the part of the image that the page must hold at the next call */
    uint32_t checking;      /* set by the caller for a self-test */
    uint32_t checksum;      /* of a self-test, so far */
    uint32_t next_block;    /* of a layer that is split */
    uint32_t loops_held_back; /* at the end of the schedule; set by the caller for a stream */
    mpk_cursor cursor;
} mpk_pager;

enum {
    MPK_CANNOT_PAGE = -1, /* the image was not planned for paging, or the page is too small for it */
    MPK_PAGING_DONE = 0,
    MPK_NEEDS_PAGE = 1, /* the pager says which */
};

/* Runs as far as the page allows, and returns one of the above. `page` is aligned to 4 bytes. Before the first call of
   an inference, ask mcupack_check_inputs. */
int mpk_run_paged(mcupack_model *model, mpk_pager *pager, const uint8_t *page, uint32_t page_bytes);

#endif
