/* Any function of one byte. */
#include "elements.h"

MPK_SMALL bool mpk_check_lookup(const mpk_step *step) {
    return mpk_can_walk(step, 1, 0) && mpk_is_byte_type(step->operands[0].type) &&
           mpk_is_byte_type(step->operands[1].type) && step->layer->block_count == 1 && step->layer->block_bytes >= 256;
}

void mpk_run_lookup(const mpk_step *step) {
    mpk_walk walk;
    for (mpk_begin_walk(step, &walk, MPK_LONG_RUNS); mpk_next_run(step, &walk);) {
        const uint8_t *input = walk.at[1];
        const uint8_t *table = step->blocks;
        uint8_t *output = walk.at[0];
        uint8_t *end = output + walk.count;
        MPK_NO_UNROLL
        for (uint32_t odd = walk.count % 4; odd; odd--) *output++ = table[*input++];
        MPK_NO_UNROLL
        for (; output != end; output += 4, input += 4) {
            output[0] = table[input[0]];
            output[1] = table[input[1]];
            output[2] = table[input[2]];
            output[3] = table[input[3]];
        }
    }
}
