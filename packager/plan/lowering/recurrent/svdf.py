"""SVDF, with one block for each unit."""

from dataclasses import dataclass

import numpy as np

from packager.graph.fixed_point import float_activation_range
from packager.graph.model import Array, Operator, Tensor
from packager.graph.operators import macs
from packager.graph.state_parameters import SVDF_STATE, svdf_rescales
from packager.plan.layer import Layer, Variant
from packager.plan.layouts.definition import Layout
from packager.plan.layouts.recurrent import FloatSvdfLayout, IntegerSvdfLayout, SvdfShape
from packager.plan.layouts.shared import Factor
from packager.plan.lowering.blocks import join_blocks
from packager.plan.lowering.geometry import vector_view
from packager.plan.lowering.recurrent.paired_gates import int8_svdf_variant
from packager.target.instruction_sets import InstructionSet


@dataclass(frozen=True, eq=False)
class _SvdfOperands:
    source: Tensor
    features: Array  # weights, by filter and input
    times: Array  # weights, by filter and place in its memory
    bias: Array  # by unit
    state: Tensor

    @classmethod
    def of(cls, op: Operator) -> "_SvdfOperands":
        bias = op.optional_input(3)
        return cls(
            source=op.input(0),
            features=op.input(1).values,
            times=op.input(2).values,
            bias=bias.values if bias else np.zeros(op.output.shape[1], np.int32),
            state=op.input(SVDF_STATE),
        )


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind != "SVDF":
        return None
    operands = _SvdfOperands.of(op)
    source = operands.source
    batch, units = op.output.shape
    is_float = source.dtype == "float32"
    blocks = _float_blocks(operands) if is_float else _integer_blocks(operands)
    per_entry = 100 * len(operands.times) + 8 * operands.times.size
    cost = 100 + batch * per_entry + macs(op) * isa.product_cost(source.dtype)
    variant = Variant(
        _params(op, operands),
        cost=lambda rows: cost,
        block_bytes=len(blocks) // units,
        block_count=units,
        pack=lambda: blocks,
    )
    fast = None if is_float else int8_svdf_variant(op, isa, _folded_bias(operands))
    layer = Layer(
        op.name,
        op.kind,
        outputs=(vector_view(op, op.output, units), vector_view(op, operands.state, operands.times.size)),
        inputs=(vector_view(op, source, source.shape[1]),),
        variants=(fast, variant) if fast else (variant,),
        exact=not is_float,
        macs=macs(op),
    )
    return [layer]


def _params(op: Operator, operands: _SvdfOperands) -> Layout:
    shape = SvdfShape(rank=op.options["rank"], memory=operands.times.shape[1])
    if operands.source.dtype == "float32":
        low, high = float_activation_range(op)
        return FloatSvdfLayout(shape=shape, low=low, high=high)
    to_state, to_output = svdf_rescales(op)
    return IntegerSvdfLayout(
        shape=shape,
        state_zero=operands.state.zero_point,
        output_zero=op.output.zero_point,
        state_factor=Factor.of(to_state),
        output_factor=Factor.of(to_output),
    )


def _float_blocks(operands: _SvdfOperands) -> bytes:
    return _by_unit(operands.bias.astype("<f4"), join_blocks(operands.features, operands.times))


def _folded_bias(operands: _SvdfOperands) -> Array:
    time_sums = operands.times.reshape(len(operands.bias), -1).sum(axis=1, dtype=np.int64)
    return operands.bias - operands.state.zero_point * time_sums


def _integer_blocks(operands: _SvdfOperands) -> bytes:
    """The zero points of the input and of the state are folded into what their sums start from."""
    features = operands.features
    times = operands.times
    starts = -operands.source.zero_point * features.sum(axis=1, dtype=np.int64)
    padding = np.zeros((len(times), -(times[0].nbytes + features[0].nbytes) % 4), np.int8)
    filters = join_blocks(starts.astype("<i4"), times, np.hstack([features, padding]))
    return _by_unit(_folded_bias(operands).astype("<i4"), filters)


def _by_unit(bias: Array, filters: bytes) -> bytes:
    return join_blocks(bias, np.frombuffer(filters, np.uint8).reshape(len(bias), -1))
