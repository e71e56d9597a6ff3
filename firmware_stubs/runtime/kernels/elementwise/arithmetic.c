/* Integer arithmetic on two operands that broadcast: any operation, and quick forms of the common int8 ones. */
#include "elements.h"

/* A sum, a difference or its square, from inputs less their zero points. */
static MPK_NOINLINE int32_t on_common_scale(int32_t a, int32_t b, const mpk_operation_params *params) {
    a = mpk_scaled((int32_t)((uint32_t)a << (params->left_shift & 31)), &params->first_factor);
    b = mpk_scaled((int32_t)((uint32_t)b << (params->left_shift & 31)), &params->second_factor);
    int32_t result = params->operation == MPK_OPERATION_ADD ? mpk_add(a, b) : mpk_subtract(a, b);
    if (params->operation == MPK_OPERATION_SQUARED_DIFFERENCE) result = mpk_times(result, result);
    return mpk_scaled(result, &params->binary.result_factor);
}

/* Shifts both as far left as they go, and multiplies a by the inverse of b. The last rescaling undoes the shifts.
   Division by zero saturates, and 0 / 0 is 0. */
static MPK_NOINLINE MPK_SMALL int32_t quotient(int32_t a, int32_t b, const mpk_binary_params *params) {
    if (b == 0) return mpk_times(a, 255);
    if (b < 0) {
        a = mpk_subtract(0, a);
        b = mpk_subtract(0, b);
    }
    uint32_t a_room = mpk_headroom(a < 0 ? ~a : a);
    uint32_t b_room = mpk_headroom(b);
    uint32_t b_fraction = ((uint32_t)b << b_room << 1) & INT32_MAX; /* what follows its highest one */
    int32_t inverse = mpk_shift_left(mpk_two_over_one_plus((int32_t)b_fraction), 1);
    int32_t shift = mpk_add(params->result_factor.shift, (int32_t)b_room - 30 - (int32_t)a_room);
    int32_t ratio = mpk_multiply((int32_t)((uint32_t)a << a_room), inverse);
    return mpk_rescale(ratio, params->result_factor.multiplier, shift);
}

MPK_INLINE int32_t combined(int32_t a, int32_t b, const mpk_operation_params *params) {
    int32_t operation = params->operation;
    if (operation <= MPK_OPERATION_SQUARED_DIFFERENCE) return on_common_scale(a, b, params);
    if (operation >= MPK_OPERATION_MINIMUM) {
        bool wants_lower = operation == MPK_OPERATION_MINIMUM;
        return (a < b) == wants_lower ? a : b;
    }
    if (operation == MPK_OPERATION_DIVIDE) return quotient(a, b, &params->binary);
    if (operation == MPK_OPERATION_PRELU && a >= 0) return mpk_scaled(a, &params->first_factor);
    return mpk_scaled(mpk_times(a, b), &params->binary.result_factor);
}

MPK_SMALL bool mpk_check_arithmetic(const mpk_step *step) {
    return mpk_can_walk(step, 2, MPK_PARAM_COUNT(arithmetic)) &&
           (uint32_t)MPK_PARAMS(step, arithmetic)->exact.operation <= MPK_OPERATION_MAXIMUM;
}

MPK_INLINE int32_t load_narrow(const void *at, const mpk_operand *operand) {
    return mpk_is_byte_type(operand->type) ? *(const int8_t *)at : *(const mpk_half *)at;
}

MPK_SMALL void mpk_run_arithmetic(const mpk_step *step) {
    const mpk_operation_params *params = &MPK_PARAMS(step, arithmetic)->exact;
    const mpk_operand *operands = step->operands;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        uint8_t *output = walk.at[0];
        const uint8_t *first = walk.at[1];
        const uint8_t *second = walk.at[2];
        for (uint32_t left = walk.count; left; left--) {
            int32_t a = mpk_subtract(load_narrow(first, operands + 1), params->binary.first_zero);
            int32_t b = mpk_subtract(load_narrow(second, operands + 2), params->binary.second_zero);
            mpk_store(output, operands->type, mpk_limited(combined(a, b, params), &params->binary.limits));
            output += walk.stride[0];
            first += walk.stride[1];
            second += walk.stride[2];
        }
    }
}

MPK_SMALL bool mpk_check_sum_int8(const mpk_step *step) {
    return mpk_can_walk_as(step, 2, MPK_PARAM_COUNT(sum_int8), MPK_TYPE_INT8, 0) &&
           MPK_PARAMS(step, sum_int8)->fraction_bits < 32;
}

/* The two loops below only saturate, and this narrows a run to the layer's range. Few int8 layers need it, since a zero
   point of -128 does the work of a RELU. */
static MPK_NOINLINE void narrow_run(const mpk_walk *walk, const mpk_output_limits *limits) {
    int32_t low = mpk_add(limits->lowest, limits->zero);
    int32_t high = mpk_add(limits->highest, limits->zero);
    int8_t *output = walk->at[0];
    MPK_NO_UNROLL
    for (int8_t *end = output + walk->count; output != end; output++) *output = (int8_t)mpk_clamp(*output, low, high);
}

