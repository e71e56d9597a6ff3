/* A user's program that takes updates, and has no port functions of its own. It prints on the loader's port too. */
#include <pico/stdlib.h>
#include <stdio.h>

#include "mcupack_loader.h"

int main(void) {
    stdio_init_all();
    mcupack_loader_start(&mcupack_board);
    for (unsigned round = 0;; round++) {
        mcupack_loader_poll();
        if (round % 64 == 0) printf("round %u\n", round);
        sleep_ms(1);
    }
}
