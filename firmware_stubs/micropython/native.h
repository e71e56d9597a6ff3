/* What native.c shares with the files beside it. */
#ifndef MPK_NATIVE_H
#define MPK_NATIVE_H

#include "native_interface.h"
#include "runtime.h"

/* How far a push has come, while it waits for a page. */
typedef struct {
    uint32_t items_taken;
    uint32_t results;
    bool met_wrong_values;
} mpk_pushing;

/* What is kept for a model. The arena follows it, at SESSION_BYTES. */
typedef struct {
    const uint8_t *image; /* its head alone, where there is a page */
    const uint8_t *page;
    uint32_t image_bytes;
    uint32_t page_bytes; /* 0 where the whole image is in memory */
    mpk_pager pager;
    mpk_step step;
    mpk_pushing pushing;
} mpk_session;

MPK_INLINE mcupack_model *mpk_model_of(mpk_session *session) {
    return (mcupack_model *)(void *)((uint8_t *)session + SESSION_BYTES);
}

/* A MicroPython object, as the firmware passes it. */
typedef uintptr_t mpk_object;

/* A small int n travels as 2n + 1. */
MPK_INLINE intptr_t mpk_small_int(mpk_object object) {
    return (intptr_t)object >> 1;
}

/* Readies an inference, or with `checking` a self-test. */
void mpk_session_rewind(mpk_session *session, bool checking);

/* Runs to the end of the inference and returns 0, or until it needs a page and returns that page's bytes. */
int32_t mpk_session_run(mpk_session *session);

/* The operations of values.c. */
int32_t mpk_set_real(mpk_session *session, uint32_t number, const mpk_object *objects);
int32_t mpk_get_real(mpk_session *session, uint32_t number, const mpk_object *objects);

/* The items of a call's first object, if that is an array of at least so many floats. Otherwise NULL. */
void *mpk_results(const mpk_object *objects, uint32_t count);

/* The calls of packager/image/calls.py. `objects` are what mcupack.py passed after the argument. The result must fit
   31 bits. In the code of a model that a call does not serve, mpk_call_absent stands in for it. */
typedef int32_t mpk_call(mpk_session *session, uint32_t argument, const mpk_object *objects);

mpk_call mpk_call_absent;
#define MPK_CALL(operation, function) mpk_call function;
MPK_CALLS
#undef MPK_CALL

#endif