MPK_INLINE bool is_narrow(const mpk_output_limits *limits) {
    return mpk_add(limits->lowest, limits->zero) > INT8_MIN || mpk_add(limits->highest, limits->zero) < INT8_MAX;
}

/* Goes on from `done` outputs up to a sum that lies too near a tie. Returns how many are done then. */
static MPK_NOINLINE uint32_t sure_sums(const mpk_walk *walk, uint32_t done, const mpk_sum_int8_params *params) {
    uint32_t first_stride = walk->stride[1];
    uint32_t second_stride = walk->stride[2];
    int8_t *output = (int8_t *)walk->at[0] + done;
    int8_t *end = (int8_t *)walk->at[0] + walk->count;
    const int8_t *first = (int8_t *)walk->at[1] + done * first_stride;
    const int8_t *second = (int8_t *)walk->at[2] + done * second_stride;
    /* Any store of a byte might change the params, for all that the compiler knows. So they are read once, here. */
    int32_t first_weight = params->first_weight;
    int32_t second_weight = params->second_weight;
    int32_t offset = params->offset;
    uint32_t bits = params->fraction_bits;
    uint32_t fraction_mask = (1u << bits) - 1;
    uint32_t doubt = params->doubt;
    MPK_NO_UNROLL
    for (; output != end; first += first_stride, second += second_stride) {
        int32_t sum = mpk_add(mpk_add(offset, mpk_times(first_weight, *first)), mpk_times(second_weight, *second));
        if (((uint32_t)sum & fraction_mask) < doubt) break;
        *output++ = (int8_t)mpk_to_int8(sum >> bits);
    }
    return (uint32_t)(output - (int8_t *)walk->at[0]);
}

/* Three roundings define the result, but they matter only next to a tie. So runs of estimates take turns with single
   elements that are worked out in full. */
MPK_SMALL void mpk_run_sum_int8(const mpk_step *step) {
    const mpk_sum_int8_params *params = step->params;
    const mpk_binary_params *binary = &params->exact.binary;
    bool narrows = is_narrow(&binary->limits);
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        for (uint32_t done = 0;; done++) {
            done = sure_sums(&walk, done, params);
            if (done >= walk.count) break;
            int32_t a = mpk_subtract(((int8_t *)walk.at[1])[done * walk.stride[1]], binary->first_zero);
            int32_t b = mpk_subtract(((int8_t *)walk.at[2])[done * walk.stride[2]], binary->second_zero);
            ((int8_t *)walk.at[0])[done] = (int8_t)mpk_limited(on_common_scale(a, b, &params->exact), &binary->limits);
        }
        if (narrows) narrow_run(&walk, &binary->limits);
    }
}

MPK_SMALL bool mpk_check_product_int8(const mpk_step *step) {
    if (!mpk_can_walk_as(step, 2, MPK_PARAM_COUNT(product_int8), MPK_TYPE_INT8, 0)) return false;
    int32_t shift = MPK_PARAMS(step, product_int8)->binary.result_factor.shift;
    return shift >= -22 && shift <= -1;
}

/* A product has 16 bits and a sign, so with the multiplier in two signed halves nothing needs 64 bits. */
void mpk_run_product_int8(const mpk_step *step) {
    const mpk_binary_params *params = &MPK_PARAMS(step, product_int8)->binary;
    int32_t first_zero = (int8_t)params->first_zero;
    int32_t second_zero = (int8_t)params->second_zero;
    int32_t zero = (int8_t)params->limits.zero;
    int32_t bits = -params->result_factor.shift;
    int32_t lower = (int16_t)params->result_factor.multiplier;
    int32_t upper = (params->result_factor.multiplier >> 16) + (lower < 0 ? 1 : 0);
    int32_t offset = (2 * zero + 1) * (1 << (bits - 1)); /* the zero point and a half, before the shift */
    bool narrows = is_narrow(&params->limits);
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        int8_t *output = walk.at[0];
        int8_t *end = output + walk.count;
        const int8_t *first = walk.at[1];
        const int8_t *second = walk.at[2];
        uint32_t first_stride = walk.stride[1];
        uint32_t second_stride = walk.stride[2];
        MPK_NO_UNROLL
        for (; output != end; first += first_stride, second += second_stride) {
            int32_t product = (*first - first_zero) * (*second - second_zero);
            int32_t scaled = (product * upper + ((product * lower) >> 16) + (1 << 14)) >> 15; /* as mpk_multiply */
            int32_t lowered = scaled + (scaled >> 31); /* by 1 if it is negative, so that ties go away from zero */
            *output++ = (int8_t)mpk_to_int8((lowered + offset) >> bits);
        }
        if (narrows) narrow_run(&walk, &params->limits);
    }
}
