"""BATCH_MATMUL."""

from dataclasses import replace

from packager.graph.fixed_point import mul_rescale
from packager.graph.model import Operator, Tensor, with_rank
from packager.graph.operators import macs
from packager.plan.layer import MAX_EXTENT, Layer, Variant, View
from packager.plan.layouts.definition import Layout
from packager.plan.layouts.shared import Factor, StridedAxis
from packager.plan.layouts.wide import FloatMatmulLayout, IntegerMatmulLayout
from packager.plan.lowering.strided import Axis, merged, strides
from packager.target.instruction_sets import InstructionSet


def as_fully_connected(op: Operator) -> Operator:
    """Rows times one constant matrix, as the layer that streams, pages and has tuned kernels."""
    if op.kind != "BATCH_MATMUL" or op.options.get("adj_x") or op.output.dtype == "int16":
        return op
    matrix = op.input(1)
    if matrix.data is None or matrix.size != matrix.shape[-2] * matrix.shape[-1]:
        return op
    if op.output.size > MAX_EXTENT * op.output.shape[-1]:
        return op
    values = matrix.data.reshape(matrix.shape[-2:])
    values = values if op.options.get("adj_y") else values.T
    weights = replace(matrix, shape=values.shape, data=values.copy())
    return Operator("FULLY_CONNECTED", op.name, [op.input(0), weights], op.outputs)


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind != "BATCH_MATMUL":
        return None
    axes = _axes(op)
    depth = axes[0].count
    per_product = isa.product_cost(op.output.dtype)
    per_output = 25 + depth * (3.5 + per_product) if op.output.dtype == "float32" else 55 + depth * 1.9 * per_product
    cost = 200 + op.output.size * per_output
    layer = Layer(
        op.name,
        op.kind,
        outputs=(View.flat(op.output),),
        inputs=(View.flat(op.input(0)), View.flat(op.input(1))),
        variants=(Variant(_params(op, axes), cost=lambda rows: cost),),
        exact=op.output.dtype != "float32",
        macs=macs(op),
    )
    return [layer]


def _params(op: Operator, axes: tuple[StridedAxis, ...]) -> Layout:
    if op.output.dtype == "float32":
        return FloatMatmulLayout(axes=axes)
    rescale = mul_rescale(op).narrowed() if op.output.dtype == "int16" else mul_rescale(op)
    return IntegerMatmulLayout(
        first_zero=op.input(0).zero_point,
        second_zero=op.input(1).zero_point,
        output_zero=op.output.zero_point,
        factor=Factor.of(rescale),
        axes=axes,
    )


def _axes(op: Operator) -> tuple[StridedAxis, ...]:
    """The axis that is summed over, and then the output's. Each has its stride in both inputs."""
    first_transposed = op.options.get("adj_x", False)
    *first_batch, first_row, first_step = _strides(op.input(0), op.output, first_transposed)
    *second_batch, second_step, second_column = _strides(op.input(1), op.output, op.options.get("adj_y", False))
    depth = op.input(0).shape[-2 if first_transposed else -1]
    # The first input stays put along the output's columns, and the second along its rows.
    outer = map(Axis, op.output.shape, (*first_batch, first_row, 0), (*second_batch, 0, second_column))
    return tuple(axis.as_params() for axis in (Axis(depth, first_step, second_step), *merged(outer)))


def _strides(matrices: Tensor, output: Tensor, transposed: bool) -> list[int]:
    """One for each of the output's axes: zero along those that are broadcast."""
    shape = with_rank(matrices.shape, len(output.shape))
    *batch, rows, columns = (stride if size > 1 else 0 for size, stride in zip(shape, strides(shape), strict=True))
    return [*batch, columns, rows] if transposed else [*batch, rows, columns]
