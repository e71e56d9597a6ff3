"""Detectors whose raw output is given as an input, so that a test chooses what they see."""

import numpy as np

from packager.graph.fixed_point import quantize
from tests.support.graphs.cases import RandomBuilder
from tests.support.graphs.detection import add_ssd, ssd_options

WIDTH = 64
HEIGHT = 32
CELLS = 4 * 8 + 2 * 4 + 1 * 2  # at strides of 8, 16 and 32
ENCODINGS = {"int8": (1 / 256, -128), "uint8": (1 / 250, 3), "int16": (1 / 20000, 0), "float32": None}


def revealing(raw, dtype):
    """A graph, and inputs for which it gives `raw`. In float those are zeros, so the stage sees `raw` too."""
    builder = RandomBuilder(np.random.default_rng(0))
    builder.input((1, HEIGHT, WIDTH, 1), "int8", (1.0, 0))
    source = builder.input(raw.shape, dtype, ENCODINGS[dtype])
    stored = raw.astype(dtype) if dtype == "float32" else quantize(raw, source)
    if dtype == "float32":
        builder.add("ADD", [source, builder.constant(stored, dtype)])
        stored = np.zeros_like(stored)
    else:
        builder.add("RESHAPE", [source, builder.constant(raw.shape)])
    return builder.graph(), [np.zeros((1, HEIGHT, WIDTH, 1), np.int8), stored]


def yolo_rows(rng, version, classes):
    """Boxes in a few clusters, most of them with a low score. Each row is as YOLOv5's or v8's, scaled to 0..1."""
    count = 3 * CELLS if version == 5 else CELLS
    clusters = np.hstack([rng.uniform(0.1, 0.9, (5, 2)), rng.uniform(0.1, 0.5, (5, 2))])
    boxes = clusters[rng.integers(0, 5, count)] + rng.normal(0, 0.03, (count, 4))
    scores = rng.uniform(0, 0.99, (count, classes + (version == 5))) ** 2
    return np.hstack([boxes.clip(0, 0.99), scores])


def picture_network(kind, seed=0):
    """A small float network from a picture to a detector's outputs."""
    rng = np.random.default_rng(seed)
    builder = RandomBuilder(rng)
    picture = builder.input((1, HEIGHT, WIDTH, 3), "float32")

    def head(channels, stride, shape=None, squashes=True):
        weights = builder.constant(rng.normal(0, 0.6 / stride, (channels, stride, stride, 3)), "float32")
        bias = builder.constant(np.zeros(channels), "float32")
        options = {"stride_h": stride, "stride_w": stride, "dilation_h_factor": 1, "dilation_w_factor": 1}
        result = builder.add("CONV_2D", [picture, weights, bias], padding="VALID", **options)
        if shape:
            result = builder.add("RESHAPE", [result, builder.constant(shape)])
        return builder.add("LOGISTIC", [result]) if squashes else result

    if kind == "fomo":
        builder.add("SOFTMAX", [head(3, 8, squashes=False)], beta=2.0)
    elif kind == "yolo":
        head(3 * 7, 8, (1, 3 * 32, 7))
    else:
        assert kind == "ssd"
        options = ssd_options(builder, 2, max_detections=5, nms_score_threshold=1e-8, nms_iou_threshold=0.5)
        add_ssd(builder, head(4, 8, (1, 32, 4), squashes=False), head(3, 8, (1, 32, 3)), options)
    return builder.graph()


def pictures(count=3):
    return np.random.default_rng(1).uniform(-1, 1, (count, HEIGHT, WIDTH, 3)).astype(np.float32)
