/* Reads the objects in a detector's outputs. packager/reference/objects.py is the host's side. */
#include "answers.h"
#include "frames/feed.h"
#include "push.h"
#include "real.h"

enum { CLASS, SCORE, LEFT, TOP, RIGHT, BOTTOM }; /* the columns of an ObjectTable */

/* An edge is a *share* of the frame's width or height, in fixed point. */
#define SHARE_PLACES 16
#define WHOLE_SHARE (1u << SHARE_PLACES)

/* As a float's bits. */
static uint32_t value_of(const mcupack_model *model, const mpk_object_table *table, uint32_t name, uint32_t row) {
    const mpk_object_column *column = table->columns + name;
    const mpk_interface_tensor *output = mpk_tensor_at(model, MPK_FIELD_OUTPUTS, column->output);
    uint32_t index = column->first + row * column->stride;
    return mpk_real_bits(output, mpk_element(mpk_values_of(model, output), output->type, index));
}

/* NaN and negative values give 0. */
static uint32_t whole_number(uint32_t bits, int32_t places) {
    return bits > MPK_FLOAT_INFINITY ? 0 : mpk_whole_number(bits, places, WHOLE_SHARE);
}

/* The nearest pixel to an edge, within the frame. */
static uint16_t pixel(const mcupack_model *model, const mpk_object_table *table, uint32_t name, uint32_t row,
                      uint16_t size) {
    uint32_t share = whole_number(value_of(model, table, name, row), SHARE_PLACES);
    return (uint16_t)((share * size + WHOLE_SHARE / 2) >> SHARE_PLACES);
}

uint32_t mpk_next_object(const mcupack_model *model, uint32_t row, uint16_t width, uint16_t height,
                         mcupack_object *object) {
    const mpk_object_table *table = mpk_optional(model, MPK_FIELD_OBJECTS);
    if (!table) return 0;
    if (width == 0 || height == 0) {
        width = table->width;
        height = table->height;
    }
    for (; row < table->rows; row++) {
        uint32_t score = value_of(model, table, SCORE, row);
        /* The bits of positive floats compare as the floats do, and all others lie above infinity's. */
        if (score == 0 || score > MPK_FLOAT_INFINITY || score < mpk_bits_of(table->min_score)) continue;
        uint16_t right = pixel(model, table, RIGHT, row, width);
        uint16_t bottom = pixel(model, table, BOTTOM, row, height);
        object->index = whole_number(value_of(model, table, CLASS, row), 0);
        object->score = mpk_float_of(score);
        object->x = pixel(model, table, LEFT, row, width);
        object->y = pixel(model, table, TOP, row, height);
        object->width = right > object->x ? (uint16_t)(right - object->x) : 0;
        object->height = bottom > object->y ? (uint16_t)(bottom - object->y) : 0;
        return row + 1;
    }
    return 0;
}

int32_t mcupack_objects(const mcupack_model *model, uint16_t width, uint16_t height, mcupack_object *objects,
                        uint32_t most) {
    if (!mpk_optional(model, MPK_FIELD_OBJECTS)) return -MCUPACK_NO_ANSWER;
    if (mpk_awaits_rows(model)) return -MCUPACK_MID_FRAME;
    if (mpk_lacks_result_if_held(model)) return -MCUPACK_NEEDS_PUSH;
    uint32_t count = 0;
    for (uint32_t row = 0; count < most; count++) {
        row = mpk_next_object(model, row, width, height, objects + count);
        if (row == 0) break;
        objects[count].label = mcupack_label(model, objects[count].index);
    }
    return (int32_t)count;
}
