"""How one attribute of `Meaning` becomes a field of the image, and comes back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from packager.graph.model import Array, Tensor
from packager.image.schema import ImageField
from packager.plan.plan import Plan

Record = Mapping[str, object]  # one struct's values, by the names of its fields


@dataclass(frozen=True)
class Writing:
    """What a field may refer to while it is written."""

    constants: bytearray  # so far. What is long is appended here, since a paged model holds its whole head in RAM
    inputs: Sequence[Tensor]
    plan: Plan | None  # None where a packed image gets other descriptions


@dataclass(frozen=True)
class OptionalField:
    field: ImageField
    attribute: str  # of Meaning
    write: Callable[[Any, Writing], Sequence[Record]]  # takes the attribute's value, which is not its default
    # Takes the field's structs, and all of Image.records. None for a field that only follows from the attribute.
    read: Callable[[Array, Mapping[str, Array]], Any] | None
