"""Resizing. The input stays whole, and the output, which is usually the larger, can stream into the next layer."""

import numpy as np

from packager.graph.model import Array, Operator
from packager.plan.layer import Layer, Variant, Window
from packager.plan.layouts.definition import Layout
from packager.plan.layouts.movement import FloatBilinearLayout, IntegerBilinearLayout, ResizeNearestLayout
from packager.plan.lowering.copying import entry_by_entry
from packager.plan.lowering.geometry import image_view
from packager.plan.lowering.strided import copy_cost
from packager.reference.conversion import bilinear_positions
from packager.reference.movement import nearest_indices
from packager.sizes import pad_bytes
from packager.target.instruction_sets import InstructionSet

_INTEGER_STEPS = 1024  # from one pixel to the next


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind not in ("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"):
        return None
    return entry_by_entry(op, _resize) if op.output.shape[0] > 1 else _resize(op)


def _resize(op: Operator) -> list[Layer]:
    output = image_view(op, op.output)
    source = image_view(op, op.input(0))
    is_float = op.output.dtype == "float32"
    params: Layout
    if op.kind == "RESIZE_NEAREST_NEIGHBOR":
        params = ResizeNearestLayout()
        rows = nearest_indices(op, source.height, output.height)
        columns = nearest_indices(op, source.width, output.width)
        positions = np.concatenate([rows, columns]).astype("<u2").tobytes()
        per_pixel = 40 + copy_cost(output.pixel_bytes)
    else:
        params = FloatBilinearLayout() if is_float else IntegerBilinearLayout()
        rows = bilinear_positions(op, source.height, output.height)
        columns = bilinear_positions(op, source.width, output.width)
        positions = _indices_and_ways(np.concatenate([rows, columns]), is_float)
        per_pixel = 50 + 40 * output.channels
    variant = Variant(params, cost=lambda rows: 30 + rows * (60 + output.width * per_pixel))
    layer = Layer(
        op.name,
        op.kind,
        outputs=(output,),
        inputs=(source,),
        variants=(variant.with_block(pad_bytes(positions, 4)),),
        window=Window(),
        whole_inputs=frozenset({0}),
        exact=not isinstance(params, FloatBilinearLayout),
    )
    return [layer]


def _indices_and_ways(positions: Array, is_float: bool) -> bytes:
    records = np.zeros(len(positions), [("index", "<u4"), ("way", "<f4" if is_float else "<u4")])
    records["index"], records["way"] = np.divmod(positions, 1 if is_float else _INTEGER_STEPS)
    return records.tobytes()
