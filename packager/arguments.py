"""Checks what callers pass, so that a wrong kind of value is an InputError and never a wrong answer."""

import math
import os
from numbers import Real
from pathlib import Path

from packager.errors import InputError

PathLike = str | os.PathLike[str]


def as_path(value: object, what: str) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise InputError(f"Give {what} as a path, not as {type(value).__name__} {value!r:.40}.")
    return Path(value)


def as_text(value: object, what: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"Give {what} as text, not as {value!r:.40}.")
    return str(os.fspath(value))


def as_switch(value: object, what: str) -> bool:
    """Text is refused, because "false" and "no" would count as true."""
    if isinstance(value, str) or value not in (True, False):
        raise InputError(f"Give {what} as true or false, not as {value!r:.40}.")
    return bool(value)


def check_number(value: object, what: str, most: float = math.inf) -> None:
    """None passes, since it stands for an argument that was left out."""
    if value is None or (isinstance(value, Real) and 0 <= float(value) <= most):
        return
    span = "0 or more" if most == math.inf else f"from 0 to {most:g}"
    raise InputError(f"{what} is a number, {span}, not {value!r:.40}.")
