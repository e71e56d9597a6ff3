#include "picture.h"

/* Grey, RGB or RGBA. */
MPK_INLINE bool counts_channels(uint32_t size) {
    return size == 1 || size == 3 || size == 4;
}

MPK_INLINE bool is_side(uint32_t size) {
    return size > 0 && size <= MPK_LONGEST_SIDE;
}

/* After a batch of 1, a picture is height by width, with its channels last, first or left out. */
static MPK_SMALL bool read_shape(const uint32_t *shape, uint32_t rank, mpk_picture *picture) {
    if (rank > 0 && shape[0] == 1) { /* the batch */
        shape++;
        rank--;
    }
    if (rank != 2 && rank != 3) return false;
    picture->channels = rank == 2 ? 1 : shape[2];
    picture->channels_first = !counts_channels(picture->channels);
    if (picture->channels_first) picture->channels = *shape++;
    picture->height = shape[0];
    picture->width = shape[1];
    return counts_channels(picture->channels) && is_side(picture->height) && is_side(picture->width);
}

MPK_SMALL const mpk_interface_tensor *mpk_picture_input(const mcupack_model *model, mpk_picture *picture) {
    const mpk_interface_tensor *input = MPK_FIELD(model, MPK_FIELD_INPUTS, mpk_interface_tensor);
    for (uint32_t count = mpk_length(model, MPK_FIELD_INPUTS); count--; input++) {
        const uint32_t *shape = mpk_shape_of(model, input);
        if (mpk_holds_reals(input->type) && read_shape(shape, input->rank, picture)) return input;
    }
    return NULL;
}
