/* A board for the real loader on this machine: strict flash whose power can be cut, and a line made of two buffers.
   As a program, it feeds the loader each message on stdin, after its length; a length of 0 restarts the board. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader.h"

/* How far an operation gets before the power fails. */
enum { UNTOUCHED, FRONT_DONE, BACK_DONE, SOME_BITS, ALL_DONE };
/* What board_feed returns. */
enum { FED, CUT, MISUSED };

static mcupack_loader_config config;
static mcupack_sectors sectors[256];
static uint8_t *programmed; /* for each byte of the flash, whether it has been since its last erase */
static const uint8_t *incoming;
static uint32_t incoming_bytes, tear, has_ecc, noise = 1;
static jmp_buf escape;

uint8_t *board_flash, board_outgoing[1 << 16];
uint32_t board_outgoing_bytes, board_flash_bytes, board_ticks;
uint32_t board_operations; /* units programmed and sectors erased so far */
uint32_t board_cut_at;     /* the operation in which the power fails, or 0 */
uint32_t board_worn_at;    /* the offset of a byte that stays erased */

static uint8_t random_byte(void) {
    noise = noise * 1664525u + 1013904223u;
    return (uint8_t)(noise >> 24);
}

static uint32_t offset_of(const uint8_t *address, uint32_t bytes) {
    uintptr_t offset = (uintptr_t)address - (uintptr_t)board_flash;
    if (offset > board_flash_bytes || bytes > board_flash_bytes - offset) longjmp(escape, MISUSED);
    return (uint32_t)offset;
}

/* The bits of one byte that an operation reaches. */
static uint8_t reached_bits(uint32_t how, bool in_front_half) {
    switch (how) {
    case FRONT_DONE:
        return in_front_half ? 0xFF : 0;
    case BACK_DONE:
        return in_front_half ? 0 : 0xFF;
    case SOME_BITS:
        return random_byte();
    default:
        return 0xFF;
    }
}

/* Programs one unit or, without data, erases one sector. The power may fail part of the way through. */
static void operate(uint32_t offset, uint32_t bytes, const uint8_t *data) {
    bool cut = ++board_operations == board_cut_at;
    uint32_t how = cut ? tear : ALL_DONE;
    for (uint32_t index = 0; index < bytes && how != UNTOUCHED; index++) {
        uint8_t *byte = board_flash + offset + index;
        uint8_t goal = data ? data[index] : 0xFF;
        uint8_t reached = reached_bits(how, index < bytes / 2);
        *byte = (uint8_t)((*byte & ~reached) | (goal & reached));
        if (has_ecc && data && how != ALL_DONE) *byte = random_byte() & 0xFE;
        if (offset + index == board_worn_at) *byte = 0xFF;
    }
    /* A unit that was torn and still reads as erased may be programmed; one that was finished never may. */
    if (how == ALL_DONE) memset(programmed + offset, data != NULL, bytes);
    else if (!data)
        for (uint32_t index = offset; index < offset + bytes; index++) programmed[index] &= board_flash[index] != 0xFF;
    if (cut) longjmp(escape, CUT);
}

void mcupack_port_erase(const uint8_t *sector) {
    uint32_t offset = offset_of(sector, 1), start = 0, index = 0;
    while (start < offset) start += sectors[index++].bytes;
    if (start != offset) longjmp(escape, MISUSED);
    operate(offset, sectors[index].bytes, NULL);
}

void mcupack_port_program(const uint8_t *address, const void *data, uint32_t bytes) {
    uint32_t offset = offset_of(address, bytes), unit = config.program_bytes;
    if ((offset | bytes) % unit || bytes > 512 || (uintptr_t)data % 4) longjmp(escape, MISUSED);
    for (uint32_t done = 0; done < bytes; done += unit) {
        for (uint32_t index = offset + done; index < offset + done + unit; index++)
            if (programmed[index] || board_flash[index] != 0xFF) longjmp(escape, MISUSED);
        operate(offset + done, unit, (const uint8_t *)data + done);
    }
}

