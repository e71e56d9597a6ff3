"""Writes a plan as an image. The same plan gives the same bytes. reader.py shows how the file is laid out."""

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise

import flatbuffers
import numpy as np

from packager.graph.meaning import Meaning
from packager.graph.model import Array, Tensor
from packager.image import schema
from packager.image.optional import DESCRIPTIONS, OPTIONAL_FIELDS
from packager.image.optional.field import OptionalField, Record, Writing
from packager.image.optional.texts import first_text
from packager.image.reader import CHECKSUM_BYTES, LABELLED_EXTRA_BYTES, Image, head_checksum, header_offset, read_image
from packager.image.records import bit_mask, plan_records, record_array
from packager.image.schema import ImageCore, ImageFeature, ImageField
from packager.image.self_test import SEED, Expectation, blank_expectation, expectation
from packager.plan.layouts import layout_mask
from packager.plan.plan import Plan
from packager.sizes import round_up

MAX_NAME_CHARACTERS = 64
_MOST_ALIGNMENT = 256
SHARING_THRESHOLD = 64  # smaller constants are not worth comparing, or aligning


@dataclass(frozen=True)
class ImageSize:
    total: int
    head: int


@dataclass(frozen=True)
class _ConstantPool:
    data: bytes
    offsets: list[int]  # where each layer's blocks start
    optional: dict[ImageField, Array]  # the optional fields in use, which may point into `data`


def write_image(plan: Plan, alignment: int = 16) -> Image:
    expected = expectation(plan)
    constants = _constants(plan, alignment)
    header = {
        "version": schema.VERSION,
        "core": ImageCore[plan.isa.name.upper()],
        "features": bit_mask(_features(plan)),
        "arena_bytes": plan.arena_bytes,
        "page_bytes": plan.page_bytes,
        "self_test_seed": SEED,
        "self_test_checksum": expected.checksum,
        "layouts": layout_mask(plan.layouts),
    }
    return _with_header(_serialise_plan(plan, alignment, constants, expected), header, constants.data)


def with_meaning(image: Image, meaning: Meaning) -> Image:
    """A packed image with other descriptions. Its layers and their constants stay as they are."""
    if meaning == image.meaning:
        return image
    alignment = math.gcd(image.head_bytes, _MOST_ALIGNMENT)  # at least what its target asked for
    pool = bytearray(image.records["constants"][: first_text(image.records)].tobytes())
    replaced = {each.field for each in DESCRIPTIONS} | {ImageField.CONSTANTS, ImageField.HEADER}
    kept = {field: image.records[field.name.lower()] for field in schema.FIELD_TYPES if field not in replaced}
    vectors = {field: rows for field, rows in kept.items() if field < ImageField.CONSTANTS or len(rows)}
    vectors |= _optional_records(meaning, Writing(pool, image.inputs, None), DESCRIPTIONS)
    data = _serialise(vectors, [*image.inputs, *image.outputs], bytes(pool), alignment)
    return _with_header(data, dict(zip(schema.HEADER.names or (), image.header.tolist(), strict=True)), bytes(pool))


def _with_header(data: bytearray, header: Record, constants: bytes) -> Image:
    """Fills in the blank header, with its sizes and checksums."""
    head_bytes = len(data) - len(constants)
    sizes = {"image_bytes": len(data), "head_bytes": head_bytes, "constants_checksum": zlib.crc32(constants)}
    start = header_offset(data)
    data[start : start + schema.HEADER.itemsize] = record_array(ImageField.HEADER, [{**header, **sizes}]).tobytes()
    data[start : start + CHECKSUM_BYTES] = head_checksum(data, head_bytes).to_bytes(CHECKSUM_BYTES, "little")
    return read_image(bytes(data))


@lru_cache(maxsize=512)  # many boards ask about the same plans
def image_size(plan: Plan, alignment: int = 16) -> ImageSize:
    """Exact, without running the model."""
    constants = _constants(plan, alignment)
    total = len(_serialise_plan(plan, alignment, constants, blank_expectation(plan)))
    return ImageSize(total, head=total - len(constants.data))


def constant_sizes(plan: Plan, alignment: int = 16) -> list[int]:
    """The bytes that each layer adds to the constants, padding included. A layer that shares another's adds none."""
    offsets_and_layers = zip(_constants(plan, alignment).offsets, plan.layers, strict=True)
    return growth(offset + planned.constant_bytes for offset, planned in offsets_and_layers)


