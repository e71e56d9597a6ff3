/* Softmax in int16 and float32. Both find a pixel's maximum, keep the powers of the differences from it in the output,
   and then divide those by their total. */
#include "elements.h"

enum { TABLE_LENGTH = 513, BITS_BETWEEN_ENTRIES = 7 };

MPK_SMALL bool mpk_check_softmax_int16(const mpk_step *step) {
    return mpk_can_walk_as(step, 1, MPK_PARAM_COUNT(softmax_int16), MPK_TYPE_INT16, 2 * TABLE_LENGTH * sizeof(int16_t));
}

/* A table spans the whole range of an int16. */
static MPK_NOINLINE MPK_SMALL int32_t interpolate(const int16_t *table, int32_t x) {
    const int32_t spacing = 1 << BITS_BETWEEN_ENTRIES;
    x = mpk_clamp(x, INT16_MIN, INT16_MAX);
    const int16_t *below = table + (TABLE_LENGTH / 2 + (x >> BITS_BETWEEN_ENTRIES));
    return below[0] + (((below[1] - below[0]) * (x & (spacing - 1)) + spacing / 2) >> BITS_BETWEEN_ENTRIES);
}

MPK_SMALL void mpk_run_softmax_int16(const mpk_step *step) {
    const int16_t *powers = (const void *)step->blocks;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_PIXEL_RUNS); mpk_next_run(step, &walk);) {
        mpk_half *output = walk.at[0];
        const mpk_half *input = walk.at[1];
        const mpk_half *end = output + walk.count;
        int32_t most = INT16_MIN;
        for (uint32_t index = 0; index < walk.count; index++) most = input[index] > most ? input[index] : most;

        int32_t total = 0;
        for (mpk_half *power = output; power != end; power++) {
            int32_t difference = mpk_scaled(*input++ - most, &MPK_PARAMS(step, softmax_int16)->factor);
            *power = (int16_t)interpolate(powers, mpk_add(difference, INT16_MAX)); /* 0 is at the table's end */
            total = mpk_add(total, *power);
        }

        /* Shift the total to 1 + x, with 16 fraction bits. The middle of the table of inverses is at 1.5. */
        uint32_t room = mpk_headroom(total);
        int32_t one_plus_x = mpk_shift_right(mpk_shift_left(total, room), 14);
        int32_t inverse = interpolate(powers + TABLE_LENGTH, one_plus_x - (3 << 15));
        for (; output != end; output++)
            *output = (int16_t)mpk_clamp(mpk_shift_right(*output * inverse, 30 - room), INT16_MIN, INT16_MAX);
    }
}

MPK_SMALL bool mpk_check_softmax_float(const mpk_step *step) {
    return mpk_can_walk_as(step, 1, MPK_PARAM_COUNT(softmax_float), MPK_TYPE_FLOAT32, 0);
}

/* For the logarithm, it keeps the differences themselves, and takes the total's logarithm off them. */
MPK_SMALL void mpk_run_softmax_float(const mpk_step *step) {
    bool logarithmic = MPK_PARAMS(step, softmax_float)->logarithmic;
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_PIXEL_RUNS); mpk_next_run(step, &walk);) {
        mpk_float *output = walk.at[0];
        const mpk_float *input = walk.at[1];
        const mpk_float *end = output + walk.count;
        float most = *input;
        for (uint32_t index = 1; index < walk.count; index++)
            if (mpk_float_order(mpk_bits_of(input[index])) > mpk_float_order(mpk_bits_of(most))) most = input[index];

        float total = 0;
        for (mpk_float *kept = output; kept != end; kept++) {
            float difference = (*input++ - most) * MPK_PARAMS(step, softmax_float)->beta;
            float power = mpk_expf(difference);
            *kept = logarithmic ? difference : power;
            total += power;
        }

        float correction = logarithmic ? mpk_logf(total) : 1 / total;
        for (; output != end; output++) *output = logarithmic ? *output - correction : *output * correction;
    }
}