uint32_t mcupack_port_read(uint8_t *data, uint32_t capacity) {
    uint32_t bytes = incoming_bytes < capacity ? incoming_bytes : capacity;
    memcpy(data, incoming, bytes);
    incoming += bytes;
    incoming_bytes -= bytes;
    return bytes;
}

void mcupack_port_write(const uint8_t *data, uint32_t bytes) {
    if (bytes > sizeof board_outgoing - board_outgoing_bytes) return;
    memcpy(board_outgoing + board_outgoing_bytes, data, bytes);
    board_outgoing_bytes += bytes;
}

uint32_t mcupack_port_ticks(void) {
    return board_ticks++;
}

void board_restart(void) {
    board_cut_at = 0;
    memset(config.arena, random_byte(), config.arena_bytes);
    mcupack_loader_start(&config);
}

void board_load(const uint8_t *contents) {
    memcpy(board_flash, contents, board_flash_bytes);
    memset(programmed, 0, board_flash_bytes);
    board_restart();
}

/* `sizes` has each sector of both slots, of which the first slot takes `first_count`. */
void board_create(const char *description, const uint32_t *sizes, uint32_t count, uint32_t first_count, uint32_t unit,
                  uint32_t ecc, uint32_t arena_bytes) {
    uint32_t bytes[2] = {0, 0};
    for (uint32_t index = 0; index < count; index++) {
        sectors[index] = (mcupack_sectors){1, sizes[index]};
        bytes[index < first_count ? 0 : 1] += sizes[index];
    }
    free(board_flash);
    free(programmed);
    free(config.arena);
    board_flash_bytes = bytes[0] + bytes[1];
    board_flash = memset(malloc(board_flash_bytes), 0xFF, board_flash_bytes);
    programmed = calloc(board_flash_bytes, 1);
    has_ecc = ecc;
    board_worn_at = ~0u;
    board_outgoing_bytes = 0;
    config = (mcupack_loader_config){
        .description = description,
        .slots = {{board_flash, bytes[0], sectors}, {board_flash + bytes[0], bytes[1], sectors + first_count}},
        .program_bytes = unit,
        .timer_hz = 1000,
        .arena = malloc(arena_bytes),
        .arena_bytes = arena_bytes,
    };
    board_restart();
}

int board_feed(const uint8_t *data, uint32_t bytes, uint32_t how_to_tear) {
    incoming = data;
    incoming_bytes = bytes;
    tear = how_to_tear;
    switch (setjmp(escape)) {
    case CUT:
        return CUT;
    case MISUSED:
        return MISUSED;
    }
    /* The loader keeps up to 64 bytes, which may be several frames. */
    while (incoming_bytes) mcupack_loader_poll();
    for (int frame = 0; frame < 8; frame++) mcupack_loader_poll();
    return FED;
}

/* The image that the application would run. */
const uint8_t *board_image(uint32_t *bytes) {
    const mcupack_model *model = mcupack_loader_model(NULL);
    *bytes = model ? mpk_header_of(model)->image_bytes : 0;
    return model ? model->image : NULL;
}

/* One turn of the application: fills the first input, runs, and copies the first output. False without a model. */
bool board_infer(const uint8_t *input, uint8_t *output) {
    mcupack_model *model = mcupack_loader_model(NULL);
    if (!model) return false;
    uint32_t bytes;
    void *to = mcupack_input(model, 0, &bytes);
    memcpy(to, input, bytes);
    mcupack_run(model);
    const void *from = mcupack_output(model, 0, &bytes);
    memcpy(output, from, bytes);
    return true;
}

int main(void) {
    static const uint32_t sizes[] = {256, 256, 512, 1024, 1024, 1024};
    static uint8_t message[1 << 16];
    uint16_t bytes;
    board_create("{}", sizes, 6, 4, 8, true, 1024);
    while (fread(&bytes, 2, 1, stdin) == 1 && fread(message, 1, bytes, stdin) == bytes) {
        if (!bytes) board_restart();
        if (board_feed(message, bytes, UNTOUCHED) != FED) abort();
        fwrite(board_outgoing, 1, board_outgoing_bytes, stdout);
        board_outgoing_bytes = 0;
    }
    return 0;
}
