/* The operands and the state of the layout wake_word, for its kernel and for mcupack_heard. */
#ifndef MPK_AUDIO_WAKE_WORD_H
#define MPK_AUDIO_WAKE_WORD_H

#include "../../kernel.h"

enum { MPK_WAKE_WORD_OUTPUT, MPK_WAKE_WORD_STATE, MPK_WAKE_WORD_INPUT };

typedef struct __attribute__((may_alias)) {
    uint32_t detections;
    uint32_t since_detection;
    uint32_t scores[];
} mpk_wake_word_state;

#endif
