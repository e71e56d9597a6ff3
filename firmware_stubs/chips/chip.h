/* What a chip's drivers share with start.c, in a firmware that is nothing but the loader, and with in_firmware.c, in an
   export. */
#ifndef MPK_CHIP_H
#define MPK_CHIP_H

#include "mcupack_loader.h"

#define MPK_BAUD 115200u
#define MPK_REGISTER(address) (*(volatile uint32_t *)(uintptr_t)(address))

#ifdef MPK_IN_USERS_FIRMWARE

/* in_firmware.c has the five public names, and calls the drivers by these. */
#define mcupack_port_read mpk_chip_read
#define mcupack_port_write mpk_chip_write
#define mcupack_port_erase mpk_chip_erase
#define mcupack_port_program mpk_chip_program
#define mcupack_port_ticks mpk_chip_ticks
uint32_t mpk_chip_read(uint8_t *data, uint32_t capacity);
void mpk_chip_write(const uint8_t *data, uint32_t bytes);
void mpk_chip_erase(const uint8_t *sector);
void mpk_chip_program(const uint8_t *address, const void *data, uint32_t bytes);
uint32_t mpk_chip_ticks(void);

/* At whatever clock the firmware has chosen. A UART that it has set up already stays as it is. */
void mpk_chip_start_uart(void);
void mpk_chip_start_timer(void);

#else

/* Sets up the clocks, the UART and the timer. */
void mpk_chip_start(void);

/* Handlers. Each restarts the chip, unless the drivers have their own. */
void mpk_fault(void);
void mpk_nmi(void);

/* From the linker script. */
extern uint32_t mpk_stack_bottom[], mpk_stack_top[];

#endif

#endif
