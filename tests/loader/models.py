"""Small images for the loader's tests."""

import copy
import functools

import numpy as np

from packager.device.board import PushRequest
from packager.image.reader import head_checksum, header_offset, read_image
from packager.image.schema import HEADER, PROBE
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.progress import silent
from packager.reference.execute import run
from packager.reference.samples import split_samples
from packager.simplify.prepare import prepare
from packager.target.instruction_sets import X64
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter

DEEP = (64, 128, 128, 10)  # widths for `dense` that make an image of many blocks


class PackedModel:
    """An image, with samples and the reference's results for them."""

    def __init__(self, graph, inputs, isa, keep_state=False, optimize="speed"):
        graph = prepare(graph)
        planner = Planner(graph, isa)
        self.image = write_image(planner.default() if optimize == "speed" else planner.smallest())
        self.samples = as_bytes(graph.inputs, inputs)
        self.expected = as_bytes(graph.outputs, run(graph, inputs, keep_state))

    def push(self, link, name="model", replace=False, progress=silent):
        return link.push(PushRequest(self.image, name, replace), progress)

    def try_out(self, link, progress=silent):
        link.try_out(PushRequest(self.image, "tried"), progress)

    def assert_runs(self, link):
        assert [link.infer(sample) for sample in self.samples] == self.expected

    def outputs_in_arena(self, link):
        return [link.read_arena(*place) for place in self.image.records["outputs"][["offset", "bytes"]].tolist()]

    def with_wrong_self_test(self):
        """A sound image that expects other results than its layers give."""
        data = bytearray(self.image.data)
        _header_in(data)["self_test_checksum"] ^= 1
        return self._with_head(data)

    def with_wrong_probe(self):
        """A sound image that expects another value of an inexact output."""
        data = bytearray(self.image.data)
        probe = np.frombuffer(data, PROBE, 1, data.index(self.image.records["probes"].tobytes()))
        probe["low"] = probe["high"]
        return self._with_head(data)

    def _with_head(self, data):
        _header_in(data)["head_checksum"] = head_checksum(data, self.image.head_bytes)
        other = copy.copy(self)
        other.image = read_image(bytes(data))
        return other


def _header_in(data):
    return np.frombuffer(data, HEADER, 1, header_offset(data))


def as_bytes(tensors, arrays):
    return [[array.tobytes() for array in sample] for sample in split_samples(tensors, arrays)]


@functools.cache
def dense(seed, widths=(8, 4), isa=X64, last_seed=None):
    """Fully connected layers between these widths. `last_seed` retrains the last one alone."""
    builder = RandomBuilder(np.random.default_rng(seed))
    tensor = builder.source((1, widths[0]), "int8", (0.03, -3))
    inputs = [builder.values((3, widths[0]), "int8")]
    for index, width in enumerate(widths[1:], 2):
        if index == len(widths) and last_seed:
            builder.rng = np.random.default_rng(last_seed)
        tensor = add_filter(builder, "FULLY_CONNECTED", tensor, (width, tensor.size), fused_activation_function="NONE")
    return PackedModel(builder.graph(), inputs, isa)


def float_tanh():
    builder = RandomBuilder(np.random.default_rng(0))
    source = builder.input((1, 8), "float32")
    builder.add("TANH", [source])
    return PackedModel(builder.graph(), [builder.values((3, 8), "float32")], X64)


@functools.cache
def running_sum():
    """A model with state: each result is the sum of all inputs so far."""
    builder = RandomBuilder(np.random.default_rng(0))
    quantization = (0.5, 0)
    source = builder.input((1, 4), "int8", quantization)
    state = builder.state((1, 4), "int8", quantization)
    total = builder.add("ADD", [builder.add("READ_VARIABLE", [state]), source])
    builder.add("ASSIGN_VARIABLE", [state, total], outputs=0)
    return PackedModel(builder.graph([total]), [np.arange(1, 13, dtype="int8").reshape(3, 4)], X64, keep_state=True)


def held(link):
    """The names of the board's models, with the active one first."""
    return [model.name for model in link.info().models]
