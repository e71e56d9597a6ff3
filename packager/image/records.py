"""A plan as the records of image.fbs."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.model import Array, Tensor
from packager.image import schema
from packager.image.optional.field import Record
from packager.image.schema import ImageField, ImageFlag, ImageType
from packager.image.self_test import Expectation, Probe, checked_layers
from packager.plan.layer import View, Window
from packager.plan.layouts import LAYOUT_IDS
from packager.plan.plan import Plan, PlannedLayer
from packager.sizes import round_up

_LONGEST_PERIOD_SOUGHT = 16


def record_array(field: ImageField, rows: Sequence[Record]) -> Array:
    """The structs of one field of the image. What the rows leave out is zero."""
    array = np.zeros(len(rows), schema.FIELD_TYPES[field])
    for name in rows[0] if rows else ():
        try:
            array[name] = [row[name] for row in rows]
        except OverflowError as error:
            raise UnsupportedError(
                f"The model is too large for the image's field {field.name.lower()}.{name}."
            ) from error
    return array


def bit_mask(bit_numbers: Iterable[int]) -> int:
    return sum(1 << number for number in bit_numbers)


class _ParamPool:
    """The words of Image.params, in which equal runs are stored once."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self._starts: dict[tuple[int, ...], int] = {}

    def add(self, words: tuple[int, ...]) -> int:
        """Returns where the run starts."""
        if words not in self._starts:
            assert all(-(2**31) <= word < 2**32 for word in words), "a param has 32 bits"
            self._starts[words] = len(self.words)
            self.words += [int(word) & 0xFFFFFFFF for word in words]
        return self._starts[words]


def plan_records(plan: Plan, constant_offsets: list[int], expected: Expectation) -> dict[ImageField, Array]:
    """Every vector of the head but the names. Their order here decides their order in the file."""
    params = _ParamPool()
    checked = set(checked_layers(plan))
    layers: list[Record] = []
    operands: list[Record] = []
    for index, planned in enumerate(plan.layers):
        layer = _layer(planned, params)
        layer["constants"] = constant_offsets[index]
        layer["first_operand"] = len(operands)
        layer["flags"] = _flags(planned, is_checked=index in checked)
        layers.append(layer)
        operands += _operands(plan, planned)
    tensors = dict.fromkeys([*plan.graph.tensors(), *plan.placements])  # lowering adds the state of feeding
    states = [tensor for tensor in tensors if tensor.is_state and tensor in plan.placements]
    rows: dict[ImageField, Sequence[Record]] = {
        ImageField.LOOPS: [{"layer_count": len(loop.layers), "iterations": loop.iterations} for loop in plan.loops],
        ImageField.LAYERS: layers,
        ImageField.OPERANDS: operands,
        ImageField.INPUTS: [_interface_tensor(plan, tensor, params) for tensor in plan.graph.inputs],
        ImageField.OUTPUTS: [_interface_tensor(plan, tensor, params) for tensor in plan.graph.outputs],
        ImageField.STATES: [_state(plan, tensor, params) for tensor in states],
        ImageField.PROBES: [_probe(probe) for probe in expected.probes],
    }
    vectors = {field: record_array(field, rows[field]) for field in rows}
    vectors[ImageField.PARAMS] = np.array(params.words, "<u4")
    return vectors


def _layer(planned: PlannedLayer, params: _ParamPool) -> dict[str, Any]:
    layer = planned.layer
    variant = planned.variant
    param_words = variant.params.words()
    blocks = layer.stored_blocks(variant)
    return {
        "block_bytes": blocks.block_bytes,
        "block_count": blocks.count,
        "scratch": planned.scratch,
        "scratch_bytes": variant.scratch_bytes,
        "first_param": params.add(param_words),
        "param_count": len(param_words),
        "window": astuple(layer.window or Window()),
        "rows": layer.rows,
        "rate": planned.pace.rate,
        "rate_shift": planned.pace.shift,
        "lag": planned.pace.lag,
        "output_count": len(layer.outputs),
        "input_count": len(layer.inputs),
        "layout": LAYOUT_IDS[variant.layout],
    }


def _flags(planned: PlannedLayer, is_checked: bool) -> int:
    flags = {ImageFlag.CHECKED: is_checked, ImageFlag.SPLITTABLE: planned.splittable}
    return bit_mask(flag for flag, is_set in flags.items() if is_set)


def _operands(plan: Plan, planned: PlannedLayer) -> list[Record]:
    operands = []
    unpacked = planned.variant.packs or planned.variant
    next_in_block = unpacked.block_bytes
    for view in (*planned.layer.outputs, *planned.layer.inputs):
        if view.tensor.is_constant:
            assert unpacked.block_count <= 1, "a constant operand lies in the layer's only block"
            operand = _operand(view, next_in_block, ring_rows=0)
            if planned.variant.packs:  # that block is unpacked into the scratch
                operand = {**operand, "offset": planned.scratch + next_in_block, "constant": False}
            operands.append(operand)
            next_in_block += round_up(view.tensor.nbytes, 4)
        else:
            placement = plan.placements[view.tensor]
            operands.append(_operand(view, placement.offset, placement.ring_rows))
    return operands


def _operand(view: View, offset: int, ring_rows: int) -> Record:
    assert view.height * view.width * view.channels == view.tensor.size, "a view covers its tensor"
    return {
        "offset": offset,
        "channels": view.channels,
        "height": view.height,
        "width": view.width,
        "ring_rows": ring_rows or view.height,
        "type": ImageType[view.tensor.dtype.upper()],
        "constant": view.tensor.is_constant,
    }


def _interface_tensor(plan: Plan, tensor: Tensor, params: _ParamPool) -> Record:
    placement = plan.placements[tensor]
    return {
        "offset": placement.offset,
        "bytes": 0 if placement.ring_rows else tensor.nbytes,
        "scale": tensor.scale if tensor.quantization else 0,
        "zero_point": tensor.zero_point,
        "first_dimension": params.add(tensor.shape),
        "type": ImageType[tensor.dtype.upper()],
        "rank": len(tensor.shape),
    }


def _state(plan: Plan, tensor: Tensor, params: _ParamPool) -> Record:
    words = round_up(tensor.nbytes, 4) // 4
    pattern = np.resize(tensor.fresh_state().ravel().view(np.uint8), 4 * words).view("<u4")
    pattern = _one_period(pattern)
    return {
        "offset": plan.placements[tensor].offset,
        "words": words,
        "first_param": params.add(tuple(pattern.tolist())),
        "param_count": len(pattern),
    }


def _one_period(words: Array) -> Array:
    """A reset repeats its pattern, which is nearly always one word, or the few of a stream's filler."""
    for period in range(1, _LONGEST_PERIOD_SOUGHT + 1):
        if (words[period:] == words[:-period]).all():
            return words[:period]
    return words


def _probe(probe: Probe) -> Record:
    return {"offset": probe.offset, "low": probe.low, "high": probe.high, "type": ImageType[probe.dtype.upper()]}
