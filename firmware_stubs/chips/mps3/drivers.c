/* QEMU's mps3-an547, a Cortex-M55. RAM stands in for flash, and programming what is not erased is a fault. */
#include "loader.h"
#include "chip.h"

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

void mcupack_port_erase(const uint8_t *sector) {
    uint32_t bytes = mpk_sector_of(&mcupack_board, sector).bytes;
    mpk_fill((void *)(uintptr_t)sector, bytes, 0xFF);
}

void mcupack_port_program(const uint8_t *address, const void *data, uint32_t bytes) {
    bool is_whole_units = ((uintptr_t)address | bytes) % mcupack_board.program_bytes == 0;
    if (!is_whole_units || !mpk_is_filled(address, bytes, 0xFF)) __builtin_trap();
    mpk_copy((void *)(uintptr_t)address, data, bytes);
}

uint32_t mcupack_port_ticks(void) {
    return COUNTER;
}
