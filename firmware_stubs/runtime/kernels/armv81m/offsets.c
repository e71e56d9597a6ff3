/* Stops the build where a struct has changed under the assembly. It compiles to nothing. */
#include "offsets.h"

#include "helium.h"

#if defined(MPK_ON_ARMV81M)
MPK_ASSERT_OFFSET(FILTER_OUTPUT_ZERO, mpk_helium_filter_params, filter.output_zero);
MPK_ASSERT_OFFSET(FILTER_LOW, mpk_helium_filter_params, filter.low);
MPK_ASSERT_OFFSET(FILTER_HIGH, mpk_helium_filter_params, filter.high);
MPK_ASSERT_OFFSET(FILTER_MODE, mpk_helium_filter_params, mode);
MPK_ASSERT_OFFSET(FILTER_OPTIONAL, mpk_helium_filter_params, optional);

MPK_ASSERT_OFFSET(ADD_FIRST_ZERO, mpk_addition_params, first_zero);
MPK_ASSERT_OFFSET(ADD_OUTPUT_ZERO, mpk_addition_params, output_zero);
MPK_ASSERT_OFFSET(ADD_LOW, mpk_addition_params, low);
MPK_ASSERT_OFFSET(ADD_HIGH, mpk_addition_params, high);
MPK_ASSERT_OFFSET(ADD_SECOND_ZERO, mpk_addition_params, second_zero);
MPK_ASSERT_OFFSET(ADD_SECOND_MULTIPLIER, mpk_addition_params, second_factor.multiplier);
MPK_ASSERT_OFFSET(ADD_SECOND_SHIFT, mpk_addition_params, second_factor.shift);
MPK_ASSERT_OFFSET(ADD_SUM_MULTIPLIER, mpk_addition_params, sum_factor.multiplier);
MPK_ASSERT_OFFSET(ADD_SUM_SHIFT, mpk_addition_params, sum_factor.shift);

MPK_ASSERT_OFFSET(PRODUCT_PARAMS, mpk_helium_product, params);
MPK_ASSERT_OFFSET(PRODUCT_BLOCKS, mpk_helium_product, blocks);
MPK_ASSERT_OFFSET(PRODUCT_CHANNELS, mpk_helium_product, channels);
MPK_ASSERT_OFFSET(PRODUCT_DEPTH, mpk_helium_product, depth);
MPK_ASSERT_OFFSET(PRODUCT_OUTPUT_STEP, mpk_helium_product, output_step);

MPK_ASSERT_OFFSET(BOX_BYTES, mpk_helium_box, bytes);
MPK_ASSERT_OFFSET(BOX_ROWS, mpk_helium_box, rows);
MPK_ASSERT_OFFSET(BOX_SOURCE_ROW_STEP, mpk_helium_box, source_row_step);
MPK_ASSERT_OFFSET(BOX_TARGET_ROW_STEP, mpk_helium_box, target_row_step);
MPK_ASSERT_OFFSET(BOX_SOURCE_PIXEL_STEP, mpk_helium_box, source_pixel_step);
MPK_ASSERT_OFFSET(BOX_TARGET_PIXEL_STEP, mpk_helium_box, target_pixel_step);

MPK_ASSERT_OFFSET(TAPS_LIST, mpk_helium_taps, taps);
MPK_ASSERT_OFFSET(TAPS_COUNT, mpk_helium_taps, tap_count);
MPK_ASSERT_OFFSET(TAPS_PARTS, mpk_helium_taps, parts);
MPK_ASSERT_OFFSET(TAPS_CHANNELS, mpk_helium_taps, channels);
MPK_ASSERT_OFFSET(TAPS_MULTIPLIER, mpk_helium_taps, multiplier);
MPK_ASSERT_OFFSET(TAPS_OTHER_PARTS, mpk_helium_taps, other_parts);
MPK_ASSERT_OFFSET(TAPS_INPUT_STEP, mpk_helium_taps, input_step);
MPK_ASSERT_OFFSET(TAPS_OUTPUT_STEP, mpk_helium_taps, output_step);
MPK_ASSERT_OFFSET(TAPS_PARAMS, mpk_helium_taps, params);

MPK_ASSERT_OFFSET(SUM_FIRST, mpk_helium_sum, first);
MPK_ASSERT_OFFSET(SUM_SECOND, mpk_helium_sum, second);
MPK_ASSERT_OFFSET(SUM_OUTPUT, mpk_helium_sum, output);
MPK_ASSERT_OFFSET(SUM_COUNT, mpk_helium_sum, count);

MPK_ASSERT_OFFSET(RESCALE_MULTIPLIERS, mpk_helium_rescale, multiplier);
MPK_ASSERT_OFFSET(RESCALE_SHIFTS, mpk_helium_rescale, shift);
MPK_STATIC_ASSERT(rescale_bytes, sizeof(mpk_helium_rescale) == RESCALE_BYTES && RESCALE_MULTIPLIERS == 0);

MPK_STATIC_ASSERT(mode_rectified, MPK_HELIUM_MODE_RECTIFIED == 0);
MPK_STATIC_ASSERT(mode_one_rescale, MPK_HELIUM_MODE_ONE_RESCALE == MODE_ONE_RESCALE);
MPK_STATIC_ASSERT(mode_weight_zero, MPK_HELIUM_MODE_WEIGHT_ZERO == MODE_WEIGHT_ZERO);
#endif
