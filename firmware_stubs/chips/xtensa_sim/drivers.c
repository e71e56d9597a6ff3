/* QEMU's `sim` machine, which has no devices: the instruction `simcall` has the host read or write the line. */
#include "chip.h"

#define FAULT() __asm__ volatile(".byte 0, 0, 0") /* ill */
#include "flash_in_ram.h"

enum { SIM_READ = 3, SIM_WRITE = 4, SIM_SELECT = 29 };
enum { SERIAL_IN = 0, SERIAL_OUT = 1, ANY_OTHER_FILE = 3 };
enum { SHORTEST_NAP = 20, LONGEST_NAP = 5000 }; /* microseconds */

/* clang's assembler lacks some instructions, so their bytes stand here. */
MPK_INLINE int32_t simcall(uint32_t operation, uint32_t file, uintptr_t second, uintptr_t third) {
    register uint32_t a2 __asm__("a2") = operation;
    register uint32_t a3 __asm__("a3") = file;
    register uintptr_t a4 __asm__("a4") = second;
    register uintptr_t a5 __asm__("a5") = third;
    __asm__ volatile(".byte 0, 0x51, 0" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
    return (int32_t)a2;
}

/* It sleeps, so that an idle emulator takes little processor time. A select for no event is the only way to. */
uint32_t mcupack_port_read(uint8_t *data, uint32_t capacity) {
    for (uint32_t nap = SHORTEST_NAP;; nap = mpk_min(2 * nap, LONGEST_NAP)) {
        int32_t count = simcall(SIM_READ, SERIAL_IN, (uintptr_t)data, capacity);
        if (count > 0) return (uint32_t)count;
        uint32_t seconds_and_microseconds[2] = {0, nap};
        simcall(SIM_SELECT, ANY_OTHER_FILE, 0, (uintptr_t)seconds_and_microseconds);
    }
}

void mcupack_port_write(const uint8_t *data, uint32_t bytes) {
    simcall(SIM_WRITE, SERIAL_OUT, (uintptr_t)data, bytes);
}

uint32_t mcupack_port_ticks(void) {
    register uint32_t count __asm__("a8");
    __asm__ volatile(".byte 0x80, 0xEA, 0x03" : "=r"(count)); /* rsr a8, ccount */
    return count;
}
