/* A user's firmware with the loader in its main loop. It sets up no device, and defines none of the five functions. */
#include "mcupack_loader.h"

extern uint32_t stack_top[], bss_start[], bss_end[];

#ifdef CORE_HZ
/* An STM32F4 whose firmware has raised its clock, as CubeMX's does. */
const uint32_t SystemCoreClock = CORE_HZ;

static void start_clock(void) {
    *(volatile uint32_t *)0x40023C00 = 3;                                 /* FLASH_ACR: wait states */
    *(volatile uint32_t *)0x40023804 = 0x24000000 | 192 << 6 | 16;        /* RCC_PLLCFGR: 16 MHz / 16 * 192 / 2 */
    *(volatile uint32_t *)0x40023800 |= 1 << 24;                          /* RCC_CR: the PLL on */
    *(volatile uint32_t *)0x40023808 = 5 << 10 | 2;                       /* RCC_CFGR: from the PLL, and APB1 / 4 */
}
#else
static void start_clock(void) {}
#endif

void reset(void) {
#ifdef __ARM_FP
    *(volatile uint32_t *)0xE000ED88 |= 15 << 20;
#endif
    for (volatile uint32_t *word = bss_start; word < bss_end; word++) *word = 0;
    start_clock();
    mcupack_loader_start(&mcupack_board);
    for (;;) mcupack_loader_poll();
}

__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*reset)(void);
} vectors = {stack_top, reset};
