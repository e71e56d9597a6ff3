"""A detector's objects: --decode adds a decoder after the network, and an SSD model brings its own."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from packager.errors import InputError
from packager.graph.editing import copy_graph
from packager.graph.emitter import Emitter
from packager.graph.model import PROBABILITY_ENCODINGS, Graph, Operator, Tensor
from packager.graph.objects import COLUMNS, ObjectColumn, ObjectTable
from packager.graph.operators import traits
from packager.graph.operators.conversion import CONVERSIONS
from packager.graph.operators.detection import MOST_CANDIDATES, MOST_OBJECTS, SSD
from packager.graph.outputs import is_probability_encoded, probabilities
from packager.notes import Routine, loud_if
from packager.samples.frames import picture_input, picture_of
from packager.samples.pictures import PictureShape
from packager.stages.options import StageOptions
from packager.stages.yolo import yolo_form

# The defaults of Edge Impulse for FOMO, and of YOLOv5's detect.py.
_FOMO_MIN_SCORE = 0.5
_YOLO_MIN_SCORE = 0.25
_YOLO_MAX_OVERLAP = 0.45
_MAX_OBJECTS = 20
# An SSD export's own threshold is usually 1e-8, which leaves the choice to the program.
_SSD_MIN_SCORE = 0.5
_LEAST_REAL_THRESHOLD = 0.01
_COARSEST_SCORE_STEP = 1 / 16


@dataclass(frozen=True)
class _Decoding:
    source: Tensor
    classes: int
    has_background: bool
    options: dict[str, Any]


def add_objects(graph: Graph, options: StageOptions) -> Graph:
    ssd = next((op for op in graph.operators if op.kind == SSD), None)
    if ssd and options.decode:
        raise InputError("This model finds its own objects, with TFLite_Detection_PostProcess. Leave --decode out.")
    _refuse_unused("max-overlap", options.max_overlap, options.decode == "yolo", "--decode yolo")
    _refuse_unused("max-objects", options.max_objects, options.decode is not None, "--decode")
    _refuse_unused("min-score", options.min_score, bool(ssd or options.decode), "--decode, or an SSD model")
    if options.decode:
        return _with_decoder(copy_graph(graph), options)
    table = _ssd_table(graph, ssd, options.min_score) if ssd else None
    return replace(graph, meaning=replace(graph.meaning, objects=table)) if table else graph


def _refuse_unused(flag: str, value: object, is_used: bool, needed: str) -> None:
    if value is not None and not is_used:
        raise InputError(f"--{flag} says which objects count, and needs {needed}. Leave it out.")


def _picture(graph: Graph) -> PictureShape | None:
    tensor = picture_input(graph.inputs)
    return picture_of(tensor) if tensor else None


def _with_decoder(graph: Graph, options: StageOptions) -> Graph:
    """The network's outputs stay as they are, and the list of objects follows them."""
    picture = _picture(graph)
    if picture is None:
        shapes = ", ".join(str(tensor.shape) for tensor in graph.inputs)
        raise InputError(f"--decode finds objects in a picture, and the model takes {shapes}. Leave it out.")
    rows = options.max_objects or _MAX_OBJECTS
    if rows > MOST_OBJECTS:
        raise InputError(f"--max-objects is at most {MOST_OBJECTS:,}.")

    emitter = Emitter()
    with emitter.named("objects"):
        if options.decode == "fomo":
            decoding = _fomo(graph, picture, options, emitter)
        else:
            decoding = _yolo(graph, picture, options)
        _check_resolution(decoding.source)
        kind = f"DECODE_{options.decode}".upper()
        objects = emitter.emit(kind, decoding.source, dtype="float32", max_objects=rows, **decoding.options)
    objects.name = "objects"
    table = ObjectTable(
        columns=tuple(ObjectColumn(len(graph.outputs), first, len(COLUMNS)) for first in range(len(COLUMNS))),
        rows=rows,
        min_score=0,
        width=picture.width,
        height=picture.height,
        classes=decoding.classes,
        has_background=decoding.has_background,
        is_added=True,
    )
    graph.operators += emitter.operators
    graph.outputs.append(objects)
    graph.meaning = replace(graph.meaning, objects=table)
    return graph


def _check_resolution(source: Tensor) -> None:
    if source.is_quantized and source.scale > _COARSEST_SCORE_STEP:
        raise InputError(
            f"The output {source.name!r} counts in steps of {source.scale:.3g}, which leaves nothing of scores from 0 "
            "to 1. That comes from boxes in pixels that share its scale. Export the model for TFLite, which scales "
            "boxes to 0..1, or run it as float, without --calibration."
        )


