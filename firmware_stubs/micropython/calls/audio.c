/* Model.sample_rate and Model.heard. audio.py is the other side. */
#include "../native.h"

int32_t mpk_call_audio(mpk_session *session, uint32_t asks_for_detections, const mpk_object *objects) {
    (void)objects;
    mcupack_model *model = mpk_model_of(session);
    return (int32_t)(asks_for_detections ? mcupack_heard(model) : mcupack_sample_rate(model));
}
