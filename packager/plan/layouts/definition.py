"""How a layout's params are declared, and how they become the 32-bit words that an image stores.

Params are the fields of a class. They are stored in the order of their declaration, and their types mean this:

    int, Unsigned      one word
    bool, an IntEnum   one word, with its number
    float              one word, with the bits of the float32
    a Params class     its fields, in place
    tuple[X, X]        an array
    tuple[X, ...]      a list, which must be the last field
    X | None = None    an optional param. These come last, and at most one is given; in C they are a union.
"""

from dataclasses import MISSING, FrozenInstanceError, dataclass, fields
from typing import Annotated, Any, ClassVar, dataclass_transform, get_args, get_origin

import numpy as np

Unsigned = Annotated[int, "uint32_t"]


def float_bits(value: float) -> int:
    return int(np.float32(value).view(np.uint32))


@dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False)
class Params:
    """Named words. Each subclass is a frozen dataclass that takes its fields by keyword only."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        # All share the two methods below. Generating their own for a hundred classes would slow every command's start.
        dataclass(cls, init=False, kw_only=True, eq=False, repr=False)

    def __init__(self, **values: Any) -> None:
        for field in fields(self):
            value = values.pop(field.name, field.default)
            if value is MISSING:
                raise TypeError(f"{type(self).__name__} needs the param {field.name}")
            vars(self)[field.name] = value
        if values:
            raise TypeError(f"{type(self).__name__} has no param {', '.join(values)}")

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(name)

    def words(self) -> tuple[int, ...]:
        optional = [field for field in fields(self) if field.default is None and getattr(self, field.name) is not None]
        assert len(optional) <= 1, "optional params share one place"
        words: list[int] = []
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is float:
                words.append(float_bits(value))
            elif get_origin(field.type) is tuple and get_args(field.type)[0] is float:
                words += map(float_bits, value)
            else:
                words += _words(value)
        return tuple(words)


def _words(value: Any) -> list[int]:
    if value is None:
        return []
    if isinstance(value, Params):
        return list(value.words())
    if isinstance(value, tuple):
        return [word for element in value for word in _words(element)]
    assert value == int(value), "only a param that is declared as a float may have a fraction"
    return [int(value)]


class Layout(Params):
    """A subclass defines a layout: its docstring specifies the operands and blocks. An instance is one layer's params.

    The kernel is the pair of C functions mpk_check_NAME and mpk_run_NAME.
    """

    id: ClassVar[int]
    name: ClassVar[str]

    def __init_subclass__(cls, *, id: int, name: str) -> None:
        super().__init_subclass__()
        cls.id = id
        cls.name = name
