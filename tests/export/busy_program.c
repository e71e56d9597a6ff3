/* chips/in_firmware.c and the loader's framing on a PC, in a program that is busy between polls. The UART is the
   standard input and output, and it keeps one byte of what comes meanwhile. Each request is answered with itself. */
#define _DEFAULT_SOURCE
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "loader.h"

#define BUSY_MICROSECONDS 30000

static uint8_t held;
static bool is_held;

void mpk_chip_start_uart(void) {}
void mpk_chip_start_timer(void) {}

uint32_t mpk_chip_read(uint8_t *data, uint32_t capacity) {
    if (is_held) {
        is_held = false;
        *data = held;
        return 1;
    }
    ssize_t count = read(0, data, capacity);
    return count < 0 ? 0 : (uint32_t)count;
}

void mpk_chip_write(const uint8_t *data, uint32_t bytes) {
    if (write(1, data, bytes) < 0) _exit(1);
}

uint32_t mpk_chip_ticks(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)(now.tv_sec * 1000000 + now.tv_nsec / 1000);
}

static void be_busy(void) {
    static uint8_t arrived[4096];
    usleep(BUSY_MICROSECONDS);
    is_held = read(0, arrived, sizeof arrived) > 0;
    held = arrived[0];
}

int main(void) {
    static mpk_line line;
    fcntl(0, F_SETFL, O_NONBLOCK);
    for (;; be_busy()) {
        uint32_t bytes, crc;
        if (!mpk_receive(&line, &bytes, &crc)) continue;
        line.frame.head.command |= MPK_REPLY;
        mpk_send(&line.frame, bytes);
    }
}
