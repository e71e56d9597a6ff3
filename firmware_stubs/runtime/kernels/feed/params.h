/* Generated from packager/plan/layouts/feed.py by tools/generate_layouts.py. */
/* The layout of an input that is fed by rows. */
#ifndef MPK_FEED_PARAMS_H
#define MPK_FEED_PARAMS_H

#include "../../config.h"

/* Layout 51, feed.
   The first layer of an image with the feature Rows. Its output is the model's input, of any type, as a ring.

   The program writes those rows, at this layer's pace. Its own kernel makes the self-test's input in their place.

   Its input is seven int32 of state, which say how far a frame has come. For a picture, its scratch holds two bytes
   for each colour of each pixel of a row. */
/* It has no params. */

#endif
