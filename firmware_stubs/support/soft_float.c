/* IEEE 754 single precision for cores without an FPU: ties go to even, subnormals count, and every NaN that comes out
   is the default one. These cores pass floats in integer registers, so everything here takes and returns bits:

       | sign | exponent: 8 bits, biased by 127 | fraction: 23 bits, after a leading one that is not stored |

   An exponent of 0 marks zero and the subnormals, which have no leading one, and 255 marks infinity and NaN.

   Each operation works out its exact result to a few more digits than a float holds, and keeps a "sticky" lowest bit
   that says whether anything but zeros follows. That is all that correct rounding needs to know.

   Fields are cut out by shifts, not masks, because Armv6-M would load each mask from memory. */
#include <stdbool.h>
#include <stdint.h>

#include "names.h"

#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect((condition), 1)
#define UNLIKELY(condition) __builtin_expect((condition), 0)

#define SIGN 0x80000000u
#define TOP_BIT 0x80000000u
#define INFINITE 0x7F800000u
#define NOT_A_NUMBER 0x7FC00000u
#define LEADING_ONE 0x00800000u
#define FRACTION_BITS 23
#define SPARE_BITS 8 /* that a word has beside a float's 24 digits */
#define BIAS 127
#define SPECIAL_EXPONENT 255
#define WHOLE_WORD_EXPONENT (BIAS + 31) /* at which digits that fill a word are a whole number */

/* It orders numbers as their magnitudes do, and is 0 for either zero. */
#define SIGN_SHIFTED_OUT(x) ((x) << 1)
#define FRACTION_AT_TOP(x) ((x) << (SPARE_BITS + 1))
/* The leading one and the fraction of an ordinary number. */
#define DIGITS_AT_TOP(x) ((x) << SPARE_BITS | TOP_BIT)

INLINE uint32_t magnitude(uint32_t x) {
    return SIGN_SHIFTED_OUT(x) >> 1;
}

INLINE int32_t exponent_of(uint32_t x) {
    return (int32_t)(SIGN_SHIFTED_OUT(x) >> (FRACTION_BITS + 1));
}

/* From 1 to 254, in one comparison: below 1, the difference wraps around. */
INLINE bool is_ordinary(int32_t exponent) {
    return (uint32_t)(exponent - 1) < SPECIAL_EXPONENT - 1;
}

/* The lowest bit of the result records whether any one was shifted out. */
INLINE uint32_t shift_sticky(uint32_t value, int32_t bits) {
    if (bits > 31) return value != 0;
    uint32_t kept = value >> bits;
    return kept << bits == value ? kept : kept | 1;
}

/* Rounding cuts off the spare bits, of which the highest is worth half of the last digit that stays. */
#define HALF_IS_CUT_OFF(digits) ((digits) << (32 - SPARE_BITS) >= TOP_BIT)
#define MORE_IS_CUT_OFF(digits) ((digits) << (33 - SPARE_BITS))
#define IS_ODD(x) ((x) & 1)

/* The nearest float to digits * 2^(exponent - WHOLE_WORD_EXPONENT), for digits that are not 0. */
INLINE uint32_t rounded(uint32_t sign, int32_t exponent, uint32_t digits) {
    for (; digits < TOP_BIT; digits <<= 1) exponent--;
    if (UNLIKELY(!is_ordinary(exponent))) {
        if (exponent > 0) return sign | INFINITE;
        digits = shift_sticky(digits, 1 - exponent);
        exponent = 1;
    }
    /* The leading one, and a carry from rounding, add to the exponent. */
    uint32_t result = sign + ((uint32_t)(exponent - 1) << FRACTION_BITS) + (digits >> SPARE_BITS);
    if (HALF_IS_CUT_OFF(digits) && (MORE_IS_CUT_OFF(digits) || IS_ODD(result))) result++;
    return result;
}

