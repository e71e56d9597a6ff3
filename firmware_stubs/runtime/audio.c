/* What a program may ask of a model that listens. */
#include "runtime.h"

uint32_t mcupack_sample_rate(const mcupack_model *model) {
    const mpk_listening *audio = mpk_optional(model, MPK_FIELD_AUDIO);
    return audio ? audio->sample_rate : 0;
}

/* The layout wake_word counts, so a detection in the middle of a long push is not lost. */
uint32_t mcupack_heard(mcupack_model *model) {
    const mpk_listening *audio = mpk_optional(model, MPK_FIELD_AUDIO);
    if (!audio || !audio->detections) return 0;
    mpk_word *detections = (mpk_word *)(void *)model + audio->detections / 4;
    uint32_t count = *detections;
    *detections = 0;
    return count;
}
