"""Tiny models whose right answers are plain to see, and ways to get at loaded samples."""

import numpy as np

from packager.formats.tflite.writer import write_tflite
from packager.graph.model import Graph, Operator, Quantization, Tensor

EMU = ("--port", "emu")
X = np.array([[1.5, -2, 3], [4, 0.25, -6]], np.float32)


def taking(*shapes, dtype="float32", quantization=None, scores=2):
    """A graph with nothing but its interface."""
    inputs = [Tensor(f"in{index}", shape, dtype, quantization) for index, shape in enumerate(shapes)]
    return Graph(inputs, [Tensor("out", (1, scores), "float32")], [])


def values_of(samples, input_index=0):
    return np.concatenate([batch.inputs[input_index] for batch in samples.batches(1)])


def classes_of(samples):
    if not samples.has_labels:
        return None
    return np.concatenate([samples.scoring.true_classes(batch.labels) for batch in samples.batches(1)]).tolist()


def text_file(folder, text, name="samples.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def npy_file(folder, array, name="samples.npy"):
    np.save(folder / name, array)
    return folder / name


def npz_file(folder, name="samples.npz", **arrays):
    np.savez(folder / name, **arrays)
    return folder / name


class Tiny:
    """Builds a model with one input, and saves it as a .tflite file."""

    def __init__(self, *sample_shape, dtype="float32", quantization=None):
        self.x = Tensor("x", (1, *sample_shape), dtype, quantization)
        self.operators = []

    def add(self, kind, operands, name, shape=None, **options):
        first = operands[0]
        result = Tensor(name, shape or first.shape, first.dtype, first.quantization)
        self.operators.append(Operator(kind, name, operands, [result], options))
        return result

    def dense(self, source, weights, name="dense"):
        weights = np.array(weights, np.float32)
        operands = [source, constant(f"{name}/w", weights), constant(f"{name}/b", np.zeros(len(weights), np.float32))]
        return self.add("FULLY_CONNECTED", operands, name, (1, len(weights)))

    def softmax(self, source, name="scores"):
        return self.add("SOFTMAX", [source], name, beta=1.0)

    def flat(self, source):
        shape = constant("shape", np.array([1, source.size], np.int32))
        return self.add("RESHAPE", [source, shape], "flat", (1, source.size))

    def save(self, path, *outputs):
        path.write_bytes(write_tflite(Graph([self.x], list(outputs), self.operators)))
        return path


def constant(name, data):
    return Tensor(name, data.shape, data.dtype.name, data=data)


def identity(folder, size):
    net = Tiny(size)
    return net.save(folder / "identity.tflite", net.dense(net.x, np.eye(size)))


def largest_of_three(folder):
    net = Tiny(3)
    return net.save(folder / "largest.tflite", net.softmax(net.dense(net.x, 8 * np.eye(3))))


def int8_picture_from_0_to_1(folder):
    """Returns its 4x4 input."""
    net = Tiny(4, 4, 1, dtype="int8", quantization=Quantization.per_tensor(1 / 255, -128))
    return net.save(folder / "picture.tflite", net.flat(net.x))


def clear_winners(count=60):
    """Samples for `largest_of_three`, and their classes."""
    classes = np.arange(count) % 3
    noise = np.random.default_rng(0).uniform(0, 0.4, (count, 3))
    return (noise + 0.6 * np.eye(3)[classes]).astype(np.float32), classes
