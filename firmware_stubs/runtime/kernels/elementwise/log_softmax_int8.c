/* The logarithm of the softmax, in int8: each input's difference from the maximum, less the logarithm of the total of
   those differences' powers. */
#include "elements.h"

enum { DIFFERENCE_INTEGER_BITS = 5, TOTAL_INTEGER_BITS = 12 };
enum { BITS_BELOW_A_STEP = 22 }; /* from Q5.26 to the output's steps of 1/16 */

MPK_SMALL bool mpk_check_log_softmax_int8(const mpk_step *step) {
    return mpk_can_walk_as(step, 1, MPK_PARAM_COUNT(log_softmax_int8), MPK_TYPE_INT8, 0);
}

/* From Q12.19, at least 1, to Q5.26. The steps and their roundings are TFLite's, since they define the result. */
static MPK_NOINLINE int32_t logarithm(int32_t total) {
    const int32_t root_half = 1518500250;
    const int32_t center = 1805811301; /* 2^(-1/4) */
    const int32_t ln2 = 1488522236;
    /* With k = 2^(1/4), these are 11k / 240, 2 / k - k, k / 20 and k / 4. */
    const int32_t above = 117049297, base = 1057819769, curve = 127690142, slope = 638450708;

    /* Take out a power of two, with an exponent in quarters, that leaves the rest between sqrt(1/2) and 1. */
    uint32_t room = mpk_headroom(total);
    uint32_t lowered_room = mpk_headroom(mpk_multiply(total, root_half));
    int32_t rest = mpk_shift_left(mpk_multiply(mpk_shift_left(total, room), root_half), 1);
    int32_t other_rest = mpk_shift_left(total, lowered_room);
    if (other_rest < rest) rest = other_rest;
    int32_t quarters = lowered_room > room ? 45 - 4 * (int32_t)room : 47 - 4 * (int32_t)lowered_room;

    /* A rational function of the rest's distance from the middle of that range gives the logarithm's fraction. */
    int32_t gap = mpk_times(mpk_subtract(rest, center), 2);
    int32_t square = mpk_multiply(gap, gap);
    int32_t numerator = mpk_add(mpk_multiply(gap, rest), mpk_multiply(mpk_multiply(gap, square), above));
    int32_t series = mpk_add(mpk_add(base, gap), mpk_multiply(curve, square));
    int32_t middle = (int32_t)(((uint32_t)rest + (uint32_t)center + 1) >> 1);
    int32_t denominator = mpk_add(mpk_multiply(middle, series), mpk_multiply(slope, gap));
    int32_t inverse = mpk_shift_left(mpk_two_over_one_plus(denominator), 1);
    int32_t fraction = mpk_multiply(mpk_shift_right(numerator, 6), inverse);
    return mpk_shift_left(mpk_add(mpk_multiply(quarters * (1 << 23), ln2), fraction), 1);
}

/* In Q12.19. */
MPK_INLINE int32_t power(int32_t difference, const mpk_log_softmax_int8_params *params) {
    int32_t exponent = mpk_scaled(difference, &params->factor);
    return mpk_shift_right(mpk_exp_negative(exponent, DIFFERENCE_INTEGER_BITS), TOTAL_INTEGER_BITS);
}

MPK_SMALL void mpk_run_log_softmax_int8(const mpk_step *step) {
    const mpk_log_softmax_int8_params *params = step->params;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_PIXEL_RUNS); mpk_next_run(step, &walk);) {
        int8_t *output = walk.at[0];
        const int8_t *input = walk.at[1];
        const int8_t *end = input + walk.count;
        int32_t most = INT8_MIN;
        const int8_t *x;
        for (x = input; x != end; x++) most = *x > most ? *x : most;

        int32_t total = 0;
        for (x = input; x != end; x++)
            if (*x - most >= params->lowest_difference) total = mpk_add(total, power(*x - most, params));
        int32_t log_total = logarithm(total);

        /* At this difference or below, the result would not fit Q5.26. */
        int32_t too_low = mpk_scaled(mpk_add(log_total, INT32_MIN), &params->inverse_factor);
        while (input != end) {
            int32_t difference = *input++ - most;
            int32_t steps = INT8_MIN - INT8_MAX;
            if (difference >= params->lowest_difference && difference > too_low) {
                int32_t result = mpk_subtract(mpk_scaled(difference, &params->factor), log_total);
                steps = mpk_shift_right(result, BITS_BELOW_A_STEP);
            }
            *output++ = (int8_t)mpk_clamp(steps + INT8_MAX, INT8_MIN, INT8_MAX); /* the highest output stands for 0 */
        }
    }
}
