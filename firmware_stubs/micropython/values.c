/* Real values in and out, for every model. native_interface.py describes the operations. */
#include "real.h"
#include "sequence.h"

#define FLOATS_AT_A_TIME 16

/* The inputs are numbered from 0, and the outputs follow. */
static const mpk_interface_tensor *numbered_tensor(const mcupack_model *model, uint32_t number) {
    uint32_t inputs = mpk_length(model, MPK_FIELD_INPUTS);
    if (number < inputs) return mpk_tensor_at(model, MPK_FIELD_INPUTS, number);
    return mpk_tensor_at(model, MPK_FIELD_OUTPUTS, number - inputs);
}

void *mpk_results(const mpk_object *objects, uint32_t count) {
    mpk_sequence results;
    if (!mpk_open_sequence(objects, 0, &results) || results.typecode != 'f' || results.count < count) return NULL;
    return (void *)(uintptr_t)results.items;
}

int32_t mpk_set_real(mpk_session *session, uint32_t number, const mpk_object *objects) {
    mcupack_model *model = mpk_model_of(session);
    const mpk_interface_tensor *tensor = numbered_tensor(model, number);
    mpk_sequence values;
    mpk_quantizer quantizer;
    if (!mpk_open_sequence(objects, 0, &values) || values.count != mpk_element_count(tensor)) return CANNOT_RUN;
    if (!mpk_quantizer_for(&quantizer, tensor)) return CANNOT_RUN;
    uint8_t *stored = mpk_values_of(model, tensor);
    uint32_t outside = 0;
    if (values.typecode == 'f') {
        outside = mpk_quantize(&quantizer, values.items, values.count, stored);
    } else {
        for (uint32_t first = 0; first < values.count; first += FLOATS_AT_A_TIME) {
            float floats[FLOATS_AT_A_TIME];
            uint32_t count = mpk_min(values.count - first, FLOATS_AT_A_TIME);
            if (!mpk_read_floats(&values, first, count, floats)) return CANNOT_RUN;
            outside += mpk_quantize(&quantizer, floats, count, stored + first * mpk_type_bytes(tensor->type));
        }
    }
    return mpk_judge_values(&quantizer, outside, values.count);
}

int32_t mpk_get_real(mpk_session *session, uint32_t number, const mpk_object *objects) {
    const mcupack_model *model = mpk_model_of(session);
    const mpk_interface_tensor *tensor = numbered_tensor(model, number);
    float *values = mpk_results(objects, mpk_element_count(tensor));
    if (!values) return CANNOT_RUN;
    mpk_dequantize(model, tensor, values);
    return 0;
}
