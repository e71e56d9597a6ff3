/* For QEMU's machines, whose RAM stands in for flash. Programming what is not erased is a fault, as it would be on
   some chips. Define FAULT() first. */
#include "loader.h"

void mcupack_port_erase(const uint8_t *sector) {
    uint32_t bytes = mpk_sector_of(&mcupack_board, sector).bytes;
    mpk_fill((void *)(uintptr_t)sector, bytes, MPK_ERASED);
}

void mcupack_port_program(const uint8_t *address, const void *data, uint32_t bytes) {
    bool is_whole_units = ((uintptr_t)address | bytes) % mcupack_board.program_bytes == 0;
    if (!is_whole_units || !mpk_is_filled(address, bytes, MPK_ERASED)) FAULT();
    mpk_copy((void *)(uintptr_t)address, data, bytes);
}
