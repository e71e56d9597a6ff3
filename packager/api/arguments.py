"""Checks what callers pass, so that a wrong kind of value is an InputError and never a wrong answer."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path

from packager.errors import InputError
from packager.graph.model import Shape
from packager.target.sizes import parse_size

PathLike = str | os.PathLike[str]
Size = int | str | None


def as_path(value: object, what: str) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise InputError(f"Give {what} as a path, not as {type(value).__name__} {value!r:.40}.")
    return Path(value)


def as_text(value: object, what: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"Give {what} as text, not as {value!r:.40}.")
    return str(os.fspath(value))


def as_bytes(size: Size) -> int | None:
    return None if size is None else parse_size(str(size))


def check_number(value: object, what: str, most: float = float("inf")) -> None:
    if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= most):
        span = "0 or more" if most == float("inf") else f"from 0 to {most:g}"
        raise InputError(f"{what} is a number, {span}, not {value!r:.40}.")


def as_shapes(shapes: Mapping[str | int, Sequence[int]] | None) -> dict[str | int, Shape]:
    if shapes is None:
        return {}
    if not isinstance(shapes, Mapping) or not all(
        isinstance(shape, Iterable) and all(isinstance(size, Integral) for size in shape) for shape in shapes.values()
    ):
        raise InputError("input_shapes maps an input's name or number to whole numbers, as in {0: (1, 96, 96, 3)}.")
    return {key: tuple(map(int, shape)) for key, shape in shapes.items()}