def growth(ends: Iterable[int]) -> list[int]:
    """How far each of these offsets lies beyond all those before it."""
    return [end - start for start, end in pairwise(accumulate(ends, max, initial=0))]


def _features(plan: Plan) -> list[ImageFeature]:
    features = {
        ImageFeature.STREAMING: plan.streamed,
        ImageFeature.STATE: any(tensor.is_state for tensor in plan.placements),
        ImageFeature.PAGING: plan.page_bytes > 0,
        ImageFeature.PUSH: plan.graph.meaning.stream is not None,
        ImageFeature.ROWS: plan.graph.meaning.feeds_rows,
    }
    return [feature for feature, is_used in features.items() if is_used]


def _constants(plan: Plan, alignment: int) -> _ConstantPool:
    """All layers' blocks, and then texts. Layers with equal constants, such as an unrolled loop's, share them."""
    pool = bytearray()
    offsets = []
    known_offsets: dict[bytes, int] = {}
    for planned in plan.layers:
        packed = planned.constants()
        # A page is read in one piece, so a paged image keeps its layers in order and without gaps.
        if not plan.page_bytes and len(packed) >= SHARING_THRESHOLD:
            if packed in known_offsets:
                offsets.append(known_offsets[packed])
                continue
            _pad(pool, alignment)
            known_offsets[packed] = len(pool)
        offsets.append(len(pool))
        pool += packed
    _pad(pool, alignment)
    optional = _optional_records(plan.graph.meaning, Writing(pool, plan.graph.inputs, plan), OPTIONAL_FIELDS)
    return _ConstantPool(bytes(pool), offsets, optional)


def _optional_records(meaning: Meaning, writing: Writing, fields: Iterable[OptionalField]) -> dict[ImageField, Array]:
    """Also ends the constants."""
    records = {}
    for optional in fields:
        value = getattr(meaning, optional.attribute)
        rows = [] if value == getattr(Meaning(), optional.attribute) else optional.write(value, writing)
        if rows:
            records[optional.field] = record_array(optional.field, rows)
    _pad(writing.constants, 8)
    if meaning.labels:
        writing.constants.extend(bytes(LABELLED_EXTRA_BYTES))  # see has_labels
    return records


def _pad(data: bytearray, unit: int) -> None:
    data += bytes(round_up(len(data), unit) - len(data))


def _serialise_plan(plan: Plan, alignment: int, constants: _ConstantPool, expected: Expectation) -> bytearray:
    records = plan_records(plan, constants.offsets, expected) | constants.optional
    return _serialise(records, [*plan.graph.inputs, *plan.graph.outputs], constants.data, alignment)


def _serialise(
    records: dict[ImageField, Array], interface: list[Tensor], constants: bytes, alignment: int
) -> bytearray:
    """The FlatBuffer, with a blank header. A builder works from the end of the file, so the constants go in first."""
    builder = flatbuffers.Builder(len(constants) + 4096)
    builder.Prep(alignment, 0)  # pads the file's start so that its end is aligned
    padding = -len(constants) % alignment  # so that the constants are too; it is cut off again
    builder.Pad(padding)
    vectors = {ImageField.CONSTANTS: builder.CreateByteVector(constants)}
    vectors[ImageField.NAMES] = _names(builder, interface)
    for field, array in records.items():
        builder.StartVector(array.itemsize, len(array), 4)
        _place(builder, array)
        vectors[field] = builder.EndVector()

    builder.StartObject(len(ImageField))
    for field in sorted(vectors):
        builder.PrependUOffsetTRelativeSlot(field, vectors[field], 0)
    builder.Prep(4, schema.HEADER.itemsize)
    _place(builder, np.zeros(1, schema.HEADER))
    builder.PrependStructSlot(ImageField.HEADER, builder.Offset(), 0)
    builder.Finish(builder.EndObject(), schema.IDENTIFIER)
    data = bytearray(builder.Output())
    return data[: len(data) - padding]


def _names(builder: flatbuffers.Builder, interface: list[Tensor]) -> int:
    names = [builder.CreateString(tensor.name[:MAX_NAME_CHARACTERS], errors="replace") for tensor in interface]
    builder.StartVector(4, len(names), 4)
    for name in reversed(names):
        builder.PrependUOffsetTRelative(name)
    return builder.EndVector()


def _place(builder: flatbuffers.Builder, array: Array) -> None:
    """Copies structs into room that the builder has prepared; it has no call for that."""
    builder.head -= array.nbytes
    builder.Bytes[builder.head : builder.head + array.nbytes] = array.tobytes()
