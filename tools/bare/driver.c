/* Runs the jobs that the host laid out in memory, and leaves the results there. jobs.py has the host's side. */
#include "board.h"
#include "runtime.h"

#define PAINT 0xC5A7D3B9u

enum { KEEP_STATE = 1, TIME = 2, FRAMES = 4 };
enum { WAITING, OPENING, RUNNING, SELF_TESTING, DONE };

typedef struct {
    uint32_t instructions, steps;
} layer_time;

typedef struct {
    const uint8_t *image;
    uint32_t image_bytes;
    uint8_t *arena;
    uint32_t arena_bytes;
    const uint8_t *inputs;
    uint8_t *outputs;
    layer_time *layers;
    uint32_t samples, flags;
    uint32_t sample_bytes, width, height, format; /* the last three with FRAMES */
    uint32_t stage, status, detail, instructions, stack_used;
} job;

typedef struct {
    uint32_t bytes, job_count;
    uint32_t fault_address, idle_instructions, spin_instructions;
    job jobs[];
} batch;

#define BATCH ((batch *)BATCH_ADDRESS)

typedef void (*function)(void *);

/* With `stack_used`, it paints the free stack before the call, and finds the lowest word that changed.
   The time is in instructions. Every timing goes through here, so its own cost is always the same, and the host takes
   it off. */
MPK_NOINLINE uint32_t time_call(function call, void *argument, uint32_t *stack_used) {
    volatile uint32_t *top = stack_pointer();
    volatile uint32_t *word = (uint32_t *)STACK_FLOOR;
    for (; stack_used && word < top; word++) *word = PAINT;
    /* This hides the arguments from the compiler, which could otherwise make a quicker copy for one caller. */
    __asm__ volatile("" : "+r"(call), "+r"(argument), "+r"(stack_used));
    uint32_t start = ticks();
    call(argument);
    uint32_t elapsed = ticks() - start;
    if (stack_used) {
        for (word = (uint32_t *)STACK_FLOOR; word < top && *word == PAINT;) word++;
        *stack_used = 4 * (uint32_t)(top - word);
    }
    /* A reading may be off by a tick, which is under half an instruction. */
    return (uint32_t)(((uint64_t)elapsed * 1000 + TICKS_PER_1000 / 2) / TICKS_PER_1000);
}

static void write_inputs(mcupack_model *model, const uint8_t *next) {
    void *input;
    for (uint32_t index = 0, bytes; (input = mcupack_input(model, index, &bytes)); index++, next += bytes)
        __builtin_memcpy(input, next, bytes);
}

static uint8_t *read_outputs(mcupack_model *model, uint8_t *next) {
    const void *output;
    for (uint32_t index = 0, bytes; (output = mcupack_output(model, index, &bytes)); index++, next += bytes)
        __builtin_memcpy(next, output, bytes);
    return next;
}

/* Runs the first sample again, a step at a time. */
static void time_layers(job *job, mcupack_model *model) {
    mpk_cursor cursor = {0, 0, 0, 0};
    mpk_step step;
    mcupack_reset(model);
    if (!(job->flags & FRAMES)) write_inputs(model, job->inputs); /* else any values will do */
    while (mpk_next_step(model, &cursor, &step)) {
        layer_time *layer = job->layers + (step.layer - MPK_FIELD(model, MPK_FIELD_LAYERS, mpk_layer));
        layer->instructions += time_call((function)mpk_run_layout, &step, NULL);
        layer->steps++;
    }
}

/* A sample that the runtime takes from where it lies: a camera's frame, or the rows of an input that is fed. */
typedef struct {
    mcupack_model *model;
    const job *job;
    const uint8_t *data;
} handover;

static void hand_over(handover *sample) {
    const job *job = sample->job;
    if (job->flags & FRAMES) {
        mcupack_predict_frame(sample->model, sample->data, job->sample_bytes, job->width, job->height, job->format);
    } else {
        mcupack_begin_input(sample->model);
        mcupack_feed_rows(sample->model, sample->data, job->sample_bytes);
    }
}

static void run_sample(job *job, mcupack_model *model, uint32_t number) {
    handover sample = {model, job, job->inputs + number * job->sample_bytes};
    function call = (function)hand_over;
    void *argument = &sample;
    if (!(job->flags & FRAMES) && mcupack_check_inputs(model) != MCUPACK_NEEDS_ROWS) {
        write_inputs(model, sample.data);
        call = (function)mcupack_run;
        argument = model;
    }
    if (number == 0 && job->flags & TIME) job->instructions = time_call(call, argument, &job->stack_used);
    else call(argument);
}

static void run_job(job *job) {
    mcupack_model *model;
    job->stage = OPENING;
    job->status = mcupack_open(job->image, job->image_bytes, job->arena, job->arena_bytes, &model);
    if (job->status != MCUPACK_OK) {
        mcupack_info info;
        mcupack_validate(job->image, job->image_bytes, &info);
        job->detail = info.detail;
        return;
    }
    job->stage = RUNNING;
    uint8_t *outputs = job->outputs;
    for (uint32_t sample = 0; sample < job->samples; sample++) {
        run_sample(job, model, sample);
        outputs = read_outputs(model, outputs);
        if (!(job->flags & KEEP_STATE)) mcupack_reset(model);
    }
    if (job->flags & TIME) time_layers(job, model);
    job->stage = SELF_TESTING;
    job->status = mcupack_self_test(model);
    job->stage = DONE;
}

/* Unicorn stops on arrival here, and reads the memory itself. */
MPK_NOINLINE void finish(uint32_t fault_address) {
    BATCH->fault_address = fault_address;
    write_file_and_exit(BATCH, BATCH->bytes);
}

/* Unicorn starts here. */
MPK_NOINLINE void run_jobs(void) {
    for (uint32_t index = 0; index < BATCH->job_count; index++) run_job(&BATCH->jobs[index]);
    finish(0);
}

void start(void) {
    start_timer();
    BATCH->idle_instructions = time_call(idle, NULL, NULL);
    BATCH->spin_instructions = time_call(spin, (void *)SPINS, NULL);
    run_jobs();
}
