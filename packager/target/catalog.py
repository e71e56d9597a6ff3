"""Finds targets by name or path, and resolves what they extend."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from packager.errors import InputError
from packager.files import TARGETS_DIR
from packager.target.model import Target
from packager.target.parse import parse_target
from packager.target.toml_table import TomlTable, suggestion

VERSION = 1
_MOST_FILE_BYTES = 1 << 16
_MOST_ANCESTORS = 16
_MOST_HINTS = 6
_NOT_INHERITED = ("name", "description", "tested")


def builtin_names() -> list[str]:
    return sorted(path.stem for path in TARGETS_DIR.glob("*.toml"))


def builtin_targets() -> list[Target]:
    return [_builtin(name) for name in builtin_names()]


def load_target(name_or_path: str | Path) -> Target:
    """A built-in target by its name, or a TOML file by its path."""
    path = _locate(name_or_path, Path())
    return _builtin(path.stem) if path.parent == TARGETS_DIR else _load(path)


@cache
def _builtin(name: str) -> Target:
    return _load(TARGETS_DIR / f"{name}.toml")


def _locate(name_or_path: str | Path, folder: Path) -> Path:
    text = str(name_or_path)
    spelling = text.strip().lower().replace("_", "-")
    if spelling in builtin_names():
        return TARGETS_DIR / f"{spelling}.toml"
    if os.path.isfile(folder / text):
        return folder / text
    raise InputError(
        f"{text!r} is neither a built-in target nor a file.{_hint(spelling)} `mcupack targets` lists them."
    )


def _hint(spelling: str) -> str:
    """Users type a chip or what is printed on the board, and the nearest spelling can be another chip."""
    names, wanted = builtin_names(), _letters_and_digits(spelling)
    if f"{spelling}-micropython" in names:
        return f" Did you mean {spelling}-micropython?"
    # The files are read and not loaded, since the name may be what one of them extends.
    texts = {name: f"{name} {_read(TARGETS_DIR / f'{name}.toml').get('description', '')}" for name in names}
    found = [name for name, text in texts.items() if wanted in _letters_and_digits(text)]
    twins = {f"{name}-micropython" for name in found}
    boards = [name for name in found if name not in twins]
    return f" Did you mean {' or '.join(boards)}?" if 0 < len(boards) <= _MOST_HINTS else suggestion(spelling, names)


def _letters_and_digits(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _load(path: Path) -> Target:
    name = re.sub(r"[^\w.+-]+", "-", path.stem, flags=re.ASCII).strip("_.+-")[:31] or "custom"
    try:
        return parse_target({"name": name} | _resolve(path, ()))
    except InputError as error:
        raise InputError(f"In the target file {path}: {error}") from error


def _resolve(path: Path, descendants: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in descendants or len(descendants) > _MOST_ANCESTORS:
        raise InputError(f"`extends` leads in a circle, or through more than {_MOST_ANCESTORS} files.")
    values = _read(path)
    table = TomlTable(values, values)
    if (version := table.get("version", int, VERSION)) != VERSION:
        raise table.error("version", f"is {version}, and this mcupack reads version {VERSION}", " Upgrade mcupack.")
    if "extends" not in table:
        return values
    parent = _resolve(_locate(table.get("extends", str), path.parent), (*descendants, path.resolve()))
    return _merge({key: value for key, value in parent.items() if key not in _NOT_INHERITED}, values)


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_FILE_BYTES:
            raise InputError(f"{path.name} is over {_MOST_FILE_BYTES} bytes, which is too large for a target.")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8, as TOML requires.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML: {error}.") from error


def _merge(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key; anything else, lists included, is replaced."""
    merged = parent | child
    for key, value in child.items():
        if isinstance(value, dict) and isinstance(parent.get(key), dict):
            merged[key] = _merge(parent[key], value)
    return merged
