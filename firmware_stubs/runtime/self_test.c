/* Runs generated inputs and compares with what the host's reference gave for them. */
#include "runtime.h"

/* packager/image/self_test.py makes the same values. */
static uint32_t test_word(uint32_t counter, uint32_t type) {
    uint32_t word = counter * 0x9E3779B1u;
    word = (word ^ word >> 15) * 0x85EBCA6Bu;
    word ^= word >> 13;
    if (type == MPK_TYPE_FLOAT32) return (word & 0x81FFFFFFu) + 0x3D800000u; /* magnitudes from 1/16 to 1 */
    if (type == MPK_TYPE_BOOL) return word & 0x01010101u;
    return type == MPK_TYPE_INT32 || type == MPK_TYPE_INT64 ? 0 : word; /* these are indices */
}

void mpk_self_test_begin(mcupack_model *model) {
    const mpk_interface_tensor *port = MPK_FIELD(model, MPK_FIELD_INPUTS, mpk_interface_tensor);
    uint32_t counter = mpk_header_of(model)->self_test_seed, word = 0;
    mcupack_reset(model);
    for (uint32_t count = mpk_length(model, MPK_FIELD_INPUTS); count--; port++)
        for (uint32_t byte = 0; byte < port->bytes; byte++) {
            word = byte % 4 ? word >> 8 : test_word(counter++, port->type);
            ((uint8_t *)model)[port->offset + byte] = (uint8_t)word;
        }
}

/* A sum over rows, so that it is the same for every schedule. */
uint32_t mpk_step_checksum(const mcupack_model *model, const mpk_step *step) {
    const mpk_layer *layer = step->layer;
    uint32_t index = (uint32_t)(layer - MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer));
    uint32_t row = step->first_row, end = step->end_row, sum = 0;
    if (!(layer->flags >> MPK_FLAG_CHECKED & 1)) return 0;
    if (layer->rows != step->operands->height) { /* it writes all of its output in its last step */
        row = 0;
        end = end == layer->rows ? step->operands->height : 0;
    }
    for (; row < end; row++) sum += mpk_crc32(index << 16 | row, mpk_row(step, 0, row), mpk_row_bytes(step->operands));
    return sum;
}

static int32_t probed_value(const mcupack_model *model, const mpk_probe *probe) {
    uint32_t word = ((const mpk_word *)(const void *)model)[probe->offset / 4] >> 8 * (probe->offset % 4);
    if (probe->type == MPK_TYPE_FLOAT32) return word >> 31 ? -(int32_t)(word & 0x7FFFFFFFu) : (int32_t)word;
    if (probe->type == MPK_TYPE_INT8) return (int8_t)word;
    if (probe->type == MPK_TYPE_INT16) return (int16_t)word;
    return probe->type < MPK_TYPE_INT16 ? (uint8_t)word : (int32_t)word;
}

mcupack_status mpk_self_test_end(mcupack_model *model, uint32_t checksum) {
    bool passed = checksum == mpk_header_of(model)->self_test_checksum;
    const mpk_probe *probe = MPK_FIELD(model, MPK_FIELD_PROBES, mpk_probe);
    for (uint32_t count = mpk_length(model, MPK_FIELD_PROBES); count--; probe++) {
        int32_t value = probed_value(model, probe);
        if (value < probe->low || value > probe->high) passed = false;
    }
    mcupack_reset(model);
    return passed ? MCUPACK_OK : MCUPACK_SELF_TEST_FAILED;
}

mcupack_status mcupack_self_test(mcupack_model *model) {
    mpk_cursor cursor;
    mpk_step step;
    uint32_t checksum = 0;
    cursor.loop = cursor.iteration = cursor.first_layer = cursor.position = 0;
    mpk_self_test_begin(model);
    while (mpk_next_step(model, &cursor, &step)) {
        mpk_run_layout(&step);
        checksum += mpk_step_checksum(model, &step);
    }
    return mpk_self_test_end(model, checksum);
}
