/* A detector's objects, one at a time. objects.py is the other side. */
#include "../sequence.h"
#include "answers.h"

enum { FRAME_WIDTH, FRAME_HEIGHT, CLASS, X, Y, WIDTH, HEIGHT, NUMBERS };

/* Takes a row, an array for the score, and an array("i") of the numbers above. Returns as mpk_next_object does. */
int32_t mpk_call_objects(mpk_session *session, uint32_t row, const mpk_object *objects) {
    float *score = mpk_results(objects, 1);
    mpk_sequence sequence;
    if (!score || !mpk_open_sequence(objects, 1, &sequence)) return 0;
    if (sequence.typecode != 'i' || sequence.count < NUMBERS) return 0;
    mpk_word *numbers = (mpk_word *)(uintptr_t)sequence.items;
    mcupack_object found;
    row = mpk_next_object(mpk_model_of(session), row, (uint16_t)numbers[FRAME_WIDTH], (uint16_t)numbers[FRAME_HEIGHT],
                          &found);
    if (row == 0) return 0;
    *score = found.score;
    numbers[CLASS] = found.index;
    numbers[X] = found.x;
    numbers[Y] = found.y;
    numbers[WIDTH] = found.width;
    numbers[HEIGHT] = found.height;
    return (int32_t)row;
}
