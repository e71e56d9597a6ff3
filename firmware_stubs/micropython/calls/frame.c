/* Model.predict_frame. The argument is a FramePhase of native_interface.py. */
#include "frame.h"

#include "frames/converter.h"

MPK_STATIC_ASSERT(failures_are_negated_statuses,
                  NEEDS_IMAGE_SCALE == -MCUPACK_NEEDS_IMAGE_SCALE && WRONG_SIZE == -MCUPACK_WRONG_SIZE &&
                      NO_FRAME == -MCUPACK_NO_FRAME && TOO_MANY_ROWS == -MCUPACK_TOO_MANY_ROWS &&
                      MID_FRAME == -MCUPACK_MID_FRAME);

int32_t mpk_call_frame(mpk_session *session, uint32_t phase, const mpk_object *objects) {
    mcupack_model *model = mpk_model_of(session);
    if (phase == FRAME_SELF_TEST) return !mpk_frame_probes_hold(model);
    mpk_sequence frame;
    if (!mpk_open_buffer(objects, &frame)) return NO_BUFFER;
    const mpk_camera_mode *camera = mpk_camera_of(objects);
    uint32_t bytes = mpk_buffer_bytes(&frame);
    return -(int32_t)mpk_set_frame(model, frame.items, bytes, camera->width, camera->height, camera->format);
}
