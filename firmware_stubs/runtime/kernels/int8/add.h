/* What the layouts of int8 sums share. Their params start with an mpk_addition_params. */
#ifndef MPK_ADD_H
#define MPK_ADD_H

#include "../fixed_point.h"
#include "params.h"

/* Whether the layer takes two int8 inputs to an output of their shape, with this many params. */
bool mpk_is_addition(const mpk_step *step, uint32_t param_count);

int8_t mpk_add_element(const mpk_addition_params *params, int32_t first, int32_t second);

#endif
