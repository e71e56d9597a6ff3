/* What the start-up code and a chip's drivers share, in a firmware that is nothing but the loader. */
#ifndef MPK_CHIP_H
#define MPK_CHIP_H

#include "mcupack_loader.h"

#define MPK_BAUD 115200u
#define MPK_REGISTER(address) (*(volatile uint32_t *)(uintptr_t)(address))

/* Sets up the clocks, the UART and the timer. */
void mpk_chip_start(void);

/* Handlers. Each restarts the chip, unless the drivers have their own. */
void mpk_fault(void);
void mpk_nmi(void);

/* From the linker script. */
extern uint32_t mpk_stack_bottom[], mpk_stack_top[];

#endif
