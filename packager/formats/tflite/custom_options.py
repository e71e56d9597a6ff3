"""The options of the custom operators that mcupack runs. A file holds them as a FlexBuffer: a map of scalars."""

import struct
from typing import Any

from flatbuffers import flexbuffers

from packager.errors import InputError
from packager.graph.operators.detection import SSD, SSD_SCALES

# What an interpreter takes for an option that is left out. It also gives the option's type.
_DEFAULTS: dict[str, dict[str, Any]] = {
    SSD: {
        "max_detections": 0,
        "max_classes_per_detection": 0,
        "detections_per_class": 100,
        "use_regular_nms": False,
        "nms_score_threshold": 0.0,
        "nms_iou_threshold": 0.0,
        "num_classes": 0,
        **dict.fromkeys(SSD_SCALES, 0.0),
    }
}
_MOST_BYTES = 4096


def has_custom_options(kind: str) -> bool:
    return kind in _DEFAULTS


def read_custom_options(kind: str, content: bytes) -> dict[str, Any]:
    """Only known keys are looked up, so the file cannot ask for more work than that."""
    options = dict(_DEFAULTS[kind])
    try:
        if len(content) > _MOST_BYTES:
            raise ValueError("they are too long")
        stored = flexbuffers.GetRoot(content).AsMap
        for name, default in options.items():
            try:
                value = stored[name]
            except KeyError:
                continue
            options[name] = type(default)(value.AsBool if value.IsBool else value.AsFloat)
    except (ValueError, TypeError, IndexError, KeyError, OverflowError, struct.error) as error:
        raise InputError(
            f"The options of {kind.removeprefix('CUSTOM:')} are damaged. Export the model again."
        ) from error
    return options


def write_custom_options(options: dict[str, Any]) -> bytes:
    return bytes(flexbuffers.Dumps(options))
