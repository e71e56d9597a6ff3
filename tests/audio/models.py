"""Small networks that take audio features, saved as users hold them."""

import json

import numpy as np

from packager.formats.tflite.writer import write_tflite
from tests.support.corpus import shared_folder
from tests.support.graphs import GraphBuilder

LIBRARY_FEATURES = (26 / 255, -128)


def shared_audio():
    return shared_folder("audio")


def _saved(builder, path):
    path.write_bytes(write_tflite(builder.graph()))
    return path


def echo_model(path, shape, dtype="float32", quantization=None):
    """Its output is its input, so it shows the features."""
    builder = GraphBuilder()
    features = builder.input((1, *shape), dtype, quantization)
    builder.add("RESHAPE", [features, builder.constant([1, features.size])])
    return _saved(builder, path)


def loudness_model(path, frames, features):
    """A float classifier. Its second class wins where the features' mean is above 1."""
    builder = GraphBuilder()
    weights = np.zeros((2, frames * features))
    weights[1] = 1 / weights.shape[1]
    source = builder.input((1, frames, features))
    builder.add("FULLY_CONNECTED", [source, builder.constant(weights, "float32"), builder.constant([1, 0], "float32")])
    return _saved(builder, path)


def wake_word_model(path, frames=3, encoding=LIBRARY_FEATURES):
    """As an ESPHome model: it remembers its last frames, and its uint8 score is the loudest feature among them."""
    builder = GraphBuilder()
    source = builder.input((1, frames, 40), "int8", encoding)
    state = builder.state((1, frames, 40), "int8", encoding)
    both = builder.add("CONCATENATION", [builder.add("READ_VARIABLE", [state]), source], axis=1)
    builder.add("ASSIGN_VARIABLE", [state, source], outputs=0)
    row = builder.add("RESHAPE", [both, builder.constant([1, both.size])])
    loudest = builder.add("REDUCE_MAX", [row, builder.constant([1])], keep_dims=True)
    builder.add("QUANTIZE", [loudest], "uint8", (encoding[0], 0))
    return _saved(builder, path)


def wake_word_manifest(folder, version=2, **changes):
    """Any loud sound is its word."""
    wake_word_model(folder / "hello.tflite", frames=3 if version == 2 else 1)
    window = {"sliding_window_size": 4, "feature_step_size": 10} if version == 2 else {"sliding_window_average_size": 6}
    manifest = {"type": "micro", "wake_word": "Hello", "author": "", "model": "./hello.tflite", "version": version}
    manifest["micro"] = {"probability_cutoff": 0.7, **window, **changes.pop("micro", {})}
    path = folder / "hello.json"
    path.write_text(json.dumps(manifest | changes))
    return path
