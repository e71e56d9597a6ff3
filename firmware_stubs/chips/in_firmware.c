/* The five mcupack_port_ functions for a firmware of the user's, on a chip's own drivers.

   They are weak, so the user's own take their place. Each sets its device up when it is first called, so one that was
   replaced touches nothing. None changes a clock.

   They take no interrupt, since its handler is the firmware's to define. But a UART holds a few bytes at most, and a
   request that arrives while the program is busy is lost. The host sends one request at a time, and repeats it until it
   is answered. So there are two moments at which it pays to listen:

       host     | request |    | again |         | next |                 | next |
       program  | busy      | listens  | replies | listens | busy | replies | listens | ...

   1. A byte that is left in the UART shows that a request was missed. Its repeat is worth waiting for.
   2. After a reply, the next request follows at once. It is kept until the next poll.

   While no host is talking, nothing waits. */
#include "loader.h"
#include "chip.h"

/* From here on, the five names are the public ones again. */
#undef mcupack_port_read
#undef mcupack_port_write
#undef mcupack_port_erase
#undef mcupack_port_program
#undef mcupack_port_ticks

#define WEAK __attribute__((weak))

/* The host repeats a request after half a second at most, and sends the next within a few frames of USB. */
#define REPEAT_TICKS (MCUPACK_LOADER_TIMER_HZ / 10 * 7)
#define NEXT_REQUEST_TICKS (MCUPACK_LOADER_TIMER_HZ / 25)

/* A frame, with its two delimiters and its COBS codes. */
#define LONGEST_REQUEST (sizeof(mpk_frame) + 2 + sizeof(mpk_frame) / 254 + 1)

static struct {
    bool has_uart, has_timer;
    bool reads_the_line; /* false while only the user's own mcupack_port_read does */
    bool awaits_repeat;
    uint32_t first_heard; /* in ticks */
    uint32_t next, end;   /* in `kept` */
    uint8_t kept[LONGEST_REQUEST];
} port;

static void need_uart(void) {
    if (!port.has_uart) mpk_chip_start_uart();
    port.has_uart = true;
}

static uint32_t ticks_since(uint32_t then) {
    return mcupack_port_ticks() - then;
}

WEAK uint32_t mcupack_port_read(uint8_t *data, uint32_t capacity) {
    need_uart();
    port.reads_the_line = true;
    uint32_t count = 0;
    while (count < capacity && port.next < port.end) data[count++] = port.kept[port.next++];
    if (count) return count;

    if (!port.awaits_repeat) {
        count = mpk_chip_read(data, capacity);
        port.awaits_repeat = count != 0;
        if (count) port.first_heard = mcupack_port_ticks();
        return count;
    }
    /* Later bytes do not put the end off, so that noise cannot hold the program up for longer. */
    while (!count && ticks_since(port.first_heard) < REPEAT_TICKS) count = mpk_chip_read(data, capacity);
    port.awaits_repeat = count != 0;
    return count;
}

static void keep_next_request(void) {
    uint32_t start = mcupack_port_ticks();
    uint32_t last_heard = start;
    port.next = 0;
    port.end = 0;
    while (port.end < sizeof port.kept && ticks_since(last_heard) < NEXT_REQUEST_TICKS) {
        if (!mpk_chip_read(port.kept + port.end, 1)) continue;
        bool ends_frame = port.end > 0 && port.kept[port.end] == 0;
        port.end++;
        if (ends_frame || ticks_since(start) >= REPEAT_TICKS) return;
        last_heard = mcupack_port_ticks();
    }
}

WEAK void mcupack_port_write(const uint8_t *data, uint32_t bytes) {
    need_uart();
    mpk_chip_write(data, bytes);
    bool ends_reply = bytes && data[bytes - 1] == 0;
    if (!ends_reply || !port.reads_the_line) return;
    port.awaits_repeat = false;
    keep_next_request();
}

WEAK void mcupack_port_erase(const uint8_t *sector) {
    mpk_chip_erase(sector);
}

WEAK void mcupack_port_program(const uint8_t *address, const void *data, uint32_t bytes) {
    mpk_chip_program(address, data, bytes);
}

WEAK uint32_t mcupack_port_ticks(void) {
    if (!port.has_timer) mpk_chip_start_timer();
    port.has_timer = true;
    return mpk_chip_ticks();
}