/* The 24 digits of a finite number that is not 0, with the leading one in place. */
INLINE uint32_t normalized(uint32_t x, int32_t *exponent) {
    if (*exponent) return DIGITS_AT_TOP(x) >> SPARE_BITS;
    /* A subnormal's exponent counts as 1, so at 0 its digits are doubled. */
    for (x = FRACTION_AT_TOP(x) >> SPARE_BITS; x < LEADING_ONE; x <<= 1) --*exponent;
    return x;
}

uint32_t NAMED(__aeabi_fadd, __addsf3)(uint32_t a, uint32_t b) {
    /* From here on a has the larger magnitude, and so the result's sign. */
    if (SIGN_SHIFTED_OUT(a) < SIGN_SHIFTED_OUT(b)) {
        uint32_t larger = b;
        b = a;
        a = larger;
    }
    int32_t exponent = exponent_of(a);
    int32_t other_exponent = exponent_of(b);
    uint32_t digits = DIGITS_AT_TOP(a) >> 1; /* with room for a carry */
    uint32_t other = DIGITS_AT_TOP(b) >> 1;
    if (UNLIKELY(exponent == SPECIAL_EXPONENT)) {
        /* A NaN has a fraction, and opposite infinities differ only in their sign. */
        return FRACTION_AT_TOP(a) || (a ^ b) == SIGN ? NOT_A_NUMBER : a;
    }
    if (UNLIKELY(other_exponent == 0)) {
        /* A sum of zeros is negative only if both are. */
        if (SIGN_SHIFTED_OUT(b) == 0) return SIGN_SHIFTED_OUT(a) ? a : a & b;
        other = b << SPARE_BITS; /* doubled, since a subnormal's exponent counts as 1 */
        if (exponent == 0) digits = a << SPARE_BITS;
    }
    other = shift_sticky(other, exponent - other_exponent);
    bool same_sign = (a ^ b) < SIGN;
    digits = same_sign ? digits + other : digits - other;
    return digits ? rounded(a & SIGN, exponent + 1, digits) : 0;
}

uint32_t NAMED(__aeabi_fsub, __subsf3)(uint32_t a, uint32_t b) {
    return NAMED(__aeabi_fadd, __addsf3)(a, b ^ SIGN);
}

uint32_t NAMED(__aeabi_fmul, __mulsf3)(uint32_t a, uint32_t b) {
    uint32_t sign = (a ^ b) & SIGN;
    int32_t exponent = exponent_of(a);
    int32_t other_exponent = exponent_of(b);
    if (LIKELY(is_ordinary(exponent) && is_ordinary(other_exponent))) {
        a = DIGITS_AT_TOP(a) >> SPARE_BITS;
        b = DIGITS_AT_TOP(b) >> SPARE_BITS;
    } else {
        bool has_zero = SIGN_SHIFTED_OUT(a) == 0 || SIGN_SHIFTED_OUT(b) == 0;
        if (exponent == SPECIAL_EXPONENT || other_exponent == SPECIAL_EXPONENT)
            return has_zero || magnitude(a) > INFINITE || magnitude(b) > INFINITE ? NOT_A_NUMBER : sign | INFINITE;
        if (has_zero) return sign;
        a = normalized(a, &exponent);
        b = normalized(b, &other_exponent);
    }
    /* Long multiplication, with each factor split at its low byte so that every product fits a word. It gives the top
       32 of 48 bits; the other 16 are the low bytes of `middle` and `low`. */
    uint32_t low = (a & 255) * b;
    uint32_t middle = (a >> 8) * (b & 255) + (low >> 8);
    uint32_t digits = (a >> 8) * (b >> 8) + (middle >> 8);
    if ((middle | low) << 24) digits |= 1;
    return rounded(sign, exponent + other_exponent - (BIAS - 1), digits);
}

#define QUOTIENT_DIGITS 26

