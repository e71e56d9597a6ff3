/* Which input is a picture. `picture_shape` in packager/samples/pictures.py is the host's side. */
#ifndef MPK_PICTURE_H
#define MPK_PICTURE_H

#include "real.h"

#define MPK_LONGEST_SIDE 0xFFFFu

typedef struct {
    uint32_t height, width, channels;
    bool channels_first;
} mpk_picture;

/* The first input that has a picture's shape and holds real values, or NULL. */
const mpk_interface_tensor *mpk_picture_input(const mcupack_model *model, mpk_picture *picture);

#endif
