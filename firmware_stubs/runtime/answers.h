/* What top.c and objects.c share with MicroPython. These give no labels, which a paged model does not hold. */
#ifndef MPK_ANSWERS_H
#define MPK_ANSWERS_H

#include "runtime.h"

/* As mcupack_top, with the score as a float's bits. False where there is no answer. */
bool mpk_top(const mcupack_model *model, uint32_t *index, uint32_t *score);

/* Finds the first object from this row on. Returns the row after it, or 0 where there is none. */
uint32_t mpk_next_object(const mcupack_model *model, uint32_t row, uint16_t width, uint16_t height,
                         mcupack_object *object);

#endif
