/* Receives an image into the place that an update or a trial chose: erases it, and fills it from front to back. */
#include "loader.h"

static bool is_erased(const mpk_upload *upload) {
    return upload->erased >= upload->to_erase.bytes;
}

static bool erase_a_stride(mpk_upload *upload, const mcupack_loader_config *config) {
    uint32_t stop = upload->erased + MPK_ERASE_STRIDE_BYTES;
    while (upload->erased < stop && !is_erased(upload)) {
        const uint8_t *sector = upload->to_erase.start + upload->erased;
        if (!mpk_erase(config, sector)) return false;
        upload->erased += mpk_sector_of(config, sector).bytes;
    }
    return true;
}

uint32_t mpk_upload_erase(mpk_upload *upload, mpk_slots *slots, void *scratch, mpk_erase_reply *reply) {
    if (upload->purpose == MPK_NO_UPLOAD) return MPK_BAD_REQUEST;
    bool starts_an_update = upload->purpose == MPK_UPDATE && upload->erased == 0;
    if (starts_an_update && !mpk_update_clear_the_way(upload, slots)) return MPK_FLASH_FAILED;
    if (!erase_a_stride(upload, slots->config)) return MPK_FLASH_FAILED;
    bool label_is_due = upload->needs_label && is_erased(upload);
    if (label_is_due && !mpk_update_write_label(upload, slots, scratch)) return MPK_FLASH_FAILED;
    reply->total_bytes = upload->to_erase.bytes;
    reply->erased_bytes = is_erased(upload) ? upload->to_erase.bytes : upload->erased;
    return MCUPACK_OK;
}

static bool is_ready_for_the_image(const mpk_upload *upload) {
    return upload->purpose != MPK_NO_UPLOAD && is_erased(upload) && !upload->needs_label;
}

bool mpk_upload_is_complete(const mpk_upload *upload) {
    return is_ready_for_the_image(upload) && upload->written >= upload->label.image_bytes;
}

uint32_t mpk_upload_write(mpk_upload *upload, const mpk_slots *slots, uint32_t offset, const void *data,
                          uint32_t bytes) {
    const mcupack_loader_config *config = slots->config;
    if (!is_ready_for_the_image(upload) || offset != upload->written) return MPK_BAD_REQUEST;
    if (bytes != mpk_whole_units(config, bytes)) return MPK_BAD_REQUEST;
    if (!mpk_is_within(offset, bytes, mpk_whole_units(config, upload->label.image_bytes))) return MPK_BAD_REQUEST;
    upload->written += bytes;
    const uint8_t *to = upload->image + offset;
    if (upload->purpose == MPK_TRIAL_IN_RAM) mpk_copy((void *)(uintptr_t)to, data, bytes);
    else if (!mpk_program(config, to, data, bytes)) return MPK_FLASH_FAILED;
    return MCUPACK_OK;
}

/* By way of RAM, since some flash cannot be read while it is programmed. `scratch` may hold the request. */
uint32_t mpk_upload_copy(mpk_upload *upload, const mpk_slots *slots, const mpk_copy_request *request, void *scratch) {
    const mcupack_model *active = slots->model;
    uint32_t offset = request->offset;
    uint32_t source_offset = request->source_offset;
    uint32_t total = request->bytes;
    if (!active || !mpk_is_within(source_offset, total, mpk_header_of(active)->image_bytes)) return MPK_BAD_REQUEST;
    for (uint32_t done = 0; done < total; done += MPK_BLOCK_BYTES) {
        uint32_t bytes = mpk_min(total - done, MPK_BLOCK_BYTES);
        mpk_copy(scratch, active->image + source_offset + done, bytes);
        uint32_t status = mpk_upload_write(upload, slots, offset + done, scratch, bytes);
        if (status != MCUPACK_OK) return status;
    }
    return MCUPACK_OK;
}
