"""Seeded random models of sequences, and what each window gives by itself."""

from dataclasses import dataclass

import numpy as np

from packager.graph.fixed_point import dequantize, quantize, type_range
from packager.graph.model import Graph
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.stream.graphs import streamed
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter

FORMS = ("steps", "with_channel", "flattened", "channels_first")


class SequenceBuilder(RandomBuilder):
    """Its layers take and give NHWC tensors, whose steps lie along `time_axis`."""

    def __init__(self, seed, dtype="int8", time_axis=2):
        super().__init__(np.random.default_rng([0x5E9, seed]))
        self.dtype = dtype
        self.time_axis = time_axis

    def encoding(self):
        return (self.spread(0.02, 0.05), self.between(-40, 20)) if self.dtype == "int8" else None

    def reshape(self, x, shape):
        return self.add("RESHAPE", [x, self.constant(shape)])

    def window(self, steps, features, form="steps"):
        """The model's input in one of the FORMS, as a tensor that the layers take."""
        shapes = {
            "steps": (1, steps, features),
            "with_channel": (1, steps, features, 1),
            "flattened": (1, steps * features),
            "channels_first": (1, features, steps),
        }
        x = self.source(shapes[form], self.dtype, self.encoding())
        if form == "with_channel":
            self.time_axis = 1
            return x
        if form == "channels_first":
            if self.flag():
                x = self.scaled(x)  # so the window cannot simply replace the TRANSPOSE
            x = self.add("TRANSPOSE", [x, self.constant([0, 2, 1])])
        return self.reshape(x, (1, *self.pair(steps, 1), features))

    def pair(self, along_time, across):
        return (along_time, across) if self.time_axis == 1 else (across, along_time)

    def steps_of(self, x):
        return x.shape[self.time_axis]

    def filter(self, kind, x, shape, **options):
        if self.dtype == "int8":
            return add_filter(self, kind, x, shape, **options)
        channels = shape[3 if kind == "DEPTHWISE_CONV_2D" else 0]
        largest = 1.5 * (channels / np.prod(shape)) ** 0.5
        weights = self.random_constant(shape, "float32", limits=(-largest, largest))
        return self.add(kind, [x, weights, self.random_constant([channels], "float32", limits=(-1, 1))], **options)

    def convolution(self, x, taps=3, padding="VALID", stride=1, dilation=1, channels=None, depthwise=False):
        if padding == "CAUSAL":
            pads = [(0, 0), *self.pair(((taps - 1) * dilation, 0), (0, 0)), (0, 0)]
            x = self.add("PAD", [x, self.constant(pads)])
            padding = "VALID"
        across = self.between(1, 3) if padding == "SAME" and x.shape[3 - self.time_axis] > 1 else 1
        kernel = self.pair(taps, across)
        options = {"padding": padding}
        options["stride_h"], options["stride_w"] = self.pair(stride, 1)
        options["dilation_h_factor"], options["dilation_w_factor"] = self.pair(dilation, 1)
        if depthwise:
            return self.filter("DEPTHWISE_CONV_2D", x, (1, *kernel, x.shape[3]), depth_multiplier=1, **options)
        return self.filter("CONV_2D", x, (channels or self.between(2, 9), *kernel, x.shape[3]), **options)

    def pool(self, x, size=2, stride=2, padding="VALID"):
        options = {"padding": padding}
        options["filter_height"], options["filter_width"] = self.pair(size, 1)
        options["stride_h"], options["stride_w"] = self.pair(stride, 1)
        return self.add(self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), [x], **options)

    def crop(self, x, start, count):
        begins = [0] * 4
        sizes = list(x.shape)
        begins[self.time_axis] = start
        sizes[self.time_axis] = count
        return self.add("SLICE", [x, self.constant(begins), self.constant(sizes)])

    def residual(self, x, padding):
        taps = min(self.between(1, 4), self.steps_of(x))
        branch = self.convolution(x, taps, padding, channels=x.shape[3], depthwise=self.flag())
        if padding == "VALID":
            x = self.crop(x, self.between(0, taps - 1), self.steps_of(branch))
        return self.add("ADD", [x, branch], quantization=self.encoding())

    def scaled(self, x, shape=(1,)):
        factors = self.random_constant(shape, self.dtype, self.encoding())
        return self.add("ADD", [x, factors], quantization=self.encoding())

    def dense(self, x, units=3):
        return self.filter("FULLY_CONNECTED", x, (units, x.size))

    def random_layer(self, x):
        steps = self.steps_of(x)
        return self.pick(
            lambda: self._random_convolution(x),
            lambda: self._random_convolution(x),
            lambda: self._random_convolution(x),
            lambda: self.pool(x, min(self.between(2, 3), steps), self.between(1, 2), self.pick("VALID", "SAME")),
            lambda: self.residual(x, self.pick("VALID", "SAME", "CAUSAL")),
            lambda: self.scaled(x, self.pick((1,), (x.shape[3],), x.shape)),  # the last differs from step to step
            lambda: self.filter("FULLY_CONNECTED", x, (self.between(2, 6), x.shape[3]), keep_num_dims=True),
            lambda: self.add("CONCATENATION", [x, self.pool(x, 3, 1, "SAME")], axis=self.pick(3, 3, self.time_axis)),
            lambda: self._turned(x),
        )()

    def _random_convolution(self, x):
        padding = self.pick("VALID", "VALID", "CAUSAL", "SAME")
        taps = self.between(1, 5)
        dilation = self.pick(1, 1, 2, 3)
        if (taps - 1) * dilation >= self.steps_of(x):
            taps = 1
        stride = self.pick(1, 1, 2, 3) if dilation == 1 else 1
        return self.convolution(x, taps, padding, stride, dilation, depthwise=self.flag())

    def _turned(self, x):
        self.time_axis = 3 - self.time_axis
        return self.add("TRANSPOSE", [x, self.constant([0, 2, 1, 3])])

    def random_end(self, x):
        return self.pick(
            lambda: self.dense(x),
            lambda: self.dense(self.add("MEAN", [x, self.constant([1, 2])], quantization=self.encoding())),
            lambda: self.dense(self.crop(x, self.steps_of(x) - 1, 1)),
            lambda: x,
        )()


