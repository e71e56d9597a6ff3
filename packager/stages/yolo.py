"""Finds out which of YOLO's forms an output has. A model file does not say.

    YOLOv5, v7                  (1, boxes, 5 + classes)   x, y, width, height, objectness, scores   3 boxes for a cell
    YOLOv8, YOLO11, YOLOv5u     (1, 4 + classes, boxes)   x, y, width, height, scores               1 box for a cell

x and y are a box's centre. Exports for TFLite scale boxes to 0..1, and those for ONNX leave them in pixels. Some
converters transpose the output. The cells are those of a few grids, with strides such as 8, 16 and 32.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from packager.errors import InputError
from packager.graph.fixed_point import dequantize
from packager.graph.model import Array, Graph, Tensor
from packager.graph.operators.detection import MOST_CANDIDATES
from packager.reference.execute import Reference
from packager.samples.pictures import PictureShape

_STRIDES = (4, 8, 16, 32, 64)
_BOXES_OF_A_V5_CELL = 3
_SCORE_SLACK = 0.05
_LARGEST_SCALED_CENTRE = 2  # the median of the centres is about 0.5, or half of the picture's width


@dataclass(frozen=True)
class YoloForm:
    in_columns: bool  # a box's values lie down a column
    has_objectness: bool
    boxes: int
    classes: int
    in_pixels: bool = False

    def __str__(self) -> str:
        version = "YOLOv5's" if self.has_objectness else "YOLOv8's"
        unit = "in pixels" if self.in_pixels else "scaled to 0..1"
        return (
            f"{version}: {self.boxes:,} boxes, {unit}, and {self.classes} {'class' if self.classes == 1 else 'classes'}"
        )


def yolo_form(graph: Graph, output: Tensor, picture: PictureShape, label_count: int, is_estimate: bool) -> YoloForm:
    """With `is_estimate` the graph's values mean nothing, and only its sizes count."""
    form = _form_of_shape(output, picture, label_count)
    if is_estimate:
        return form
    rows = _rows_for_a_plain_picture(graph, output, form)
    scores = rows[:, 4:]
    if not -_SCORE_SLACK <= scores.min() <= scores.max() <= 1 + _SCORE_SLACK:
        raise InputError(
            f"Read as {form}, the output {output.name!r} has scores from {scores.min():.3g} to {scores.max():.3g}, and "
            "not from 0 to 1. --decode yolo takes a detection model with its decoding head, exported without NMS. It "
            "does not take segmentation, pose or oriented boxes."
        )
    return replace(form, in_pixels=bool(np.median(rows[:, :2]) > _LARGEST_SCALED_CENTRE))


def _form_of_shape(output: Tensor, picture: PictureShape, label_count: int) -> YoloForm:
    _, first, second = output.shape
    # The usual two come first.
    forms = [
        YoloForm(in_columns=False, has_objectness=True, boxes=first, classes=second - 5),
        YoloForm(in_columns=True, has_objectness=False, boxes=second, classes=first - 4),
        YoloForm(in_columns=False, has_objectness=False, boxes=first, classes=second - 4),
        YoloForm(in_columns=True, has_objectness=True, boxes=second, classes=first - 5),
    ]
    forms = [form for form in forms if 0 < form.classes <= MOST_CANDIDATES and form.boxes <= MOST_CANDIDATES]
    if not forms:
        raise InputError(f"The output {output.name!r} has the shape {output.shape}, which no YOLO model gives.")
    cells = _cell_counts(picture)
    on_grids = [it for it in forms if it.boxes / (_BOXES_OF_A_V5_CELL if it.has_objectness else 1) in cells]
    # Labels that suit no form are refused later, with the number that the likeliest needs.
    forms = on_grids or forms
    forms = [form for form in forms if form.classes == label_count] or forms
    return max(forms, key=lambda form: form.boxes)


def _cell_counts(picture: PictureShape) -> set[int]:
    """For each run of neighbouring strides, the cells of their grids."""
    cells = [math.ceil(picture.height / stride) * math.ceil(picture.width / stride) for stride in _STRIDES]
    return {sum(cells[first:end]) for end in range(1, len(cells) + 1) for first in range(end)}


def _rows_for_a_plain_picture(graph: Graph, output: Tensor, form: YoloForm) -> Array:
    """Whatever a picture shows, the boxes' centres lie all over it, and scores stay between 0 and 1."""
    blank = [np.full(tensor.shape, tensor.zero_point, tensor.dtype) for tensor in graph.inputs]
    (values,) = Reference(replace(graph, outputs=[output])).invoke(blank)
    real = dequantize(values, output)[0]
    return real.T if form.in_columns else real
