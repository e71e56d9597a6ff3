/* The five mcupack_port_ functions on the Pico SDK, 1.5.1 or later, over the USB serial port of its stdio.

   They are weak, so the user's own take their place. The firmware may go on printing to that port, since the host skips
   what lies between frames. It must not read from it. */
#include "mcupack_loader.h"

/* The export's CMakeLists.txt defines the first. The SDK defines the second for the sources of a firmware. */
#if defined(MCUPACK_PICO_SDK) || defined(LIB_PICO_STDIO_USB)

#include <hardware/flash.h>
#include <hardware/regs/addressmap.h>
#include <hardware/timer.h>
#include <pico/flash.h>
#include <pico/stdio/driver.h>
#include <pico/stdio_usb.h>

#define WEAK __attribute__((weak))

/* USB loses nothing while the program is busy, but the SDK holds only part of a request. Waiting a few frames of USB
   after each byte takes a request in one poll. While no host is talking, nothing waits. */
#define LINGER_MICROSECONDS 5000u
#define OTHER_CORE_MILLISECONDS 1000u

bool tud_inited(void); /* TinyUSB's own header needs settings that only the firmware's sources are given */

static uint64_t linger_until;

static void need_usb(void) {
    if (!tud_inited()) stdio_usb_init();
}

/* These call the driver itself, because stdio would put a carriage return before each line feed. */
WEAK uint32_t mcupack_port_read(uint8_t *data, uint32_t capacity) {
    need_usb();
    do {
        int count = stdio_usb.in_chars((char *)data, (int)capacity);
        if (count > 0) {
            linger_until = time_us_64() + LINGER_MICROSECONDS;
            return (uint32_t)count;
        }
    } while (time_us_64() < linger_until);
    return 0;
}

WEAK void mcupack_port_write(const uint8_t *data, uint32_t bytes) {
    need_usb();
    stdio_usb.out_chars((const char *)data, (int)bytes);
}

typedef struct {
    uint32_t offset; /* from the start of flash */
    const void *data;
    uint32_t bytes;
} flash_change;

static void erase(void *argument) {
    const flash_change *change = argument;
    flash_range_erase(change->offset, change->bytes);
}

static void program(void *argument) {
    const flash_change *change = argument;
    flash_range_program(change->offset, change->data, change->bytes);
}

/* No code may run from flash while it changes, so the SDK holds interrupts and the other core. Where it cannot, it
   changes nothing, which the loader finds when it reads the flash back. */
WEAK void mcupack_port_erase(const uint8_t *sector) {
    flash_change change = {(uintptr_t)sector - XIP_BASE, NULL, FLASH_SECTOR_SIZE};
    flash_safe_execute(erase, &change, OTHER_CORE_MILLISECONDS);
}

WEAK void mcupack_port_program(const uint8_t *address, const void *data, uint32_t bytes) {
    flash_change change = {(uintptr_t)address - XIP_BASE, data, bytes};
    flash_safe_execute(program, &change, OTHER_CORE_MILLISECONDS);
}

WEAK uint32_t mcupack_port_ticks(void) {
    return time_us_32();
}

#endif
