/* Stops the build where a struct has changed under the assembly. It compiles to nothing. */
#include "offsets.h"

#include "tile.h"

#if defined(MPK_HAS_SCALAR_LAYOUTS) && !defined(MPK_ON_ANY)
MPK_ASSERT_OFFSET(TILE_INPUTS, mpk_tile, inputs);
MPK_ASSERT_OFFSET(TILE_SUMS, mpk_tile, sums);
MPK_ASSERT_OFFSET(TILE_BLOCK, mpk_tile, block);
MPK_ASSERT_OFFSET(TILE_CHANNEL, mpk_tile, channel);
MPK_ASSERT_OFFSET(TILE_LANES, mpk_tile, lanes);
MPK_ASSERT_OFFSET(TILE_PIXELS, mpk_tile, pixels);
MPK_ASSERT_OFFSET(TILE_OUTPUTS, mpk_tile, outputs);
MPK_ASSERT_OFFSET(TILE_PARAMS, mpk_tile, params);

MPK_ASSERT_OFFSET(BLOCK_BIASES, mpk_tile_block, bias);
MPK_ASSERT_OFFSET(BLOCK_WEIGHTS, mpk_tile_block, weights);

MPK_ASSERT_OFFSET(PARAM_OUTPUT_ZERO, mpk_filter_params, output_zero);
MPK_ASSERT_OFFSET(PARAM_LOW, mpk_filter_params, low);
MPK_ASSERT_OFFSET(PARAM_HIGH, mpk_filter_params, high);

/* The loops are written out for this size of tile, and read a block's biases from its start. */
MPK_STATIC_ASSERT(tile_shape, MPK_TILE_PIXELS == 4 && MPK_TILE_LANES == 8 && BLOCK_BIASES == 0);
#endif
