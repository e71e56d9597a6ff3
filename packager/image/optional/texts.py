"""Lists of texts in the image. A `TextList` points into the constants, where the list lies like this:

    | u32 start of each text, and then the list's size | each text in UTF-8, with a zero byte after it |

Starts count from the list's first byte, which is aligned to 4.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array
from packager.image.optional.field import OptionalField, Record, Writing
from packager.image.schema import ImageField

_START = np.dtype("<u4")


def _write(texts: Sequence[str], writing: Writing) -> list[Record]:
    encoded = [_encoded(text) for text in texts]
    starts = list(accumulate(map(len, encoded), initial=_START.itemsize * (len(texts) + 1)))
    constants = writing.constants
    constants += bytes(-len(constants) % _START.itemsize)
    record = {"offset": len(constants), "count": len(texts), "bytes": starts[-1]}
    constants += np.array(starts, _START).tobytes() + b"".join(encoded)
    return [record]


def _encoded(text: str) -> bytes:
    if "\0" in text:
        raise InputError(f"The name {text!r:.60} holds a zero byte, at which C would cut it short. Take that out.")
    return text.encode(errors="replace") + b"\0"


def _read(rows: Array, records: Mapping[str, Array]) -> tuple[str, ...]:
    record = rows[0]
    data = records["constants"][record["offset"] :][: record["bytes"]].tobytes()
    starts = np.frombuffer(data, _START, int(record["count"]) + 1).tolist()
    if starts != sorted(starts):
        raise ValueError("the texts overlap")
    return tuple(data[start : end - 1].decode(errors="replace") for start, end in pairwise(starts))


def first_text(records: Mapping[str, Array]) -> int | None:
    """Where in the constants the texts start. Nothing else comes after them."""
    offsets = [*records["labels"]["offset"].tolist(), *records["feature_names"]["offset"].tolist()]
    return min(offsets, default=None)


LABELS = OptionalField(ImageField.LABELS, "labels", _write, _read)
FEATURE_NAMES = OptionalField(ImageField.FEATURE_NAMES, "feature_names", _write, _read)
