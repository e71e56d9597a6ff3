/* The integer arithmetic that a 32-bit core lacks. Nothing here uses the operator that it stands in for. */
#include <stdint.h>

#include "names.h"

#if UINTPTR_MAX == UINT32_MAX

#define LOW(value) ((uint32_t)(value))
#define HIGH(value) ((uint32_t)((uint64_t)(value) >> 32))
#define JOIN(high, low) ((uint64_t)(uint32_t)(high) << 32 | (uint32_t)(low))

/* Shifts by 0 to 63. The bits that cross between the words move in two steps, since C cannot shift a word by 32. */
#define IS_A_WORD_OR_MORE(shift) ((shift) & 32)
#define WITHIN_WORD(shift) ((shift) & 31)
#define CROSSING_UP(low, shift) ((low) >> 1 >> (31 - (shift)))
#define CROSSING_DOWN(high, shift) ((high) << 1 << (31 - (shift)))

uint64_t NAMED(__aeabi_llsl, __ashldi3)(uint64_t value, int shift) {
    if (IS_A_WORD_OR_MORE(shift)) return JOIN(LOW(value) << WITHIN_WORD(shift), 0);
    return JOIN(HIGH(value) << shift | CROSSING_UP(LOW(value), shift), LOW(value) << shift);
}

uint64_t NAMED(__aeabi_llsr, __lshrdi3)(uint64_t value, int shift) {
    if (IS_A_WORD_OR_MORE(shift)) return HIGH(value) >> WITHIN_WORD(shift);
    return JOIN(HIGH(value) >> shift, LOW(value) >> shift | CROSSING_DOWN(HIGH(value), shift));
}

int64_t NAMED(__aeabi_lasr, __ashrdi3)(int64_t value, int shift) {
    int32_t high = (int32_t)HIGH(value);
    if (IS_A_WORD_OR_MORE(shift)) return high >> WITHIN_WORD(shift);
    return (int64_t)JOIN(high >> shift, LOW(value) >> shift | CROSSING_DOWN(HIGH(value), shift));
}

/* Long multiplication of the low words in digits of 16 bits. The high words reach only the result's high word. */
uint64_t NAMED(__aeabi_lmul, __muldi3)(uint64_t a, uint64_t b) {
    uint32_t a0 = LOW(a) & 0xFFFF;
    uint32_t a1 = LOW(a) >> 16;
    uint32_t b0 = LOW(b) & 0xFFFF;
    uint32_t b1 = LOW(b) >> 16;
    uint32_t bottom = a0 * b0;
    __asm__("" : "+r"(bottom)); /* or the compiler sees a wide multiplication, and calls this function for it */
    uint32_t first = a1 * b0 + (bottom >> 16);
    uint32_t second = a0 * b1 + (first & 0xFFFF);
    uint32_t top = a1 * b1 + (first >> 16) + (second >> 16);
    return JOIN(top + HIGH(a) * LOW(b) + LOW(a) * HIGH(b), second << 16 | (bottom & 0xFFFF));
}

/* Counts leading zeros by a binary search for the highest one. */
int __clzsi2(uint32_t value) {
    int zeros = 32;
    for (int step = 16; step; step >>= 1) {
        if (value >> step) {
            value >>= step;
            zeros -= step;
        }
    }
    return zeros - (int)value; /* what is left is that one, or nothing */
}

/* Long division, a round for each bit of the quotient. Division by zero gives zero, as on a Cortex-M3. */
#define DEFINE_DIVISION(name, type)                                          \
    type name(type dividend, type divisor, type *remainder) {                \
        type quotient = 0;                                                   \
        int rounds = divisor != 0;                                           \
        for (; divisor && divisor <= dividend >> 1; rounds++) divisor <<= 1; \
        for (; rounds; rounds--, divisor >>= 1) {                            \
            quotient <<= 1;                                                  \
            if (dividend >= divisor) {                                       \
                dividend -= divisor;                                         \
                quotient |= 1;                                               \
            }                                                                \
        }                                                                    \
        *remainder = dividend;                                               \
        return quotient;                                                     \
    }

#define NEGATED_IF(negative, value) ((negative) ? -(value) : (value))
#define SIGNS_DIFFER(a, b) (((a) ^ (b)) < 0)

DEFINE_DIVISION(__udivmoddi4, uint64_t)

/* As in C, the quotient rounds towards zero and the remainder takes the dividend's sign. */
int64_t __divmoddi4(int64_t dividend, int64_t divisor, int64_t *remainder) {
    uint64_t rest;
    uint64_t quotient =
        __udivmoddi4(NEGATED_IF(dividend < 0, (uint64_t)dividend), NEGATED_IF(divisor < 0, (uint64_t)divisor), &rest);
    *remainder = (int64_t)NEGATED_IF(dividend < 0, rest);
    return (int64_t)NEGATED_IF(SIGNS_DIFFER(dividend, divisor), quotient);
}

#ifdef __ARM_EABI__
static inline DEFINE_DIVISION(divide_words, uint32_t)

/* The quotient comes back in r0 and the remainder in r1, so these also serve as plain division. */
uint64_t __aeabi_uidivmod(uint32_t dividend, uint32_t divisor) {
    uint32_t rest;
    uint32_t quotient = divide_words(dividend, divisor, &rest);
    return JOIN(rest, quotient);
}

uint64_t __aeabi_idivmod(int32_t dividend, int32_t divisor) {
    uint64_t both =
        __aeabi_uidivmod(NEGATED_IF(dividend < 0, (uint32_t)dividend), NEGATED_IF(divisor < 0, (uint32_t)divisor));
    return JOIN(NEGATED_IF(dividend < 0, HIGH(both)), NEGATED_IF(SIGNS_DIFFER(dividend, divisor), LOW(both)));
}

uint64_t __aeabi_uidiv(uint32_t, uint32_t) __attribute__((alias("__aeabi_uidivmod")));
uint64_t __aeabi_idiv(int32_t, int32_t) __attribute__((alias("__aeabi_idivmod")));

/* C cannot return the remainder in r2 and r3. This passes it a place on the stack, and loads it from there. */
#define RETURN_BOTH(name, function)                                                   \
    __attribute__((naked)) void name(void) {                                          \
        __asm__("push {r4, lr}\n sub sp, #16\n add r4, sp, #8\n str r4, [sp]\n"       \
                "bl " #function "\n"                                                  \
                "ldr r2, [sp, #8]\n ldr r3, [sp, #12]\n add sp, #16\n pop {r4, pc}"); \
    }

RETURN_BOTH(__aeabi_uldivmod, __udivmoddi4)
RETURN_BOTH(__aeabi_ldivmod, __divmoddi4)
#else
/* Elsewhere, division and remainder are two functions. */
#define SPLIT(divide, modulo, both, type)      \
    type divide(type dividend, type divisor) { \
        type rest;                             \
        return both(dividend, divisor, &rest); \
    }                                          \
    type modulo(type dividend, type divisor) { \
        type rest;                             \
        both(dividend, divisor, &rest);        \
        return rest;                           \
    }

SPLIT(__udivdi3, __umoddi3, __udivmoddi4, uint64_t)
SPLIT(__divdi3, __moddi3, __divmoddi4, int64_t)
#endif

#endif
