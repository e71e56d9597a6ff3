/* QEMU's mps3-an547, a Cortex-M55. */
#include "chip.h"

#define FAULT() __builtin_trap()
#include "flash_in_ram.h"

#define VTOR MPK_REGISTER(0xE000ED08)
#define NVIC_ISER1 MPK_REGISTER(0xE000E104)
#define NVIC_ICPR1 MPK_REGISTER(0xE000E284)
#define UART_RX_INTERRUPT (1u << (33 - 32)) /* number 33, in the registers for 32 to 63 */

#define UART_DATA MPK_REGISTER(0x49303000)
#define UART_STATE MPK_REGISTER(0x49303004)
#define UART_CTRL MPK_REGISTER(0x49303008)
#define UART_INTCLEAR MPK_REGISTER(0x4930300C)
#define UART_BAUDDIV MPK_REGISTER(0x49303010)
#define TX 1u
#define RX 2u
#define RX_INTERRUPT_ON 8u
#define UART_CLOCK_HZ 25000000u

/* The system counter, at 32 MHz. */
#define COUNTER_CONTROL MPK_REGISTER(0x58100000)
#define COUNTER MPK_REGISTER(0x58100008)

extern const uint8_t mpk_vectors[];

void mpk_chip_start(void) {
    VTOR = (uintptr_t)mpk_vectors;
    __asm__ volatile("msr msplim, %0" ::"r"(mpk_stack_bottom)); /* an overflow of the stack faults */
    __asm__ volatile("cpsid i");                                /* a masked interrupt still ends a WFI */
    COUNTER_CONTROL = 1;
    UART_BAUDDIV = UART_CLOCK_HZ / MPK_BAUD;
    UART_CTRL = TX | RX | RX_INTERRUPT_ON;
    NVIC_ISER1 = UART_RX_INTERRUPT;
    (void)UART_DATA; /* makes QEMU look at once for bytes that came earlier */
}

/* It sleeps, so that an idle emulator takes no processor time. This firmware has nothing else to do. */
uint32_t mcupack_port_read(uint8_t *data, uint32_t capacity) {
    uint32_t count = 0;
    UART_INTCLEAR = RX;
    NVIC_ICPR1 = UART_RX_INTERRUPT;
    if (!(UART_STATE & RX)) __asm__ volatile("wfi");
    while (count < capacity && (UART_STATE & RX)) data[count++] = (uint8_t)UART_DATA;
    return count;
}

void mcupack_port_write(const uint8_t *data, uint32_t bytes) {
    while (bytes--) {
        while (UART_STATE & TX) continue;
        UART_DATA = *data++;
    }
}

uint32_t mcupack_port_ticks(void) {
    return COUNTER;
}
