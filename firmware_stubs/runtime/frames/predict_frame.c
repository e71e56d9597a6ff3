/* One inference on a frame that is whole, for either kind of image. */
#include "converter.h"
#include "feed.h"

MPK_SMALL mcupack_status mcupack_predict_frame(mcupack_model *model, const void *frame, uint32_t bytes, uint32_t width,
                                               uint32_t height, mcupack_format format) {
    mcupack_status status;
    if (mpk_has_bit(mpk_header_of(model)->features, MPK_FEATURE_ROWS)) {
        status = mpk_begin_whole_frame_if_held(model, bytes, width, height, (uint32_t)format);
        if (status != MCUPACK_OK) return status;
        return mpk_feed_rows_if_held(model, frame, bytes) == 1 ? MCUPACK_OK : MCUPACK_MALFORMED;
    }
    status = mpk_set_frame(model, frame, bytes, width, height, (uint32_t)format);
    if (status == MCUPACK_OK) status = mcupack_check_inputs(model); /* there may be others */
    if (status == MCUPACK_OK) mcupack_run(model);
    return status;
}
