"""The forms that a layer's settings and an operation's arguments may have.

An architecture is JSON from outside, so any value may be anything. Each passes through a form before it is used.
A wrong one is then refused by name, and an exception further on is a fault of mcupack's own.
"""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Generic, TypeVar

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.limits import MAX_RANK, MAX_TENSOR_ELEMENTS

Checked = TypeVar("Checked")


@dataclass(frozen=True)
class Form(Generic[Checked]):
    description: str
    accepts: Callable[[Any], bool]

    def check(self, name: str, value: Any) -> Checked:
        if not self.accepts(value):
            raise UnsupportedError(f"its {name} is {reprlib.repr(value)}, and must be {self.description}")
        return value


def is_in_use(value: Any) -> bool:
    """Whether a setting is switched on: anything but None, False, zero and emptiness."""
    return isinstance(value, np.ndarray) or bool(value)


def is_integer(value: Any) -> bool:
    """Whether it could be a size, an axis or an index."""
    return isinstance(value, Integral) and not isinstance(value, bool) and abs(int(value)) <= MAX_TENSOR_ELEMENTS


def is_list_of(accepts: Callable[[Any], bool], value: Any) -> bool:
    is_list = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return is_list and all(map(accepts, value))


def as_numeric_array(value: Any) -> np.ndarray | None:
    """A number, or evenly nested lists of numbers, as an array. None for anything else."""
    try:
        array = np.asarray(value)
    except ValueError:  # lists of unequal lengths
        return None
    return array if array.dtype.kind in "biuf" and array.ndim <= MAX_RANK else None


def as_list(value: Any) -> list[Any]:
    """For a setting that is one number or several."""
    return list(value) if isinstance(value, list | np.ndarray) else [value]


def one_of(*choices: str) -> Form[str]:
    return Form(" or ".join(choices), lambda value: isinstance(value, str) and value in choices)


def _is_count(value: Any) -> bool:
    return is_integer(value) and value > 0


def _is_number(value: Any) -> bool:
    """Keras 2 may write one as an array without dimensions."""
    array = as_numeric_array(value)
    return array is not None and array.ndim == 0 and not np.isnan(array)


def _is_margins(value: Any) -> bool:
    array = as_numeric_array(value)
    return array is not None and all(is_integer(amount) and amount >= 0 for amount in array.ravel().tolist())


ANYTHING: Form[Any] = Form("anything", lambda value: True)
TEXT: Form[str] = Form("text", lambda value: isinstance(value, str))
NUMBER: Form[float] = Form("a number", _is_number)
NUMBERS: Form[Any] = Form("a number or an array of them", lambda value: as_numeric_array(value) is not None)
INTEGER: Form[int] = Form("a whole number", is_integer)
INTEGERS: Form[Any] = Form("whole numbers", lambda value: is_integer(value) or is_list_of(is_integer, value))
COUNT: Form[int] = Form("a positive whole number", _is_count)
COUNTS: Form[Any] = Form("positive whole numbers", lambda value: _is_count(value) or is_list_of(_is_count, value))
MARGINS: Form[Any] = Form("whole numbers that are not negative", _is_margins)
# None and -1 stand for the one size that follows from the others.
SIZES: Form[list[int | None]] = Form(
    "a list of sizes", lambda value: is_list_of(lambda size: size is None or is_integer(size), value)
)
