/* Erasing and programming, each checked by reading back. */
#include "loader.h"

static bool slot_holds(const mcupack_slot *slot, const uint8_t *address) {
    return (uintptr_t)address - (uintptr_t)slot->start < slot->bytes;
}

mpk_extent mpk_sector_of(const mcupack_loader_config *config, const uint8_t *address) {
    const mcupack_slot *slot = slot_holds(&config->slots[0], address) ? &config->slots[0] : &config->slots[1];
    MPK_ASSERT(slot_holds(slot, address));
    /* This walks the sectors, since a Cortex-M0 has no division. */
    mpk_extent sector = {slot->start, 0};
    for (const mcupack_sectors *run = slot->sectors;; run++) {
        sector.bytes = run->bytes;
        for (uint32_t index = 0; index < run->count; index++) {
            if ((uint32_t)(address - sector.start) < sector.bytes) return sector;
            sector.start += sector.bytes;
        }
    }
}

uint32_t mpk_whole_units(const mcupack_loader_config *config, uint32_t bytes) {
    uint32_t below_unit = config->program_bytes - 1; /* the unit is a power of two */
    return (bytes + below_unit) & ~below_unit;
}

bool mpk_erase(const mcupack_loader_config *config, const uint8_t *sector) {
    mpk_extent whole = mpk_sector_of(config, sector);
    MPK_ASSERT(whole.start == sector);
    mcupack_port_erase(sector);
    return mpk_is_filled(sector, whole.bytes, MPK_ERASED);
}

/* Units of all ones are skipped: on write-once flash, what reads as erased must still be programmable. */
bool mpk_program(const mcupack_loader_config *config, const uint8_t *to, const void *data, uint32_t bytes) {
    MPK_ASSERT(bytes == mpk_whole_units(config, bytes) && bytes <= MPK_BLOCK_BYTES);
    const uint8_t *from = data;
    uint32_t unit = config->program_bytes;
    uint32_t start = 0;
    while (start < bytes) {
        uint32_t end = start;
        while (end < bytes && !mpk_is_filled(from + end, unit, MPK_ERASED)) end += unit;
        if (end > start) mcupack_port_program(to + start, from + start, end - start);
        start = end + unit; /* past the unit of all ones that ended the run */
    }
    return mpk_are_equal(to, data, bytes);
}
