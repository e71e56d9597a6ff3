"""The decoders of FOMO, YOLO and SSD."""

from dataclasses import asdict

import numpy as np

from packager.graph.detection_parameters import least_share, share_factor
from packager.graph.fixed_point import dequantize, type_range
from packager.graph.model import Operator, Tensor
from packager.graph.objects import ONE
from packager.graph.operators.detection import SSD, SSD_SCALES
from packager.plan.layer import Layer, Variant, View
from packager.plan.layouts.definition import float_bits
from packager.plan.layouts.detection import FomoLayout, SsdLayout, ToReal, ToShare, YoloLayout
from packager.sizes import round_up
from packager.target.instruction_sets import InstructionSet

# Rough prices, in instructions. What a decoder takes depends on how much it finds.
_PER_SCORE = 20
_PER_CANDIDATE = 80
_PER_OBJECT = 2000


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind == SSD:
        return [_ssd(op)]
    if op.kind not in ("DECODE_FOMO", "DECODE_YOLO"):
        return None
    variant = _fomo(op) if op.kind == "DECODE_FOMO" else _yolo(op)
    output = View.flat(op.output)
    source = View.flat(op.input(0))
    return [Layer(op.name, op.kind, outputs=(output,), inputs=(source,), variants=(variant,), chooses=True)]


def _to_share(tensor: Tensor, size: int = 1) -> ToShare:
    return ToShare(**asdict(share_factor(tensor, size)))


def _fomo(op: Operator) -> Variant:
    grid = op.input(0)
    _, height, width, classes = grid.shape
    params = FomoLayout(
        height=height,
        width=width,
        classes=classes,
        first_class=op.options["first_class"],
        least_score=least_share(op.options["min_score"]),
        score=_to_share(grid),
    )
    cost = _PER_CANDIDATE * height * width * (classes - params.first_class)
    return Variant(params, cost=lambda rows: cost, scratch_bytes=round_up(3 * height * width, 4))


def _yolo(op: Operator) -> Variant:
    options = op.options
    source = op.input(0)
    candidates = source.shape[2 if options["in_columns"] else 1]
    params = YoloLayout(
        candidates=candidates,
        values=source.size // candidates,
        in_columns=options["in_columns"],
        has_objectness=options["has_objectness"],
        least_score=least_share(options["min_score"]),
        most_overlap=round(options["max_overlap"] * ONE),
        score=_to_share(source),
        x=_to_share(source, options["x_unit"]),
        y=_to_share(source, options["y_unit"]),
    )
    cost = _PER_SCORE * source.size + _PER_CANDIDATE * candidates
    return Variant(params, cost=lambda rows: cost, scratch_bytes=4 * (candidates + 5 * options["max_objects"]))


def _ssd(op: Operator) -> Layer:
    options = op.options
    encodings, scores, anchors = op.operands
    boxes, classes, found_scores, count = op.outputs
    most = options["max_detections"]
    params = SsdLayout(
        anchors=len(anchors.values),
        encoding_values=encodings.shape[2],
        score_values=scores.shape[2],
        first_class=scores.shape[2] - options["num_classes"],
        most_of_a_class=min(options["detections_per_class"], most) if options.get("use_regular_nms") else 0,
        least_score=_least_score(scores, options["nms_score_threshold"]),
        most_overlap=options["nms_iou_threshold"],
        encoding=ToReal(zero_point=encodings.zero_point, scale=encodings.scale),
        score=ToReal(zero_point=scores.zero_point, scale=scores.scale),
        scales=tuple(options[name] for name in SSD_SCALES),
    )
    real_anchors = anchors.values if anchors.dtype == "float32" else dequantize(anchors.values, anchors)
    cost = _PER_SCORE * scores.size + most * (_PER_OBJECT + 8 * params.anchors)
    variant = Variant(params, cost=lambda rows: cost, scratch_bytes=4 * (params.anchors + 4 * most))
    return Layer(
        op.name,
        op.kind,
        outputs=tuple(map(View.flat, (found_scores, boxes, classes, count))),
        inputs=(View.flat(encodings), View.flat(scores)),
        variants=(variant.with_block(real_anchors.tobytes()),),
        exact=False,
        chooses=True,
    )


def _least_score(scores: Tensor, threshold: float) -> int:
    """The threshold as the kernel compares it, so that it need not turn each score into a float."""
    if scores.dtype == "float32":
        magnitude = float_bits(abs(threshold))
        return -magnitude if threshold < 0 else magnitude
    low, high = type_range(scores.dtype)
    return low + int(np.count_nonzero(dequantize(np.arange(low, high + 1), scores) < np.float32(threshold)))
