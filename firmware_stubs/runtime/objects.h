/* What mcupack_objects shares with MicroPython's objects(). */
#ifndef MPK_RUNTIME_OBJECTS_H
#define MPK_RUNTIME_OBJECTS_H

#include "runtime.h"

/* Finds the first object from this row on, and fills in all of it but the label, which a paged model does not hold.
   Returns the row after it, or 0 where there is none. */
uint32_t mpk_next_object(const mcupack_model *model, uint32_t row, uint16_t width, uint16_t height,
                         mcupack_object *object);

#endif
