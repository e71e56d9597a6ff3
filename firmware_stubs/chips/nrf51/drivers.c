/* nRF51822 at 16 MHz, on the pins that the micro:bit wires to its USB interface. */
#define TX_PIN 24
#define RX_PIN 25
#include "families/nrf.h"

#ifndef MPK_IN_USERS_FIRMWARE
void mpk_chip_start(void) {
    start_uart();
    start_timer();
}
#endif
