"""The objects in a detector's result, as the runtime's objects.c reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from packager.graph.fixed_point import dequantize
from packager.graph.meaning import Meaning
from packager.graph.model import Array, Tensor
from packager.graph.objects import ONE
from packager.reference.answers import label_of


@dataclass(frozen=True)
class FoundObject:
    index: int  # of its class
    label: str | None
    score: float
    x: int  # of its left edge, in pixels of the frame
    y: int
    width: int
    height: int


def found_objects(
    meaning: Meaning, outputs: Sequence[Tensor], values: Sequence[Array], frame: tuple[int, int] | None = None
) -> list[FoundObject]:
    """`values` are one result's, as they are stored. `frame` is a width and a height; by default, the input's."""
    table = meaning.objects
    assert table is not None, "the model is a detector"
    width, height = frame or (table.width, table.height)
    columns = []
    for column in table.columns:
        real = dequantize(values[column.output].ravel(), outputs[column.output])
        columns.append(real[column.first :: column.stride][: table.rows].tolist())
    found = []
    for kind, score, left, top, right, bottom in zip(*columns, strict=True):
        if score > 0 and score >= np.float32(table.min_score):
            index = int(np.clip(np.nan_to_num(kind), 0, ONE) + 0.5)
            x = _pixel(left, width)
            y = _pixel(top, height)
            size = max(_pixel(right, width) - x, 0), max(_pixel(bottom, height) - y, 0)
            found.append(FoundObject(index, label_of(meaning, index), score, x, y, *size))
    return found


def _pixel(edge: float, size: int) -> int:
    """The nearest, within the frame."""
    share = int(np.clip(np.nan_to_num(edge), 0, 1) * ONE + 0.5)
    return (share * size + ONE // 2) // ONE
