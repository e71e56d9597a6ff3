/* A known-answer test: runs generated inputs, and compares with what the host's reference gave for them.
   packager/image/self_test.py is the host's side, and docs/image.md has the specification. */
#include "kernels/float_math.h"
#include "runtime.h"
#include "test_words.h"

MPK_SMALL void mpk_self_test_begin(mcupack_model *model) {
    const mpk_interface_tensor *input = MPK_FIELD(model, MPK_FIELD_INPUTS, mpk_interface_tensor);
    uint32_t counter = mpk_header_of(model)->self_test_seed;
    uint32_t word = 0;
    mcupack_reset(model);
    for (uint32_t count = mpk_length(model, MPK_FIELD_INPUTS); count--; input++)
        for (uint32_t byte = 0; byte < input->bytes; byte++) {
            if (byte % 4 == 0) word = mpk_test_word(counter++, input->type);
            ((uint8_t *)model)[input->offset + byte] = (uint8_t)word;
            word >>= 8;
        }
}

/* The sum of a CRC-32 for each row that the step finished. A sum is the same for every schedule; starting each CRC
   from the numbers of the layer and the row shows up rows that are right but in the wrong place. */
uint32_t mpk_step_checksum(const mcupack_model *model, const mpk_step *step) {
    const mpk_layer *layer = step->layer;
    const mpk_operand *output = step->operands;
    if (!mpk_has_bit(layer->flags, MPK_FLAG_CHECKED)) return 0;
    uint32_t row = step->first_row;
    uint32_t end_row = step->end_row;
    if (layer->rows != output->height) { /* its steps are not its output's rows: it writes them all in the last */
        if (end_row != layer->rows) return 0;
        row = 0;
        end_row = output->height;
    }
    uint32_t index = (uint32_t)(layer - MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer));
    uint32_t sum = 0;
    for (; row < end_row; row++) sum += mpk_crc32(index << 16 | row, mpk_row(step, 0, row), mpk_row_bytes(output));
    return sum;
}

/* The probed element as an integer. Floats become integers of the same order, so no float arithmetic is needed. */
static int32_t probed_value(const mcupack_model *model, const mpk_probe *probe) {
    uint32_t word = ((const mpk_word *)(const void *)model)[probe->offset / 4];
    word >>= 8 * (probe->offset % 4);
    if (probe->type == MPK_TYPE_FLOAT32) return mpk_float_order(word);
    if (probe->type == MPK_TYPE_INT8) return (int8_t)word;
    if (probe->type == MPK_TYPE_INT16) return (int16_t)word;
    if (probe->type == MPK_TYPE_UINT8 || probe->type == MPK_TYPE_BOOL) return (uint8_t)word;
    return (int32_t)word;
}

MPK_SMALL mcupack_status mpk_self_test_end(mcupack_model *model, uint32_t checksum) {
    bool passed = checksum == mpk_header_of(model)->self_test_checksum;
    const mpk_probe *probe = MPK_FIELD(model, MPK_FIELD_PROBES, mpk_probe);
    for (uint32_t count = mpk_length(model, MPK_FIELD_PROBES); count--; probe++) {
        int32_t value = probed_value(model, probe);
        if (value < probe->low || value > probe->high) passed = false;
    }
    mpk_mark_inputs(model);
    mcupack_reset(model);
    return passed ? MCUPACK_OK : MCUPACK_SELF_TEST_FAILED;
}

mcupack_status mcupack_self_test(mcupack_model *model) {
    mpk_cursor cursor;
    mpk_step step;
    uint32_t checksum = 0;
    mpk_rewind(&cursor);
    mpk_self_test_begin(model);
    while (mpk_next_step(model, &cursor, &step)) {
        mpk_run_layout(&step);
        checksum += mpk_step_checksum(model, &step);
    }
    mcupack_status status = mpk_self_test_end(model, checksum);
    return mpk_frames_pass_if_held(model) ? status : MCUPACK_SELF_TEST_FAILED;
}
