/* Takes models over a serial line and keeps them safe in two flash slots. It runs inside your own main loop:

       mcupack_loader_start(&mcupack_board);
       for (;;) {
           mcupack_loader_poll();
           mcupack_model *model = mcupack_loader_model(NULL);
           if (model) { fill the inputs; mcupack_run(model); read the outputs; }
       }

   Call these functions from one thread, and not from an interrupt. */
#ifndef MCUPACK_LOADER_H
#define MCUPACK_LOADER_H

#include <stdbool.h>

#include "mcupack.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A run of equal erase sectors. */
typedef struct {
    uint32_t count, bytes;
} mcupack_sectors;

/* Whole sectors of memory-mapped flash that reads 0xFF when erased. */
typedef struct {
    const uint8_t *start;
    uint32_t bytes;
    const mcupack_sectors *sectors; /* runs that cover the slot, in order */
} mcupack_slot;

typedef struct {
    const char *description; /* the target, as mcupack wrote it; the host reads it back */
    mcupack_slot slots[2];   /* one model can take both only where the second starts at the end of the first */
    uint32_t program_bytes;  /* the unit of programming: a power of two from 4 to 512 */
    uint32_t timer_hz;       /* of mcupack_port_ticks */
    void *arena;             /* aligned to MCUPACK_ALIGNMENT */
    uint32_t arena_bytes;
} mcupack_loader_config;

/* Defined by the file that mcupack writes for a target. */
extern const mcupack_loader_config mcupack_board;

/* Opens the newest stored model that this firmware can run. `config` must outlive the loader. */
void mcupack_loader_start(const mcupack_loader_config *config);

/* Reads what has arrived and serves at most one request, which may erase flash or run an inference. It never waits for
   the line. The host repeats a request whose bytes were lost. */
void mcupack_loader_poll(void);

/* The active model, good until the next poll. NULL where there is none, and while the host has the arena, to run this
   model or to try another. `checksum`, which may be NULL, receives the image's checksum: when it changes, so may the
   shapes of inputs and outputs. */
mcupack_model *mcupack_loader_model(uint32_t *checksum);

/* Only with the ready-made drivers for the STM32L4. Reading flash that a power cut tore raises an NMI there. Call this
   first in your NMI_Handler, and return from that if it gives true. */
bool mcupack_clear_flash_error(void);

/* You supply the functions below, unless the export has them ready-made. Yours then take their place. */

/* Copies up to `capacity` received bytes and returns their number, without waiting. */
uint32_t mcupack_port_read(uint8_t *data, uint32_t capacity);

/* Sends or queues all of the bytes. */
void mcupack_port_write(const uint8_t *data, uint32_t bytes);

/* Erases the sector that starts here, or programs whole units, at most 512 bytes, from RAM that is aligned to 4. Each
   returns when reading the flash shows the result, past any cache. The loader checks that result itself. */
void mcupack_port_erase(const uint8_t *sector);
void mcupack_port_program(const uint8_t *address, const void *data, uint32_t bytes);

/* A free-running counter that wraps at 2^32. */
uint32_t mcupack_port_ticks(void);

#ifdef __cplusplus
}
#endif

#endif