def _only_output(graph: Graph, rank: int, wanted: str) -> Tensor:
    """Or the quantized tensor that it is the float copy of."""
    suitable = [it for it in graph.outputs if len(it.shape) == rank and it.shape[0] == 1]
    suitable = [it for it in suitable if it.is_quantized or it.dtype == "float32"]
    if len(suitable) != 1:
        shapes = ", ".join(str(tensor.shape) for tensor in graph.outputs)
        raise InputError(f"{wanted}, and the model gives {shapes}.")
    producer = graph.producers()[suitable[0]]
    return producer.input(0) if producer.kind == "DEQUANTIZE" else suitable[0]


def _fomo(graph: Graph, picture: PictureShape, options: StageOptions, emitter: Emitter) -> _Decoding:
    grid = _only_output(graph, 4, "--decode fomo needs one output of the shape (1, rows, columns, classes)")
    are_probabilities = grid in probabilities(graph) or is_probability_encoded(grid)
    if picture.channels_first:
        grid = emitter.emit("TRANSPOSE", grid, [0, 2, 3, 1])
    _, height, width, classes = grid.shape
    if height * width > MOST_CANDIDATES or classes > MOST_CANDIDATES:
        raise InputError(
            f"--decode fomo takes at most {MOST_CANDIDATES:,} cells, and the model has {height} x {width}."
        )
    if not are_probabilities:
        function = "softmax" if classes > 1 else "sigmoid"
        graph.add_note(
            Routine(f"The model's scores come from no softmax or sigmoid, so a {function} is put before --decode.")
        )
        grid = _squashed(grid, emitter)
    min_score = _FOMO_MIN_SCORE if options.min_score is None else options.min_score
    has_background = classes > 1
    decoder_options = {"first_class": 1 if has_background else 0, "min_score": min_score}
    return _Decoding(grid, classes, has_background=has_background, options=decoder_options)


def _squashed(logits: Tensor, emitter: Emitter) -> Tensor:
    """In the encoding that TFLite fixes for each type."""
    if logits.dtype == "uint8":
        logits = emitter.emit("DEQUANTIZE", logits, dtype="float32")
    like = Tensor.template(logits.dtype, PROBABILITY_ENCODINGS.get(logits.dtype))
    if logits.shape[-1] == 1:
        return emitter.emit("LOGISTIC", logits, like=like)
    return emitter.emit("SOFTMAX", logits, like=like, beta=1.0)


def _yolo(graph: Graph, picture: PictureShape, options: StageOptions) -> _Decoding:
    wanted = "--decode yolo needs one output of the shape (1, boxes, 5 + classes) or (1, 4 + classes, boxes)"
    source = _only_output(graph, 3, wanted)
    _check_resolution(source)
    label_count = len(options.labels or graph.meaning.labels)
    form = yolo_form(graph, source, picture, label_count, options.is_estimate)
    is_confirmed = label_count == form.classes  # the forms differ in their numbers of classes
    graph.add_note(loud_if(not is_confirmed, f"The output is read as {form}."))
    decoder_options = {
        "in_columns": form.in_columns,
        "has_objectness": form.has_objectness,
        "x_unit": picture.width if form.in_pixels else 1,
        "y_unit": picture.height if form.in_pixels else 1,
        "min_score": _YOLO_MIN_SCORE if options.min_score is None else options.min_score,
        "max_overlap": _YOLO_MAX_OVERLAP if options.max_overlap is None else options.max_overlap,
    }
    return _Decoding(source, form.classes, has_background=False, options=decoder_options)


def _ssd_table(graph: Graph, op: Operator, min_score: float | None) -> ObjectTable | None:
    """None where the model's outputs do not show its boxes, classes and scores."""
    picture = _picture(graph)
    boxes, classes, scores = (_output_position(graph, tensor) for tensor in op.outputs[:3])
    if picture is None or boxes is None or classes is None or scores is None:
        return None
    if min_score is None:
        min_score = 0 if op.options["nms_score_threshold"] >= _LEAST_REAL_THRESHOLD else _SSD_MIN_SCORE
    top, left, bottom, right = (ObjectColumn(boxes, first, 4) for first in range(4))
    return ObjectTable(
        columns=(ObjectColumn(classes, 0, 1), ObjectColumn(scores, 0, 1), left, top, right, bottom),
        rows=op.options["max_detections"],
        min_score=float(str(np.float32(min_score))),  # the shortest decimal of the float32 that the image holds
        width=picture.width,
        height=picture.height,
        classes=op.options["num_classes"],
        has_background=False,
        is_added=False,
    )


def _output_position(graph: Graph, tensor: Tensor) -> int | None:
    """Of the output that has this tensor's values, perhaps in another type or shape."""
    same_values = {tensor}
    for op in graph.operators:
        if (op.kind in CONVERSIONS or traits(op).only_reshapes) and op.input(0) in same_values:
            same_values.add(op.output)
    return next((position for position, output in enumerate(graph.outputs) if output in same_values), None)
