"""Layouts that turn a detector's raw outputs into objects.

Every operand is one pixel with all of its elements as channels. An input is int8, uint8, int16 or float32.
"""

from packager.plan.layouts.definition import Layout, Params, Unsigned


class ToShare(Params):
    """Turns an element into a share, in units of 1/65536. See packager/graph/detection_parameters.py."""

    zero_point: int
    places: Unsigned
    multiplier: int


class FomoLayout(Layout, id=7, name="fomo"):
    """Joins the cells of a class that reach a score and touch each other into objects, in integers alone.

    The input is scores[height][width][classes]. The output has six floats for each object, the best first: its class,
    its highest score, and its left, top, right and bottom edges as shares of the grid. Unused rows are zero.
    The scratch takes three bytes for each cell.
    """

    height: Unsigned
    width: Unsigned
    classes: Unsigned
    first_class: Unsigned  # those before it are background
    least_score: int
    score: ToShare


class YoloLayout(Layout, id=8, name="yolo"):
    """Non-maximum suppression within each class, in integers alone. The output is as for fomo.

    A candidate's values are its centre's x and y, its width and height, perhaps its objectness, and a score for each
    class. The scratch takes a word for each candidate, and five for each row of the output.
    """

    candidates: Unsigned
    values: Unsigned  # of one candidate
    in_columns: bool  # the input is [values][candidates], and not the other way round
    has_objectness: bool
    least_score: int
    most_overlap: Unsigned  # intersection over union, in units of 1/65536
    score: ToShare
    x: ToShare
    y: ToShare


class ToReal(Params):
    """Of an input that is quantized."""

    zero_point: int
    scale: float


class SsdLayout(Layout, id=9, name="ssd"):
    """TFLite's detection post-processing, with one class for each box.

    The inputs are encodings[anchors][encoding_values] and scores[anchors][score_values]. The block holds four floats
    for each anchor: its centre's y and x, its height and its width. The outputs are floats: each object's score, its
    box (top, left, bottom, right) and its class, and then their number. Unused rows are zero.
    The scratch takes a word for each anchor, and four for each row of the output.
    """

    anchors: Unsigned
    encoding_values: Unsigned
    score_values: Unsigned
    first_class: Unsigned  # the scores before it are background
    most_of_a_class: Unsigned  # with 0, an anchor counts for its best class alone, and all classes suppress each other
    least_score: int  # a stored score, or a float's order
    most_overlap: float
    encoding: ToReal
    score: ToReal
    scales: tuple[float, float, float, float]  # by which an encoding's four values are divided
