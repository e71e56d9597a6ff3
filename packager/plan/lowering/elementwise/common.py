"""Params, views and prices that these layouts share."""

from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import type_range
from packager.graph.model import Operator, Tensor
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts.definition import Layout
from packager.plan.layouts.elementwise import OutputLimits


def limits(output: Tensor, bounds: tuple[int, int] | None = None) -> OutputLimits:
    """From the lowest and highest stored value, which by default are those of the type."""
    stored = np.array(bounds or type_range(output.dtype))
    lowest, highest = np.clip(stored - output.zero_point, *type_range("int32"))
    return OutputLimits(lowest=int(lowest), highest=int(highest), zero=output.zero_point)


def walking_variant(params: Layout, output: View, *, per_element: float, block: bytes = b"") -> Variant:
    """For a kernel that goes through its output a pixel at a time, at this many instructions for each element."""
    per_row = output.width * (30 + per_element * output.channels)
    variant = Variant(params, cost=lambda rows: 170 + rows * per_row, elementwise=True)
    return variant.with_block(block) if block else variant


def superseding(quick: Variant | None, general: Variant) -> list[Variant]:
    """A layer's variants, where the general one is of use only to a loader that lacks the quick one."""
    return [quick, replace(general, superseded=True)] if quick else [general]


def unary_layer(op: Operator, params: Layout, *, per_element: float, block: bytes = b"", exact: bool = True) -> Layer:
    # The output's usual rows, each as one pixel, which a kernel takes in one run.
    height = View.rows(op.output).height
    output = View(op.output, height, 1, op.output.size // height)
    source = View(op.input(0), height, 1, output.channels)
    variant = walking_variant(params, output, per_element=per_element, block=block)
    return Layer(
        op.name, op.kind, outputs=(output,), inputs=(source,), variants=(variant,), window=Window(), exact=exact
    )
