"""What the device's self-test must find, worked out by the reference. The runtime's self_test.c is the other side.

It is a known-answer test. Both sides make the same inputs from a seed. Layers that are exact add a CRC-32 of each row
of their output to one sum, which must match. Float arithmetic may differ in its last bits, so an output that depends on
it gets *probes* instead: a few of its elements, each with a lower and an upper bound.
"""

import zlib
from dataclasses import dataclass

import numpy as np

from packager.graph.model import Array, Tensor
from packager.plan.plan import Placement, Plan
from packager.reference.execute import Reference
from packager.samples.frames import from_fed
from packager.sizes import round_up

SEED = 0x6D70
PROBES_PER_OUTPUT = 8
FLOAT_TOLERANCE = 1e-3  # of an output's largest magnitude
INTEGER_TOLERANCE = 1 / 32  # of the type's range: one flipped rounding after a float layer spreads

_WORD_MASK = 0xFFFFFFFF
_FLOAT_SIGN_AND_LOW_25_BITS = 0x81FFFFFF  # the fraction, and two bits of the exponent
_FLOAT_ONE_SIXTEENTH = 0x3D800000


@dataclass(frozen=True)
class Probe:
    offset: int  # in the arena
    dtype: str
    low: int  # for a float, as `ordered_bits` gives it
    high: int


@dataclass(frozen=True)
class Expectation:
    checksum: int
    probes: list[Probe]


def generated_inputs(tensors: list[Tensor], seed: int = SEED) -> list[Array]:
    """The same values as the runtime's self_test.c makes."""
    inputs = []
    counter = seed
    for tensor in tensors:
        word_count = round_up(tensor.nbytes, 4) // 4
        words = _test_words(np.arange(counter, counter + word_count, dtype="<u4"), tensor.dtype)
        inputs.append(np.frombuffer(words.tobytes(), tensor.dtype, tensor.size).reshape(tensor.shape))
        counter += word_count
    return inputs


def _test_words(counters: Array, dtype: str) -> Array:
    """Hashes each counter by multiplying and xor-shifting, and makes the result lawful for the type."""
    words = counters * np.uint32(0x9E3779B1)
    words ^= words >> 15
    words *= np.uint32(0x85EBCA6B)
    words ^= words >> 13
    if dtype == "float32":
        return (words & _FLOAT_SIGN_AND_LOW_25_BITS) + _FLOAT_ONE_SIXTEENTH  # magnitudes from 1/16 to under 1
    if dtype == "bool":
        return words & 0x01010101
    if dtype in ("int32", "int64"):  # these are indices
        return np.zeros_like(words)
    return words


def inexact_tensors(plan: Plan) -> set[Tensor]:
    """Those that depend on float arithmetic, in which the device may differ from the reference: a taint analysis."""
    tainted: set[Placement] = set()
    for planned in plan.layers:
        layer = planned.layer
        variables = [view.tensor for view in (*layer.inputs, *layer.outputs) if not view.tensor.is_constant]
        if not layer.exact or any(plan.placements[tensor] in tainted for tensor in variables):
            tainted.update(plan.placements[view.tensor] for view in layer.outputs)
    return {tensor for tensor, placement in plan.placements.items() if placement in tainted}


def unsteady_tensors(plan: Plan) -> set[Tensor]:
    """Those that depend on a ranking of inexact values, such as a float model's objects. No bounds would be safe."""
    inexact = inexact_tensors(plan)
    tainted: set[Placement] = set()
    for planned in plan.layers:
        layer = planned.layer
        inputs = [view.tensor for view in layer.inputs if not view.tensor.is_constant]
        if any(plan.placements[tensor] in tainted or (layer.chooses and tensor in inexact) for tensor in inputs):
            tainted.update(plan.placements[view.tensor] for view in layer.outputs)
    return {tensor for tensor, placement in plan.placements.items() if placement in tainted}


def finishing_layers(plan: Plan) -> list[int]:
    """The layers after which their first output is a whole tensor of the graph."""
    known = {tensor for tensor in plan.graph.tensors() if not tensor.is_state}
    last_writer = {planned.layer.outputs[0].tensor: index for index, planned in enumerate(plan.layers)}
    return sorted(index for tensor, index in last_writer.items() if tensor in known)


