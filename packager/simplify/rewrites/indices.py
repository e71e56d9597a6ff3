"""Look-ups, and the arithmetic on int32 that works out their indices.

No kernel computes on int32, so that arithmetic is done in float32, which is exact for small enough integers.
"""

import math

import numpy as np

from packager.graph.fixed_point import dequantize
from packager.graph.model import Tensor
from packager.graph.operators.rule import has_channel_scales, integers, require
from packager.reference.departures import INDEX_OUTSIDE
from packager.simplify.rewrites.draft import Draft, Rewrite
from packager.simplify.rewrites.magnitudes import EXACT_BELOW


def _require_exact(draft: Draft) -> None:
    op = draft.original
    require(all(tensor.dtype == "int32" and tensor.scale in (0, 1) for tensor in op.tensors), "It is not plain int32.")
    small = [draft.magnitudes.of(tensor) < EXACT_BELOW for tensor in op.tensors]
    # Keras adds the table's length to an index, to count a negative one from the end.
    shifts_an_index = op.kind == "ADD" and any(small) and draft.magnitudes.is_only_an_index(op.output)
    require(all(small) or shifts_an_index, "The integers may be too large.")


def _integer_arithmetic(draft: Draft) -> Tensor:
    op = draft.original
    _require_exact(draft)
    return draft.emit(op.kind, *map(draft.real, op.operands), **op.options)


def _floor_division(draft: Draft) -> Tensor:
    dividend, divisor = draft.operands(2)
    if dividend.dtype != "float32":
        _require_exact(draft)
    return draft.emit("FLOOR", draft.emit("DIV", draft.real(dividend), draft.real(divisor)))


def _floor_modulo(draft: Draft) -> Tensor:
    _require_exact(draft)
    dividend, divisor = map(draft.real, draft.operands(2))
    quotient = draft.emit("FLOOR", draft.emit("DIV", dividend, divisor))
    return draft.emit("SUB", dividend, draft.emit("MUL", quotient, divisor))


def _gather_nd(draft: Draft) -> Tensor:
    """Each row of indices chooses along the table's leading axes. Flattened, those are one axis to GATHER from."""
    table, indices = draft.operands(2)
    require(bool(indices.shape) and 0 < indices.shape[-1] <= len(table.shape), "The indices do not suit the table.")
    depth = indices.shape[-1]
    indexed = table.shape[:depth]
    entry = table.shape[depth:]
    require(math.prod(indexed) < EXACT_BELOW, "The table is too long.")
    strides = [math.prod(indexed[axis + 1 :]) for axis in range(depth)]

    positions: Tensor | list[int]
    if indices.is_constant:
        rows = np.reshape(integers(draft.original, 1), (-1, depth))
        require(bool(np.all((rows >= 0) & (rows < indexed))), "An index lies outside the table.")
        positions = (rows @ strides).tolist()
    else:
        terms = draft.emit("MUL", draft.real(draft.reshape(indices, (-1, depth))), np.array(strides, np.float32))
        positions = draft.emit("CAST", draft.emit("SUM", terms, [1]), dtype="int32")
        draft.differences.append(INDEX_OUTSIDE)

    flat_table = draft.reshape(table, (math.prod(indexed), math.prod(entry)))
    entries = draft.emit("GATHER", flat_table, positions, axis=0)
    return draft.reshape(entries, (*indices.shape[:-1], *entry))


def _embedding(draft: Draft) -> Tensor:
    indices, table = draft.operands(2)
    if draft.original.output.dtype != "float32" or table.quantization is None:
        return draft.emit("GATHER", table, indices, axis=0)
    # A dynamic-range table. With one scale it stays small, and only the rows that are looked up are converted.
    if table.quantization.per_channel:
        require(table.is_constant and has_channel_scales(table), "The table's scales do not suit it.")
        table = Tensor.constant(table.name, dequantize(table.values, table))
    return draft.real(draft.emit("GATHER", table, indices, axis=0))


def _broadcast_to(draft: Draft) -> Tensor:
    x, _ = draft.operands(2)
    return draft.broadcast(x, tuple(integers(draft.original, 1)))


_SMALL = "int32 values must be known to lie within 2^23, as those do that come from constants and ARG_MAX"

REWRITES = (
    Rewrite("ADD SUB MUL MINIMUM MAXIMUM ABS NEG", f"Plain {_SMALL}.", _integer_arithmetic),
    Rewrite("FLOOR_DIV", f"The operands must be float32 or int32; {_SMALL}.", _floor_division),
    Rewrite("FLOOR_MOD", f"The operands must be int32; {_SMALL}.", _floor_modulo),
    Rewrite("GATHER_ND", "The indices must be int32 or constant, and choose among fewer than 2^23.", _gather_nd),
    Rewrite("EMBEDDING_LOOKUP", "The indices must be int32 or int64.", _embedding, quantizable=True),
    Rewrite("BROADCAST_TO", "The shape must be constant, with at most 5 dimensions.", _broadcast_to, quantizable=True),
)
