/* From reset to the loader. Nothing needs copying or clearing: mcupack_loader_start sets all of the variables. */
#include "chip.h"

void mpk_main(void);
void mpk_reset(void);

void mpk_main(void) {
    mpk_chip_start();
    mcupack_loader_start(&mcupack_board);
    for (;;) mcupack_loader_poll();
}

#ifdef __riscv

/* The core starts at the firmware's first byte, with no stack. */
__attribute__((naked, section(".vectors"))) void mpk_reset(void) {
    __asm__("lla sp, mpk_stack_top\n j mpk_main");
}

#else

#define AIRCR MPK_REGISTER(0xE000ED0C)
#define AIRCR_RESET (0x05FAu << 16 | 1u << 2) /* the key, and SYSRESETREQ */
#define CPACR MPK_REGISTER(0xE000ED88)
#define CPACR_FPU_ON (15u << 20) /* full access to coprocessors 10 and 11 */

__attribute__((weak)) void mpk_fault(void) {
    AIRCR = AIRCR_RESET;
    for (;;) continue;
}

__attribute__((weak)) void mpk_nmi(void) {
    mpk_fault();
}

void mpk_reset(void) {
#ifdef __ARM_FP
    CPACR |= CPACR_FPU_ON;
    __asm__ volatile("dsb\n isb" ::: "memory");
#endif
    mpk_main();
}

/* No interrupt is ever taken and the other faults escalate, so the table ends here. */
__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {mpk_stack_top, {mpk_reset, mpk_nmi, mpk_fault}};

#endif