def checked_layers(plan: Plan) -> list[int]:
    """The layers whose output goes into the checksum."""
    inexact = inexact_tensors(plan)
    return [index for index in finishing_layers(plan) if plan.layers[index].layer.outputs[0].tensor not in inexact]


def probe_counts(plan: Plan) -> dict[Tensor, int]:
    """For each output that no checksum covers, how many of its elements are probed."""
    inexact = inexact_tensors(plan)
    unsteady = unsteady_tensors(plan)
    choosers = [planned.layer for planned in plan.layers if planned.layer.chooses]
    best_scores = {layer.outputs[0].tensor for layer in choosers if len(layer.outputs) > 1}
    counts = {}
    for tensor in plan.graph.outputs:
        if tensor in inexact and tensor not in unsteady:
            counts[tensor] = min(tensor.size, PROBES_PER_OUTPUT)
        elif tensor in best_scores:
            counts[tensor] = 1
    return counts


def blank_expectation(plan: Plan) -> Expectation:
    """As large as the real one, without running the model."""
    count = sum(probe_counts(plan).values())
    return Expectation(0, [Probe(0, "int8", 0, 0)] * count)


def expectation(plan: Plan) -> Expectation:
    inputs = generated_inputs(plan.graph.inputs)
    if plan.graph.meaning.feeds_rows:  # the board generates them in the order of its rows
        inputs = [from_fed(inputs[0], plan.graph.inputs[0])]
    with np.errstate(all="ignore"):
        values = Reference(plan.graph).trace(inputs)
    checksum = 0
    for index in checked_layers(plan):
        view = plan.layers[index].layer.outputs[0]
        rows = np.ascontiguousarray(values[view.tensor]).reshape(view.height, -1)
        checksum += sum(row_checksum(index, number, row.tobytes()) for number, row in enumerate(rows))
    probes = []
    for tensor, count in probe_counts(plan).items():
        probes += _probes(plan, tensor, values[tensor].ravel(), count)
    return Expectation(checksum & _WORD_MASK, probes)


def row_checksum(layer: int, row: int, content: bytes) -> int:
    """The CRC starts from the layer's number in the upper half and the row's in the lower."""
    return zlib.crc32(content, (layer << 16 | row) & _WORD_MASK)


def _probes(plan: Plan, tensor: Tensor, values: Array, count: int) -> list[Probe]:
    """Evenly spaced elements, and the largest, since the rest of a softmax says little."""
    picks = np.linspace(0, tensor.size - 1, count).astype(int).tolist()
    largest = int(np.argmax(values))
    if largest not in picks:
        picks[count // 2] = largest
    probes = []
    for pick in picks:
        low, high = _float_bounds(values, pick) if values.dtype.kind == "f" else _integer_bounds(values, pick)
        probes.append(Probe(plan.placements[tensor].offset + pick * tensor.itemsize, tensor.dtype, low, high))
    return probes


def _integer_bounds(values: Array, pick: int) -> tuple[int, int]:
    value = values[pick].item()
    is_quantized = values.dtype.name in ("int8", "uint8", "int16")  # else it is an index or a truth value
    slack = int(256**values.itemsize * INTEGER_TOLERANCE) if is_quantized else 0
    return value - slack, value + slack


def _float_bounds(values: Array, pick: int) -> tuple[int, int]:
    value = values[pick].item()
    if not np.isfinite(value):  # the generated input lies outside what the model can take
        return -(2**31), 2**31 - 1
    margin = FLOAT_TOLERANCE * float(np.abs(values[np.isfinite(values)]).max()) + 1e-6
    return ordered_bits(value - margin), ordered_bits(value + margin)


def ordered_bits(value: float) -> int:
    """An integer that sorts as the float does: its magnitude's bits, negated where it is negative."""
    magnitude = np.float32(min(abs(value), float(np.finfo(np.float32).max)))
    bits = int(magnitude.view(np.int32))
    return -bits if value < 0 else bits
