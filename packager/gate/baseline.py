"""The file of saved figures. Version 1 is this JSON, in UTF-8:

    {"version": 1, "targets": {"generic-m4": {"ram": 4000, "flash": 20000, "instructions": 700000}}}

A MicroPython target has no instructions.
"""

import json
from pathlib import Path
from typing import Any

from packager.errors import InputError, UnsupportedError
from packager.files import write_whole

VERSION = 1
FIGURES = ("ram", "flash", "instructions")

Baseline = dict[str, dict[str, int]]  # by target, then by figure


def read_baseline(path: Path) -> Baseline:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        return _checked(content, path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Save a baseline first, with --update.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is no baseline ({error}). Correct it, or delete it and use --update.") from error


def write_baseline(path: Path, figures: Baseline) -> None:
    content = {"version": VERSION, "targets": dict(sorted(figures.items()))}
    write_whole(path, (json.dumps(content, indent=2) + "\n").encode())


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge can leave a key twice, and JSON would silently take the last. Letter case means nothing here."""
    table: dict[str, Any] = {}
    seen = set()
    for key, value in pairs:
        if key.lower() in seen:
            raise ValueError(f"it has {key!r} twice")
        seen.add(key.lower())
        table[key] = value
    return table


def _checked(content: Any, path: Path) -> Baseline:
    if not isinstance(content, dict) or "version" not in content:
        raise ValueError("it has no version")
    if content["version"] != VERSION:
        raise UnsupportedError(f"{path} has version {content['version']!r}. Upgrade mcupack to read it.")
    targets = content.get("targets")
    if not isinstance(targets, dict) or not all(map(_are_figures, targets.values())):
        raise ValueError(f"under targets, each target's figures are whole numbers called {', '.join(FIGURES)}")
    return targets


def _are_figures(figures: Any) -> bool:
    return isinstance(figures, dict) and all(
        name in FIGURES and type(value) is int and value >= 0 for name, value in figures.items()
    )
