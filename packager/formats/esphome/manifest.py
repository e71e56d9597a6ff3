"""Reads the manifest of a model for ESPHome's micro_wake_word.

    {"type": "micro", "version": 2, "wake_word": "Okay Nabu", "model": "okay_nabu.tflite",
     "micro": {"probability_cutoff": 0.97, "sliding_window_size": 5, "feature_step_size": 10}}

`model` counts from the manifest's folder. `feature_step_size` is in milliseconds. Version 1 has none and always steps
by 20, and calls the window `sliding_window_average_size`. Other keys, such as the author, change nothing.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packager.errors import InputError, UnsupportedError
from packager.graph.audio import LONGEST_SLIDING_WINDOW
from packager.graph.limits import MIB, check_limit

_VERSION_1_STEP = 20
_LONGEST_STEP = 1000


@dataclass(frozen=True)
class WakeWordManifest:
    word: str
    model: Path
    cutoff: float
    window_size: int
    step_milliseconds: int


def read_manifest(path: Path, data: bytes) -> WakeWordManifest:
    check_limit("bytes of JSON", len(data), MIB)
    try:
        table = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Download it again, or correct it.") from error
    try:
        return _manifest(table, path.parent)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error


def _manifest(table: dict[str, Any], folder: Path) -> WakeWordManifest:
    version = table.get("version")
    if table.get("type") != "micro" or version not in (1, 2):
        raise UnsupportedError(
            f'mcupack reads wake words of the type "micro" and of version 1 or 2, and this one has the type '
            f"{table.get('type')!r:.40} and the version {version!r:.40}."
        )
    micro = table.get("micro")
    if not isinstance(micro, dict):
        raise InputError('It lacks the table "micro", with the cutoff and the size of the sliding window.')
    window_key = "sliding_window_average_size" if version == 1 else "sliding_window_size"
    return WakeWordManifest(
        word=_text(table, "wake_word"),
        model=_model_path(folder, _text(table, "model")),
        cutoff=_cutoff(micro),
        window_size=_count(micro, window_key, LONGEST_SLIDING_WINDOW),
        step_milliseconds=_VERSION_1_STEP if version == 1 else _count(micro, "feature_step_size", _LONGEST_STEP),
    )


def _text(table: dict[str, Any], key: str) -> str:
    value = table.get(key)
    if not isinstance(value, str) or not value or not value.isprintable():
        raise InputError(f"{key} must be a line of text, not {value!r:.40}.")
    return value


def _count(table: dict[str, Any], key: str, most: int) -> int:
    value = table.get(key)
    if isinstance(value, bool) or not isinstance(value, int | float) or value not in range(1, most + 1):
        raise InputError(f"{key} must be a whole number from 1 to {most:,}, not {value!r:.40}.")
    return int(value)


def _cutoff(table: dict[str, Any]) -> float:
    value = table.get("probability_cutoff")
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1:
        raise InputError(f"probability_cutoff must be a number from 0 to below 1, not {value!r:.40}.")
    return float(value)


def _model_path(folder: Path, name: str) -> Path:
    """mcupack downloads nothing, so an address stands for the file of that name beside the manifest."""
    if "://" in name:
        name = name.partition("?")[0].rpartition("/")[2]
    path = folder / name
    if not path.is_file():
        raise InputError(f"Its model, {path}, does not exist. Download that file too, into the manifest's folder.")
    return path
