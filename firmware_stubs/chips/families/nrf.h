/* The nRF51 and the nRF52 have these registers at the same addresses. Define TX_PIN and RX_PIN first. */
#include "chip.h"

#define CLOCK_HFCLKSTART MPK_REGISTER(0x40000000)

#define GPIO_OUTSET MPK_REGISTER(0x50000508)
#define GPIO_PIN_CNF(pin) MPK_REGISTER(0x50000700 + 4 * (pin))
#define PIN_OUTPUT 3u
#define PIN_INPUT_PULLED_UP 12u

#define UART_STARTRX MPK_REGISTER(0x40002000)
#define UART_STARTTX MPK_REGISTER(0x40002008)
#define UART_RXDRDY MPK_REGISTER(0x40002108)
#define UART_TXDRDY MPK_REGISTER(0x4000211C)
#define UART_ENABLE MPK_REGISTER(0x40002500)
#define UART_PSELTXD MPK_REGISTER(0x4000250C)
#define UART_PSELRXD MPK_REGISTER(0x40002514)
#define UART_RXD MPK_REGISTER(0x40002518)
#define UART_TXD MPK_REGISTER(0x4000251C)
#define UART_BAUDRATE MPK_REGISTER(0x40002524)
#define UART_ENABLED 4u
#define BAUDRATE_115200 0x01D7E000u

#define TIMER_START MPK_REGISTER(0x40008000)
#define TIMER_CAPTURE MPK_REGISTER(0x40008040)
#define TIMER_BITMODE MPK_REGISTER(0x40008508)
#define TIMER_PRESCALER MPK_REGISTER(0x40008510)
#define TIMER_CC MPK_REGISTER(0x40008540)
#define BITMODE_32 3u
#define PRESCALER_1_MHZ 4u

#define NVMC_READY MPK_REGISTER(0x4001E400)
#define NVMC_CONFIG MPK_REGISTER(0x4001E504)
#define NVMC_ERASEPAGE MPK_REGISTER(0x4001E508)
enum { NVMC_READ, NVMC_WRITE, NVMC_ERASE };

static void start_uart(void) {
    /* The RC oscillator is too loose for a UART. The chip changes over by itself once the crystal runs. */
    CLOCK_HFCLKSTART = 1;
    GPIO_OUTSET = 1u << TX_PIN;
    GPIO_PIN_CNF(TX_PIN) = PIN_OUTPUT;
    GPIO_PIN_CNF(RX_PIN) = PIN_INPUT_PULLED_UP;
    UART_PSELTXD = TX_PIN;
    UART_PSELRXD = RX_PIN;
    UART_BAUDRATE = BAUDRATE_115200;
    UART_ENABLE = UART_ENABLED;
    UART_STARTRX = 1;
    UART_STARTTX = 1;
}

static void start_timer(void) {
    TIMER_BITMODE = BITMODE_32;
    TIMER_PRESCALER = PRESCALER_1_MHZ;
    TIMER_START = 1;
}

#ifdef MPK_IN_USERS_FIRMWARE
void mpk_chip_start_uart(void) {
    if (UART_ENABLE != UART_ENABLED) start_uart();
    UART_STARTRX = 1;
    UART_STARTTX = 1;
}

void mpk_chip_start_timer(void) {
    start_timer();
}
#endif

uint32_t mcupack_port_read(uint8_t *data, uint32_t capacity) {
    uint32_t count = 0;
    while (count < capacity && UART_RXDRDY) {
        UART_RXDRDY = 0; /* first, because reading RXD raises the event for the next byte */
        data[count++] = (uint8_t)UART_RXD;
    }
    return count;
}

void mcupack_port_write(const uint8_t *data, uint32_t bytes) {
    while (bytes--) {
        UART_TXDRDY = 0;
        UART_TXD = *data++;
        while (!UART_TXDRDY) continue;
    }
}

static void wait_for_flash(void) {
    __asm__ volatile("dsb" ::: "memory"); /* the store that starts the operation must land first */
    while (!NVMC_READY) continue;
}

static void set_flash_mode(uint32_t mode) {
    NVMC_CONFIG = mode;
    wait_for_flash();
}

void mcupack_port_erase(const uint8_t *sector) {
    set_flash_mode(NVMC_ERASE);
    NVMC_ERASEPAGE = (uintptr_t)sector;
    wait_for_flash();
    set_flash_mode(NVMC_READ);
}

void mcupack_port_program(const uint8_t *address, const void *data, uint32_t bytes) {
    set_flash_mode(NVMC_WRITE);
    for (uint32_t word = 0; word < bytes / 4; word++) {
        MPK_REGISTER(address + 4 * word) = ((const uint32_t *)data)[word];
        wait_for_flash();
    }
    set_flash_mode(NVMC_READ);
}

uint32_t mcupack_port_ticks(void) {
    TIMER_CAPTURE = 1;
    return TIMER_CC;
}
