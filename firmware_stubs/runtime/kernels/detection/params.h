/* Generated from packager/plan/layouts/detection.py by tools/generate_layouts.py. */
/* Layouts that turn a detector's raw outputs into objects.

   Every operand is one pixel with all of its elements as channels. An input is int8, uint8, int16 or float32. */
#ifndef MPK_DETECTION_PARAMS_H
#define MPK_DETECTION_PARAMS_H

#include "../../config.h"

/* Turns an element into a share, in units of 1/65536. See packager/graph/detection_parameters.py. */
typedef struct __attribute__((may_alias)) {
    int32_t zero_point;
    uint32_t places;
    int32_t multiplier;
} mpk_to_share;

/* Layout 7, fomo.
   Joins the cells of a class that reach a score and touch each other into objects, in integers alone.

   The input is scores[height][width][classes]. The output has six floats for each object, the best first: its class,
   its highest score, and its left, top, right and bottom edges as shares of the grid. Unused rows are zero.
   The scratch takes three bytes for each cell. */
typedef struct __attribute__((may_alias)) {
    uint32_t height;
    uint32_t width;
    uint32_t classes;
    uint32_t first_class; /* those before it are background */
    int32_t least_score;
    mpk_to_share score;
} mpk_fomo_params;

/* Layout 8, yolo.
   Non-maximum suppression within each class, in integers alone. The output is as for fomo.

   A candidate's values are its centre's x and y, its width and height, perhaps its objectness, and a score for each
   class. The scratch takes a word for each candidate, and five for each row of the output. */
typedef struct __attribute__((may_alias)) {
    uint32_t candidates;
    uint32_t values; /* of one candidate */
    int32_t in_columns; /* the input is [values][candidates], and not the other way round */
    int32_t has_objectness;
    int32_t least_score;
    uint32_t most_overlap; /* intersection over union, in units of 1/65536 */
    mpk_to_share score;
    mpk_to_share x;
    mpk_to_share y;
} mpk_yolo_params;

/* Of an input that is quantized. */
typedef struct __attribute__((may_alias)) {
    int32_t zero_point;
    float scale;
} mpk_to_real;

/* Layout 9, ssd.
   TFLite's detection post-processing, with one class for each box.

   The inputs are encodings[anchors][encoding_values] and scores[anchors][score_values]. The block holds four floats
   for each anchor: its centre's y and x, its height and its width. The outputs are floats: each object's score, its
   box (top, left, bottom, right) and its class, and then their number. Unused rows are zero.
   The scratch takes a word for each anchor, and four for each row of the output. */
typedef struct __attribute__((may_alias)) {
    uint32_t anchors;
    uint32_t encoding_values;
    uint32_t score_values;
    uint32_t first_class; /* the scores before it are background */
    /* with 0, an anchor counts for its best class alone, and all classes suppress each other */
    uint32_t most_of_a_class;
    int32_t least_score; /* a stored score, or a float's order */
    float most_overlap;
    mpk_to_real encoding;
    mpk_to_real score;
    float scales[4]; /* by which an encoding's four values are divided */
} mpk_ssd_params;

#endif