@dataclass
class StreamCase:
    network: Graph
    steps: int
    features: int
    hop: int
    channels_first: bool = False

    @property
    def stream(self):
        return streamed(self.network, self.hop, features=self.features)

    def recording(self, results, seed=0):
        """Real readings in the input's range, with some steps to spare after the last result."""
        rng = np.random.default_rng(seed)
        (tensor,) = self.network.inputs
        low, high = dequantize(np.array(type_range("int8")), tensor) if tensor.is_quantized else (-2, 2)
        steps = self.steps + (results - 1) * self.hop + rng.integers(self.hop)
        return rng.uniform(low, high, (steps, self.features)).astype(np.float32)

    def stored(self, readings):
        (tensor,) = self.network.inputs
        return quantize(readings, tensor) if tensor.is_quantized else readings

    def each_window_alone(self, readings):
        """The outputs for each result. It shares no code with streams."""
        stored = self.stored(readings)
        windows = [stored[end - self.steps : end] for end in range(self.steps, len(stored) + 1, self.hop)]
        ordered = [window.T if self.channels_first else window for window in windows]
        outputs = run(self.network, [np.reshape(ordered, (len(windows), *self.network.inputs[0].shape))])
        return [list(result) for result in zip(*outputs, strict=True)]


def random_case(seed):
    b = SequenceBuilder(seed, dtype="float32" if seed % 4 == 3 else "int8")
    b.time_axis = b.pick(1, 2)
    form = b.pick(*FORMS)
    steps = b.between(8, 48)
    features = b.between(1, 6)
    tensors = [b.window(steps, features, form)]
    for _ in range(b.between(1, 5)):
        tensors.append(b.random_layer(tensors[-1]))
    outputs = [b.random_end(tensors[-1])]
    if b.between(0, 5) == 0 and len(tensors) > 2:
        outputs.append(b.pick(*tensors[1:-1]))
    hop = b.pick(1, 2, 2, 4, 6, b.between(1, steps), b.between(steps, steps + 9))
    return StreamCase(prepare(b.graph(outputs)), steps, features, hop, channels_first=form == "channels_first")


def gesture_case(hop=4, dtype="int8", padding="VALID", steps=32, channels=12):
    """Two convolutions with a pool between them, and three classes."""
    b = SequenceBuilder(1, dtype)
    x = b.convolution(b.window(steps, 3), taps=5, padding=padding, channels=channels)
    x = b.convolution(b.pool(x), padding=padding, channels=channels)
    return StreamCase(prepare(b.graph([b.dense(x)])), steps, features=3, hop=hop)


def cut_at_random(values, seed):
    """Pieces of any length: empty ones, parts of a step, and ones that give several results."""
    rng = np.random.default_rng(seed)
    values = values.ravel()
    cuts = np.sort(rng.integers(0, len(values) + 1, rng.choice([0, 3, 12, 25])))
    return np.split(values, cuts)


def assert_pushes_give(case, readings, pieces, answers):
    """`answers` has, for each piece, what `push` returned and the outputs after it."""
    expected = case.each_window_alone(readings)
    pushed = 0
    results = 0
    for piece, (count, outputs) in zip(pieces, answers, strict=True):
        pushed += len(piece)
        results += count
        assert results == len(range(case.steps, pushed // case.features + 1, case.hop))
        for got, wanted in zip(outputs, expected[results - 1], strict=True) if results else ():
            tolerance = 1e-4 if wanted.dtype.kind == "f" else 0
            np.testing.assert_allclose(got.ravel(), wanted.ravel(), rtol=tolerance, atol=tolerance)
    assert results == len(expected) > 0
