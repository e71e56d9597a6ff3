/* Where the assembly finds the fields of C structs, in bytes. The C asserts every one of these. */
#ifndef MPK_ARMV7EM_OFFSETS_H
#define MPK_ARMV7EM_OFFSETS_H

/* mpk_tile_job */
#define TILE_JOB_BLOCKS 0
#define TILE_JOB_CHANNELS 4
#define TILE_JOB_PIXEL_BYTES 8
#define TILE_JOB_ZERO_POINT 12
#define TILE_JOB_TILE 16
#define TILE_JOB_LATER_GROUPS 20

/* mpk_dense_job */
#define DENSE_JOB_BLOCKS 0
#define DENSE_JOB_CHANNELS 4
#define DENSE_JOB_SECOND_GROUP 8
#define DENSE_JOB_LATER_GROUPS 12
#define DENSE_JOB_ZERO_POINT 16
#define DENSE_JOB_SHIFTS 20
#define DENSE_JOB_MULTIPLIER 24
#define DENSE_JOB_EVEN_START 28
#define DENSE_JOB_ODD_START 32

/* mpk_depthwise_job */
#define DEPTHWISE_JOB_BLOCKS 0
#define DEPTHWISE_JOB_TAPS 4
#define DEPTHWISE_JOB_TAP_COUNT 8
#define DEPTHWISE_JOB_ZERO_POINT 12
#define DEPTHWISE_JOB_CHANNELS 16
#define DEPTHWISE_JOB_OUTPUT_STEP 20
#define DEPTHWISE_JOB_INPUT_STEP 24
#define DEPTHWISE_JOB_ANY_SHIFT 28
#define DEPTHWISE_JOB_WEIGHT_OFFSETS 32

/* mpk_armv7em_add_params */
#define ADD_OUTPUT_ZERO 4
#define ADD_LOW 8
#define ADD_HIGH 12
#define ADD_B_OFFSET 16
#define ADD_B_MULTIPLIER 20
#define ADD_B_SHIFT 24
#define ADD_A_OFFSET 28
#define ADD_SUM_MULTIPLIER 32
#define ADD_SUM_SHIFT 36

#endif
