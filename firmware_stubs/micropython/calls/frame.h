/* The objects that frame.py and feed.py pass: a frame or some rows, and an array("i") that describes the camera. */
#ifndef MPK_CALLS_FRAME_H
#define MPK_CALLS_FRAME_H

#include "../sequence.h"

typedef struct __attribute__((may_alias)) {
    uint32_t width, height, format;
} mpk_camera_mode;

MPK_INLINE bool mpk_open_buffer(const mpk_object *objects, mpk_sequence *buffer) {
    return mpk_open_sequence(objects, 0, buffer) && buffer->typecode != MPK_OBJECTS;
}

MPK_INLINE uint32_t mpk_buffer_bytes(const mpk_sequence *buffer) {
    return buffer->count * mpk_item_bytes(buffer->typecode);
}

MPK_INLINE const mpk_camera_mode *mpk_camera_of(const mpk_object *objects) {
    mpk_sequence camera;
    mpk_open_sequence(objects, 1, &camera);
    return camera.items;
}

#endif
