/* Where the assembly finds the fields of C structs, in bytes. The C asserts every one of these. */
#ifndef MPK_ARMV81M_OFFSETS_H
#define MPK_ARMV81M_OFFSETS_H

/* mpk_helium_filter_params */
#define FILTER_OUTPUT_ZERO 4
#define FILTER_LOW 8
#define FILTER_HIGH 12
#define FILTER_MODE 16
#define FILTER_OPTIONAL 20

/* mpk_addition_params */
#define ADD_FIRST_ZERO 0
#define ADD_OUTPUT_ZERO 4
#define ADD_LOW 8
#define ADD_HIGH 12
#define ADD_SECOND_ZERO 28
#define ADD_SECOND_MULTIPLIER 32
#define ADD_SECOND_SHIFT 36
#define ADD_SUM_MULTIPLIER 40
#define ADD_SUM_SHIFT 44

/* mpk_helium_product */
#define PRODUCT_PARAMS 0
#define PRODUCT_BLOCKS 4
#define PRODUCT_CHANNELS 8
#define PRODUCT_DEPTH 12
#define PRODUCT_OUTPUT_STEP 16

/* mpk_helium_box */
#define BOX_BYTES 0
#define BOX_ROWS 4
#define BOX_SOURCE_ROW_STEP 8
#define BOX_TARGET_ROW_STEP 12
#define BOX_SOURCE_PIXEL_STEP 16
#define BOX_TARGET_PIXEL_STEP 20

/* mpk_helium_taps */
#define TAPS_LIST 0
#define TAPS_COUNT 4
#define TAPS_PARTS 8
#define TAPS_CHANNELS 12
#define TAPS_MULTIPLIER 16
#define TAPS_OTHER_PARTS 20
#define TAPS_INPUT_STEP 24
#define TAPS_OUTPUT_STEP 28
#define TAPS_PARAMS 32

/* mpk_helium_sum */
#define SUM_FIRST 0
#define SUM_SECOND 4
#define SUM_OUTPUT 8
#define SUM_COUNT 12

/* mpk_helium_rescale */
#define RESCALE_MULTIPLIERS 0
#define RESCALE_SHIFTS 16
#define RESCALE_BYTES 20

/* The modes that the assembly tests for, besides the rectified one, which is 0. */
#define MODE_ONE_RESCALE 2
#define MODE_WEIGHT_ZERO 3

#endif
