"""TFLite's detection post-processing, with varied options."""

import numpy as np

from packager.graph.operators.detection import SSD
from tests.support.graphs.builder import GraphBuilder
from tests.support.graphs.cases import generator


def ssd_options(builder, classes, **chosen):
    options = {
        "max_detections": builder.between(1, 6),
        "max_classes_per_detection": 1,
        "detections_per_class": builder.pick(1, 2, 100),
        "use_regular_nms": builder.flag(),
        "nms_score_threshold": builder.pick(1e-8, 0.25, 0.5, 0.875),
        "nms_iou_threshold": builder.pick(0.125, 0.5, 0.625, 1.0),
        "num_classes": classes,
        "y_scale": builder.pick(10.0, 4.0),
        "x_scale": builder.pick(10.0, 8.0),
        "h_scale": builder.pick(5.0, 3.0),
        "w_scale": builder.pick(5.0, 7.0),
    }
    return options | chosen


def add_ssd(builder, encodings, scores, options):
    count = encodings.shape[1]
    anchors = np.hstack([builder.rng.uniform(0.2, 0.8, (count, 2)), builder.rng.uniform(0.2, 0.7, (count, 2))])
    return builder.add(SSD, [encodings, scores, builder.constant(anchors, "float32")], "float32", outputs=4, **options)


@generator(SSD, "float32")
def _ssd(builder, kind, dtype):
    """Interpreters leave the unused rows of the fast method as they find them, so there it finds enough for all."""
    classes = builder.between(1, 4)
    options = ssd_options(builder, classes)
    count = builder.between(12, 40)
    if not options["use_regular_nms"]:
        options |= {"nms_score_threshold": 0.0, "nms_iou_threshold": builder.pick(0.5, 0.625)}
    shapes = (1, count, builder.pick(4, 4, 6)), (1, count, classes + builder.between(0, 1))
    if builder.flag():
        encodings = builder.source(shapes[0], "float32")
        add_ssd(builder, encodings, builder.source(shapes[1], "float32", limits=(0, 1)), options)
        return
    # Stored values, with many equal scores. TFLite Micro takes only floats.
    encodings = builder.source(shapes[0], "int8", (0.03, 5))
    scores = builder.source(shapes[1], "int8", (1 / 16, -128), limits=(-128, -112))
    add_ssd(builder, encodings, scores, options)
    oracle = GraphBuilder()
    inputs = [oracle.input(tensor.shape, tensor.dtype, tensor.quantization) for tensor in builder.inputs]
    floats = [oracle.add("DEQUANTIZE", [tensor], "float32") for tensor in inputs]
    oracle.add(SSD, [*floats, builder.operators[-1].input(2)], "float32", outputs=4, **options)
    builder.oracle_graph = oracle.graph()