uint32_t NAMED(__aeabi_fdiv, __divsf3)(uint32_t a, uint32_t b) {
    uint32_t sign = (a ^ b) & SIGN;
    uint32_t digits = 1;
    a = magnitude(a);
    b = magnitude(b);
    if (a > INFINITE || b > INFINITE || (a == b && (a == 0 || a == INFINITE))) return NOT_A_NUMBER;
    if (a == INFINITE || b == 0) return sign | INFINITE;
    if (a == 0 || b == INFINITE) return sign;
    int32_t exponent = exponent_of(a);
    int32_t other_exponent = exponent_of(b);
    a = normalized(a, &exponent);
    b = normalized(b, &other_exponent);
    /* Long division. The one that `digits` starts with counts the rounds, and is shifted out at the end. */
    for (; digits >> QUOTIENT_DIGITS == 0; a <<= 1) {
        digits <<= 1;
        if (a >= b) {
            a -= b;
            digits++;
        }
    }
    /* What remains of the dividend makes the sticky bit. */
    return rounded(sign, exponent - other_exponent + BIAS, digits << (32 - QUOTIENT_DIGITS) | (a != 0));
}

enum { LESS = -1, EQUAL = 0, GREATER = 1, UNORDERED = 2 };

/* Sign and magnitude as two's complement, in which both zeros are 0. */
INLINE int32_t as_ordered_integer(uint32_t x) {
    return (int32_t)(x < SIGN ? x : SIGN - x);
}

static __attribute__((noinline)) int compare(uint32_t a, uint32_t b) {
    const uint32_t infinite = SIGN_SHIFTED_OUT(INFINITE);
    if (SIGN_SHIFTED_OUT(a) > infinite || SIGN_SHIFTED_OUT(b) > infinite) return UNORDERED;
    int32_t first = as_ordered_integer(a);
    int32_t second = as_ordered_integer(b);
    return first < second ? LESS : first != second; /* which is GREATER or EQUAL */
}

#define COMPARISON(name, result)       \
    int name(uint32_t a, uint32_t b) { \
        int order = compare(a, b);     \
        return result;                 \
    }

COMPARISON(NAMED(__aeabi_fcmpun, __unordsf2), order == UNORDERED)
#ifdef __ARM_EABI__
COMPARISON(__aeabi_fcmpeq, order == EQUAL)
COMPARISON(__aeabi_fcmplt, order < EQUAL)
COMPARISON(__aeabi_fcmple, order <= EQUAL)
COMPARISON(__aeabi_fcmpgt, order == GREATER)
COMPARISON(__aeabi_fcmpge, order == EQUAL || order == GREATER)
#else
/* The caller compares these results with 0 as it would a with b. */
COMPARISON(__eqsf2, order)
COMPARISON(__nesf2, order)
COMPARISON(__ltsf2, order)
COMPARISON(__lesf2, order)
COMPARISON(__gtsf2, order == UNORDERED ? LESS : order)
COMPARISON(__gesf2, order == UNORDERED ? LESS : order)
#endif

/* C leaves a conversion undefined where the result does not fit. */
uint32_t NAMED(__aeabi_f2uiz, __fixunssfsi)(uint32_t x) {
    uint32_t shift = (uint32_t)(WHOLE_WORD_EXPONENT - exponent_of(x));
    return shift < 32 ? DIGITS_AT_TOP(x) >> shift : 0;
}

int32_t NAMED(__aeabi_f2iz, __fixsfsi)(uint32_t x) {
    uint32_t whole = NAMED(__aeabi_f2uiz, __fixunssfsi)(x);
    return (int32_t)(x < SIGN ? whole : -whole);
}

uint32_t NAMED(__aeabi_ui2f, __floatunsisf)(uint32_t value) {
    if (value == 0) return 0;
    int32_t exponent = WHOLE_WORD_EXPONENT;
    for (; value >> 24 == 0; value <<= 8) exponent -= 8; /* a byte at a time, before `rounded` goes by bits */
    return rounded(0, exponent, value);
}

uint32_t NAMED(__aeabi_i2f, __floatsisf)(int32_t value) {
    uint32_t bits = (uint32_t)value;
    return (bits & SIGN) | NAMED(__aeabi_ui2f, __floatunsisf)(value < 0 ? -bits : bits);
}
