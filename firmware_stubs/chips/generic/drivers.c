/* Drivers for the made-up device in emulator.py. Whole blocks are cheap to emulate. */
#include "chip.h"

#define BASE 0xEFFF0000u
#define BUFFER MPK_REGISTER(BASE + 0x00)
#define COUNT MPK_REGISTER(BASE + 0x04)
#define RECEIVE MPK_REGISTER(BASE + 0x08) /* reading fills the buffer, and gives the number of bytes */
#define SEND MPK_REGISTER(BASE + 0x0C)    /* takes a number of bytes */
#define ERASE MPK_REGISTER(BASE + 0x10)   /* takes an address */
#define PROGRAM MPK_REGISTER(BASE + 0x14) /* takes an address */
#define TICKS MPK_REGISTER(BASE + 0x18)

/* The device reads and writes memory that the compiler does not know about. */
#define BARRIER() __asm__ volatile("" ::: "memory")

void mpk_chip_start(void) {}

uint32_t mcupack_port_read(uint8_t *data, uint32_t capacity) {
    BUFFER = (uintptr_t)data;
    COUNT = capacity;
    uint32_t bytes = RECEIVE;
    BARRIER();
    return bytes;
}

void mcupack_port_write(const uint8_t *data, uint32_t bytes) {
    BARRIER();
    BUFFER = (uintptr_t)data;
    SEND = bytes;
}

void mcupack_port_erase(const uint8_t *sector) {
    ERASE = (uintptr_t)sector;
    BARRIER();
}

void mcupack_port_program(const uint8_t *address, const void *data, uint32_t bytes) {
    BARRIER();
    BUFFER = (uintptr_t)data;
    COUNT = bytes;
    PROGRAM = (uintptr_t)address;
    BARRIER();
}

uint32_t mcupack_port_ticks(void) {
    return TICKS;
}
