/* The runtime as one MicroPython function: call(session >> 16, session & 0xFFFF, operation, argument, ...) -> int.

   It calls nothing in the firmware, so it suits every build for its core. An address may not fit a small int, hence the
   halves. A board keeps native code from earlier pushes, so the operations and the first four fields of the session
   belong to the stored format. packager/deploy/micropython/native_interface.py says what each operation does. */
#include "native.h"

MPK_STATIC_ASSERT(session_fits_before_the_arena, sizeof(mpk_session) <= SESSION_BYTES);

void mpk_session_rewind(mpk_session *self, bool checking) {
    mpk_pager *pager = &self->pager;
    /* Volatile, or the compiler would make this a call of memset. */
    volatile mpk_word *words = (mpk_word *)(void *)pager;
    for (uint32_t index = 0; index < sizeof *pager / sizeof *words; index++) words[index] = 0;
    pager->checking = checking;
}

int32_t mpk_session_run(mpk_session *self) {
    mcupack_model *model = mpk_model_of(self);
    if (self->page_bytes) {
        int state = mpk_run_paged(model, &self->pager, self->page, self->page_bytes);
        if (state == MPK_CANNOT_PAGE) return CANNOT_RUN;
        return state == MPK_NEEDS_PAGE ? (int32_t)self->pager.bytes : 0;
    }
    while (mpk_next_step(model, &self->pager.cursor, &self->step)) {
        mpk_run_layout(&self->step);
        if (self->pager.checking) self->pager.checksum += mpk_step_checksum(model, &self->step);
    }
    mpk_mark_inputs(model);
    return 0;
}

/* Sets the step up for as many of its remaining blocks as the page holds. Returns their bytes: 0 if none remain. */
static int32_t ask_for_blocks(mpk_session *self) {
    mpk_step *step = &self->step;
    const mpk_layer *layer = step->layer;
    uint32_t constants = mpk_header_of(mpk_model_of(self))->head_bytes + layer->constants;
    uint32_t bytes = 0;
    step->blocks = self->page;
    step->end_block = step->first_block;
    while (step->end_block < layer->block_count && bytes + layer->block_bytes <= self->page_bytes) {
        bytes += layer->block_bytes;
        step->end_block++;
    }
    self->pager.offset = constants + step->first_block * layer->block_bytes;
    self->pager.bytes = bytes;
    return (int32_t)bytes;
}

/* Runs to the end of one step, or until it needs a page. */
static int32_t run_step(mpk_session *self) {
    mpk_step *step = &self->step;
    if (self->pager.bytes) { /* the page that we asked for has come */
        mpk_run_layout(step);
        step->first_block = step->end_block;
        return ask_for_blocks(self);
    }
    if (!mpk_next_step(mpk_model_of(self), &self->pager.cursor, step)) return 0;
    if (self->page_bytes && step->layer->block_count) return ask_for_blocks(self);
    mpk_run_layout(step);
    return 0;
}

int32_t mpk_call_absent(mpk_session *self, uint32_t argument, const mpk_object *objects) {
    (void)self;
    (void)argument;
    (void)objects;
    return CANNOT_RUN;
}

/* The operations that start or continue an inference leave the switch, and run it. */
static int32_t perform(mpk_session *self, uint32_t operation, uint32_t argument, const mpk_object *objects) {
    mcupack_model *model = mpk_model_of(self);
    switch (operation) {
    case OPEN:
        return mpk_open(self->image, self->image_bytes, self->page_bytes, model, argument, &model);
    case FIELD:
        return (int32_t)model->fields[argument];
    case RESET:
        mcupack_reset(model);
        return 0;
    case START:
        if (mcupack_check_inputs(model) != MCUPACK_OK) return NO_NEW_INPUT;
        mpk_session_rewind(self, false);
        break;
    case START_SELF_TEST:
        mpk_self_test_begin(model);
        mpk_session_rewind(self, true);
        break;
    case CONTINUE:
        break;
    case REWIND:
        mpk_session_rewind(self, false);
        return 0;
    case END_SELF_TEST:
        return mpk_self_test_end(model, self->pager.checksum);
    case CHECK_PAGE:
        self->pager.checksum = mpk_crc32(self->pager.checksum, self->page, argument);
        return self->pager.checksum != mpk_header_of(model)->constants_checksum;
    case PAGE_OFFSET:
        return (int32_t)self->pager.offset;
    case STEP:
        return run_step(self);
    case SET_REAL:
        return mpk_set_real(self, argument, objects);
    case GET_REAL:
        return mpk_get_real(self, argument, objects);
#define MPK_CALL(operation, function) \
    case operation:                   \
        return function(self, argument, objects);
        MPK_CALLS
#undef MPK_CALL
    default:
        return CANNOT_RUN;
    }
    return mpk_session_run(self);
}

static mpk_object to_small_int(int32_t value) {
    return ((uintptr_t)(intptr_t)value << 1) | 1;
}

mpk_object mpk_native_entry(void *function, size_t count, size_t keywords, const mpk_object *arguments) {
    (void)function;
    (void)count;
    (void)keywords;
    uintptr_t address = (uintptr_t)mpk_small_int(arguments[0]) << 16 | (uintptr_t)mpk_small_int(arguments[1]);
    uint32_t operation = (uint32_t)mpk_small_int(arguments[2]);
    uint32_t argument = (uint32_t)mpk_small_int(arguments[3]);
    return to_small_int(perform((mpk_session *)address, operation, argument, arguments + 4));
}
