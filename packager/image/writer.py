"""Writes a plan as an image. The same plan gives the same bytes."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

import flatbuffers

from packager.graph.model import Array
from packager.image import schema
from packager.image.reader import Image, head_checksum, header_offset, read_image
from packager.image.records import bit, plan_records, records
from packager.image.self_test import SEED, Expectation, blank_expectation, expectation
from packager.plan.layer import round_up
from packager.plan.layouts import layout_mask
from packager.plan.plan import Plan, PlannedLayer

MAX_NAME_CHARACTERS = 64
SHARING_THRESHOLD = 64  # smaller constants are not worth comparing


@dataclass(frozen=True)
class ImageSize:
    total: int
    head: int


def image_size(plan: Plan, alignment: int = 16) -> ImageSize:
    """Exact, without running the model."""
    data, head = _serialise(plan, alignment, blank_expectation(plan))
    return ImageSize(len(data), head)


def constant_sizes(plan: Plan, alignment: int = 16) -> list[int]:
    """The bytes that each layer adds to the constants, padding included. A layer that shares another's adds none."""
    offsets = _constants(plan, alignment)[1]
    return growth(offset + it.layer.constant_bytes(it.variant) for offset, it in zip(offsets, plan.layers, strict=True))


def growth(ends: Iterable[int]) -> list[int]:
    """How far each of these offsets lies beyond all those before it."""
    return [end - start for start, end in pairwise(accumulate(ends, max, initial=0))]


def write_image(plan: Plan, alignment: int = 16) -> Image:
    expected = expectation(plan)
    data, head = _serialise(plan, alignment, expected)
    has_state = any(tensor.is_state for tensor in plan.placements)
    features = {"streaming": plan.streamed, "state": has_state, "paging": plan.page_bytes > 0}
    fields = {
        "version": schema.VERSION,
        "core": schema.enum_value("Core", plan.isa.name),
        "features": sum(bit("Feature", name) for name, used in features.items() if used),
        "image_bytes": len(data),
        "head_bytes": head,
        "constants_checksum": zlib.crc32(data[head:]),
        "arena_bytes": plan.arena_bytes,
        "page_bytes": plan.page_bytes,
        "self_test_seed": SEED,
        "self_test_checksum": expected.checksum,
        "layouts": layout_mask(plan.layouts),
    }
    header, start = records("Header", [fields]).tobytes(), header_offset(data)
    data[start : start + len(header)] = header
    data[start : start + 4] = head_checksum(data, head).to_bytes(4, "little")
    return read_image(bytes(data))


def _layer_constants(planned: PlannedLayer) -> bytes:
    operands = [view.tensor.data.tobytes() for view in planned.layer.inputs if view.tensor.data is not None]
    packed = planned.variant.pack() + b"".join(data.ljust(round_up(len(data), 4), b"\0") for data in operands)
    assert len(packed) == planned.layer.constant_bytes(planned.variant), "a variant packs the size that it stated"
    return packed


def _constants(plan: Plan, alignment: int) -> tuple[bytes, list[int]]:
    """All layers' blocks, and where each layer's start. Layers with equal constants share them."""
    pool = bytearray()
    offsets = []
    shared: dict[bytes, int] = {}
    for planned in plan.layers:
        packed = _layer_constants(planned)
        # A page is read in one piece, so a paged image keeps its layers in order and without gaps.
        if not plan.page_bytes and len(packed) >= SHARING_THRESHOLD:
            if packed in shared:
                offsets.append(shared[packed])
                continue
            pool += bytes(-len(pool) % alignment)
            shared[packed] = len(pool)
        offsets.append(len(pool))
        pool += packed
    return bytes(pool + bytes(-len(pool) % alignment)), offsets


def _serialise(plan: Plan, alignment: int, expected: Expectation) -> tuple[bytearray, int]:
    """The FlatBuffer with a blank header, and the size of its head. A builder works from the end of the file."""
    constants, offsets = _constants(plan, alignment)
    builder = flatbuffers.Builder(len(constants) + 4096)
    builder.Prep(alignment, 0)
    vectors = {"constants": builder.CreateByteVector(constants), "names": _names(builder, plan)}
    for name, array in plan_records(plan, offsets, expected).items():
        builder.StartVector(array.itemsize, len(array), 4)
        _place(builder, array)
        vectors[name] = builder.EndVector()
    builder.StartObject(len(schema.IMAGE_FIELDS))
    for slot, field in enumerate(schema.IMAGE_FIELDS[1:], 1):
        builder.PrependUOffsetTRelativeSlot(slot, vectors[field.name], 0)
    header = records("Header", [{}])
    builder.Prep(4, header.nbytes)
    _place(builder, header)
    builder.PrependStructSlot(0, builder.Offset(), 0)
    builder.Finish(builder.EndObject(), schema.IDENTIFIER)
    data = bytearray(builder.Output())
    return data, len(data) - len(constants)


def _names(builder: flatbuffers.Builder, plan: Plan) -> int:
    ports = [*plan.graph.inputs, *plan.graph.outputs]
    names = [builder.CreateString(port.name[:MAX_NAME_CHARACTERS], errors="replace") for port in ports]
    builder.StartVector(4, len(names), 4)
    for name in reversed(names):
        builder.PrependUOffsetTRelative(name)
    return builder.EndVector()


def _place(builder: flatbuffers.Builder, array: Array) -> None:
    """Copies structs into room that the builder has prepared; it has no call for that."""
    builder.head -= array.nbytes
    builder.Bytes[builder.head : builder.head + array.nbytes] = array.tobytes()
