"""Reads a file of class names."""

import re
from pathlib import Path

from packager.errors import InputError

MAX_BYTES = 2**20
_NUMBERED = re.compile(r"(\d+)(?:\s*[:,;=]\s*|[.)]?\s+)(\S.*)")


def read_labels(path: Path) -> list[str]:
    """One name a line, in the order of the model's outputs. Lines may be numbered from 0 or 1, as in "0 cat"."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is too large for a list of class names. Give a text file with one name a line.")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, with one class name a line.") from error
    names = [line.strip() for line in text.splitlines() if line.strip()]
    if not names or "\0" in text:
        raise InputError(f"{path} holds no class names. Save it as UTF-8, with one name a line.")
    numbered = sorted((int(match[1]), match[2]) for name in names if (match := _NUMBERED.fullmatch(name)))
    if [number for number, _ in numbered] in (list(range(len(names))), list(range(1, len(names) + 1))):
        names = [name for _, name in numbered]
    return [name[1:-1] if len(name) > 2 and name[0] == name[-1] == '"' else name for name in names]
