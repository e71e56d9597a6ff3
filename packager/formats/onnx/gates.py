"""Recognises the activations that low opsets spell out as x times a gate of x.

    GELU(x)       = x (1 + erf(x / sqrt 2)) / 2
    HARD_SWISH(x) = x relu6(x + 3) / 6

Exporters place the constant factors in different ways. So each side of a product is followed back through its steps
with one constant, and the two are compared as affine functions of a tensor that both come from.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.elementwise import affine, apply, single_number
from packager.graph.model import Tensor

_LONGEST_CHAIN = 4
_TOLERANCE = 1e-6  # relative; the file's constants are rounded to float32


@dataclass(frozen=True)
class _Line:
    """scale * x + offset."""

    x: Tensor
    scale: float = 1.0
    offset: float = 0.0


def multiply(build: OnnxBuilder, first: Tensor, second: Tensor) -> Tensor:
    if first.dtype == second.dtype == "float32":
        for value, gate in ((first, second), (second, first)):
            if result := _gated(build, value, gate) or _without_factor(build, value, gate):
                return result
    return apply(build, "MUL", first, second)


def divide(build: OnnxBuilder, dividend: Tensor, divisor: Tensor) -> Tensor:
    number = single_number(divisor)
    if number and divisor.dtype == "float32":
        inverse = build.filled(divisor.shape, 1 / number)
        if result := _without_factor(build, dividend, inverse):
            return result
    return apply(build, "DIV", dividend, divisor)


def _gated(build: OnnxBuilder, value: Tensor, gate: Tensor) -> Tensor | None:
    for outer in _lines(build, gate):
        source = build.producer(outer.x)
        if outer.x in build.erf_arguments and _are_close(outer.scale, outer.offset):
            line = _as_multiple(build, value, build.erf_arguments[outer.x], scale=math.sqrt(0.5), offset=0)
            if line is not None:
                return _scaled(build, build.emit("GELU", line.x, approximate=False), 2 * line.scale * outer.scale)
        elif source is not None and source.kind == "RELU6" and outer.offset == 0:
            line = _as_multiple(build, value, source.input(0), scale=1, offset=3)
            if line is not None:
                return _scaled(build, build.emit("HARD_SWISH", line.x), 6 * line.scale * outer.scale)
    return None


def _without_factor(build: OnnxBuilder, value: Tensor, factor: Tensor) -> Tensor | None:
    """Where the constant comes last, as in x (1 + erf) * 0.5, it undoes the factor that `_gated` has put in."""
    step = _last_step(build, value)
    number = single_number(factor)
    if step is None or number is None or factor.size > 1 or len(factor.shape) > len(value.shape):
        return None
    return step.x if step.offset == 0 and _are_close(step.scale * number, 1) else None


def _as_multiple(build: OnnxBuilder, value: Tensor, argument: Tensor, *, scale: float, offset: float) -> _Line | None:
    """`value` as a multiple of the x for which `argument` is scale * x + offset."""
    inputs = [
        line.x for line in _lines(build, argument) if _are_close(line.scale, scale) and _are_close(line.offset, offset)
    ]
    return next((line for line in _lines(build, value) if line.x in inputs and line.offset == 0), None)


def _lines(build: OnnxBuilder, y: Tensor) -> Iterator[_Line]:
    """`y` as a function of itself, and then of each tensor further back."""
    line = _Line(y)
    for _ in range(_LONGEST_CHAIN):
        yield line
        step = _last_step(build, line.x)
        if step is None:
            return
        line = _Line(step.x, scale=line.scale * step.scale, offset=line.scale * step.offset + line.offset)


def _last_step(build: OnnxBuilder, y: Tensor) -> _Line | None:
    op = build.producer(y)
    if op is not None and op.kind == "NEG":
        return _Line(op.input(0), scale=-1)
    if op is None or op.kind not in ("ADD", "MUL", "DIV") or len(op.variable_operands) != 1:
        return None
    (x,) = op.variable_operands
    x_is_first = x is op.input(0)
    number = single_number(op.input(1 if x_is_first else 0))
    if not number or x.shape != y.shape:
        return None
    if op.kind == "DIV":
        return _Line(x, scale=1 / number) if x_is_first else None
    return _Line(x, offset=number) if op.kind == "ADD" else _Line(x, scale=number)


def _are_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=_TOLERANCE)


def _scaled(build: OnnxBuilder, x: Tensor, factor: float) -> Tensor:
    return x if _are_close(factor, 1) else affine(build, x, scale=factor)
