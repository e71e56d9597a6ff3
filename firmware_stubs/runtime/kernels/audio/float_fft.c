/* Cooley and Tukey's mixed-radix FFT, decimated in time. Each stage joins `radix` transforms of one length into a
   longer one. A butterfly takes the same place in each of them, turns those values by their twiddles, and transforms
   them. All butterflies for one place have the same twiddles, so they run together. */
#include "float_fft.h"

typedef struct {
    uint32_t radix;
    uint32_t length; /* of the transforms that it joins */
    uint32_t groups; /* the longer ones that it makes */
} stage;

static MPK_NOINLINE void butterflies_of_two(const mpk_float_transform *transform, const stage *now, uint32_t place) {
    uint32_t length = now->length;
    mpk_complex twiddle = transform->twiddles[place * now->groups];
    MPK_NO_UNROLL
    for (uint32_t index = place; index < transform->points; index += 2 * length) {
        mpk_complex *at = transform->data + index;
        mpk_complex even = at[0];
        mpk_complex odd = place ? mpk_complex_product(at[length], twiddle) : at[length];
        at[0] = mpk_complex_sum(even, odd);
        at[length] = mpk_complex_difference(even, odd);
    }
}

static MPK_NOINLINE void butterflies_of_four(const mpk_float_transform *transform, const stage *now, uint32_t place) {
    uint32_t length = now->length;
    uint32_t turn = place * now->groups;
    mpk_complex once = transform->twiddles[turn];
    mpk_complex twice = transform->twiddles[2 * turn];
    mpk_complex thrice = transform->twiddles[3 * turn];
    MPK_NO_UNROLL
    for (uint32_t index = place; index < transform->points; index += 4 * length) {
        mpk_complex *at = transform->data + index;
        mpk_complex second = at[length];
        mpk_complex third = at[2 * length];
        mpk_complex fourth = at[3 * length];
        if (place) { /* else every twiddle is 1 */
            second = mpk_complex_product(second, once);
            third = mpk_complex_product(third, twice);
            fourth = mpk_complex_product(fourth, thrice);
        }
        mpk_complex even_sum = mpk_complex_sum(at[0], third);
        mpk_complex even_difference = mpk_complex_difference(at[0], third);
        mpk_complex odd_sum = mpk_complex_sum(second, fourth);
        mpk_complex odd_difference_by_i = {second.imaginary - fourth.imaginary, fourth.real - second.real};
        at[0] = mpk_complex_sum(even_sum, odd_sum);
        at[length] = mpk_complex_sum(even_difference, odd_difference_by_i);
        at[2 * length] = mpk_complex_difference(even_sum, odd_sum);
        at[3 * length] = mpk_complex_difference(even_difference, odd_difference_by_i);
    }
}

/* Any other radix, by the definition of the transform. */
static MPK_NOINLINE void butterflies(const mpk_float_transform *transform, const stage *now, uint32_t place) {
    const mpk_complex *twiddles = transform->twiddles;
    uint32_t points = transform->points;
    mpk_complex *turned = transform->data + points;
    for (uint32_t index = place; index < points; index += now->radix * now->length) {
        mpk_complex *at = transform->data + index;
        MPK_NO_UNROLL
        for (uint32_t part = 0; part < now->radix; part++)
            turned[part] = mpk_complex_product(at[part * now->length], twiddles[part * place * now->groups]);
        for (uint32_t result = 0; result < now->radix; result++) {
            uint32_t turn_step = result * now->length * now->groups;
            uint32_t turn = 0;
            mpk_complex sum = turned[0];
            MPK_NO_UNROLL
            for (uint32_t part = 1; part < now->radix; part++) {
                turn += turn_step;
                if (turn >= points) turn -= points;
                sum = mpk_complex_sum(sum, mpk_complex_product(turned[part], twiddles[turn]));
            }
            at[result * now->length] = sum;
        }
    }
}

void mpk_float_fft(const mpk_float_transform *transform) {
    const uint32_t *radices = transform->radices;
    for (stage now = {.length = 1, .groups = transform->points}; now.groups > 1; now.length *= now.radix) {
        now.radix = *radices++;
        now.groups /= now.radix;
        for (uint32_t place = 0; place < now.length; place++) {
            if (now.radix == 4)
                butterflies_of_four(transform, &now, place);
            else if (now.radix == 2)
                butterflies_of_two(transform, &now, place);
            else
                butterflies(transform, &now, place);
        }
    }
}
