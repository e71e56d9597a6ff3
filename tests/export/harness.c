/* Runs exported models on their samples, as a user's firmware would. They share an arena, and take turns in it. */
#include "board.h"
#include "models.h"

typedef struct {
    const uint8_t *image;
    uint32_t image_bytes;
    const uint8_t *samples;
    uint32_t sample_count, output_bytes;
} sampled;

static const sampled models[] = {MODELS};

enum { MODEL_COUNT = sizeof models / sizeof *models, MOST_SAMPLES = 16 };

#define ARENA ((uint8_t *)BATCH_ADDRESS)
#define RESULTS (ARENA + ARENA_BYTES)

static uint32_t result_bytes;

static void copy(uint8_t *to, const uint8_t *from, uint32_t bytes) {
    while (bytes--) *(volatile uint8_t *)to++ = *from++;
}

void finish(uint32_t fault_address) {
    write_file_and_exit(RESULTS, fault_address ? 0 : result_bytes);
}

/* Returns where the next sample starts. */
static const uint8_t *infer(mcupack_model *model, const uint8_t *sample, uint8_t *results) {
    uint32_t bytes;
    uint8_t *input;
    const uint8_t *output;
    for (uint32_t index = 0; (input = mcupack_input(model, index, &bytes)); index++, sample += bytes)
        copy(input, sample, bytes);
    mcupack_run(model);
    for (uint32_t index = 0; (output = mcupack_output(model, index, &bytes)); index++, results += bytes)
        copy(results, output, bytes);
    return sample;
}

void start(void) {
    mcupack_opened opened[MODEL_COUNT];
    const uint8_t *next[MODEL_COUNT];
    uint8_t *results[MODEL_COUNT];
    for (uint32_t at = 0; at < MODEL_COUNT; at++) {
        mcupack_model *model;
        if (mcupack_open(models[at].image, models[at].image_bytes, ARENA, ARENA_BYTES, &model)) finish(1);
        if (mcupack_self_test(model)) finish(1);
        mcupack_remember(model, &opened[at]);
        next[at] = models[at].samples;
        results[at] = RESULTS + result_bytes;
        result_bytes += models[at].sample_count * models[at].output_bytes;
    }
    for (uint32_t sample = 0; sample < MOST_SAMPLES; sample++)
        for (uint32_t at = 0; at < MODEL_COUNT; at++)
            if (sample < models[at].sample_count)
                next[at] = infer(mcupack_reopen(&opened[at]), next[at], results[at] + sample * models[at].output_bytes);
    finish(0);
}
