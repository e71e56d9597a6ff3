"""From a detector's raw outputs to a list of objects."""

import math

from packager.graph.model import Operator, Shape
from packager.graph.objects import COLUMNS
from packager.graph.operators.constraints import SCALED
from packager.graph.operators.rule import Rule, constraint, require, shape_of
from packager.graph.operators.trait_types import not_quantized

SSD = "CUSTOM:TFLite_Detection_PostProcess"
SSD_SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")
MOST_OBJECTS = 1000
MOST_CANDIDATES = 65535
_VALUES = "int8/uint8/int16/float32"


def _ssd_shapes(op: Operator) -> list[Shape]:
    batch, anchors, encoding = shape_of(op, 0, rank=3)
    scores = shape_of(op, 1, rank=3)
    require(batch == 1 and encoding >= 4, "Its box encodings must have the shape (1, anchors, 4 or more).")
    require(scores[:2] == (1, anchors), f"Its scores must have the shape (1, {anchors}, classes).")
    require(shape_of(op, 2, rank=2) == (anchors, 4), f"Its anchors must have the shape ({anchors}, 4).")
    count = op.options.get("max_detections", 0)
    require(0 < count <= MOST_OBJECTS, f"Its max_detections must be from 1 to {MOST_OBJECTS:,}.")
    return [(1, count, 4), (1, count), (1, count), (1,)]


@constraint("It must have a score for each of num_classes, after at most one for the background.")
def _scores_each_class(op: Operator) -> bool:
    classes = op.options.get("num_classes", 0)
    return 0 < classes <= MOST_CANDIDATES and op.input(1).shape[2] - classes in (0, 1)


@constraint("Its max_classes_per_detection must be 1, and its detections_per_class at least 1.")
def _one_class_a_box(op: Operator) -> bool:
    return op.options.get("max_classes_per_detection") == 1 and op.options.get("detections_per_class", 0) >= 1


@constraint("Its four scales must be positive, and its nms_iou_threshold above 0 and at most 1.")
def _has_sound_numbers(op: Operator) -> bool:
    are_scales_sound = all(0 < op.options.get(name, 0) < math.inf for name in SSD_SCALES)
    has_threshold = not math.isnan(op.options.get("nms_score_threshold", math.nan))
    return are_scales_sound and has_threshold and 0 < op.options.get("nms_iou_threshold", 0) <= 1


@constraint(f"It may have at most {MOST_CANDIDATES:,} anchors.")
def _has_few_anchors(op: Operator) -> bool:
    return op.input(0).shape[1] <= MOST_CANDIDATES


RULES = (
    Rule(
        SSD,
        operands="box_encodings scores anchors!",
        outputs=4,
        types=(f"{_VALUES} -> float32",),
        shapes=_ssd_shapes,
        constraints=(SCALED, _scores_each_class, _one_class_a_box, _has_sound_numbers, _has_few_anchors),
        int8=not_quantized("its results are floats"),
    ),
)


def _object_rows(op: Operator) -> list[Shape]:
    return [(1, op.options["max_objects"], len(COLUMNS))]


# No model file holds these: `packager.stages.objects` adds them, and checks what they are given.
DECODERS = tuple(
    Rule(
        kind,
        operands="input",
        types=(f"{_VALUES} -> float32",),
        shapes=_object_rows,
        constraints=(SCALED,),
        int8=not_quantized("it is added after quantizing"),
    )
    for kind in ("DECODE_FOMO", "DECODE_YOLO")
)
