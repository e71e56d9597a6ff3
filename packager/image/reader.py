"""Reads an image's head on the host. The device's validator, not this, decides whether it is safe to run."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from flatbuffers.table import Table

from packager.errors import InputError, UnsupportedError
from packager.graph.model import Array, Quantization, Tensor
from packager.image import schema
from packager.plan.layouts import LAYOUT_IDS

_SLOTS = {field.name: 4 + 2 * index for index, field in enumerate(schema.IMAGE_FIELDS)}
_LAYOUT_NAMES = {number: name for name, number in LAYOUT_IDS.items()}


@dataclass(frozen=True, eq=False)
class Image:
    data: bytes
    isa: str
    checksum: int
    head_bytes: int
    arena_bytes: int
    page_bytes: int  # 0 unless it was planned for paging
    inputs: list[Tensor]
    outputs: list[Tensor]
    layer_layouts: list[str]
    records: dict[str, Array]  # each vector of image.fbs, by field name

    @property
    def layouts(self) -> frozenset[str]:
        return frozenset(self.layer_layouts)

    @property
    def streamed(self) -> bool:
        return bool((self.records["loops"]["iterations"] > 1).any())

    @property
    def keeps_input(self) -> bool:
        """Whether no layer's outputs or scratch share a byte with an input."""
        inputs = [range(start, start + size) for start, size in self.records["inputs"][["offset", "bytes"]].tolist()]
        return not any(
            max(written.start, kept.start) < min(written.stop, kept.stop)
            for written in self._written_ranges()
            for kept in inputs
        )

    def _written_ranges(self) -> Iterator[range]:
        for layer in self.records["layers"]:
            yield range(layer["scratch"], layer["scratch"] + layer["scratch_bytes"])
            for output in self.records["operands"][layer["first_operand"] :][: layer["output_count"]]:
                elements = int(output["ring_rows"]) * int(output["width"]) * int(output["channels"])
                element_bytes = np.dtype(schema.enum_name("Type", int(output["type"]))).itemsize
                yield range(output["offset"], output["offset"] + elements * element_bytes)


def header_offset(data: bytes | bytearray) -> int:
    table = _root(data)
    return table.Pos + table.Offset(_SLOTS["header"])


def head_checksum(data: bytes | bytearray, head_bytes: int) -> int:
    start = header_offset(data)
    return zlib.crc32(data[start + 4 : head_bytes], zlib.crc32(data[:start]))


def read_image(data: bytes) -> Image:
    """Bytes after the image, such as a flash page's padding, are dropped."""
    try:
        return _read(data)
    except (struct.error, ValueError, IndexError, TypeError) as error:
        raise InputError("The image is cut short or damaged. Pack the model again.") from error


def _root(data: bytes | bytearray) -> Table:
    return Table(data, int.from_bytes(data[:4], "little"))


def _read(data: bytes) -> Image:
    header = np.frombuffer(data, schema.record_type("Header"), 1, header_offset(data))[0]
    if header["version"] != schema.VERSION:
        raise UnsupportedError(f"The image has format version {header['version']}. Upgrade mcupack to read it.")
    head_bytes, data = int(header["head_bytes"]), data[: header["image_bytes"]]
    checksums = head_checksum(data, head_bytes), zlib.crc32(data[head_bytes:])
    if checksums != (header["head_checksum"], header["constants_checksum"]):
        raise ValueError("checksum")
    table = _root(data)
    records = {}
    for field in schema.IMAGE_FIELDS[1:]:
        if field.type != "string":
            at = table.Offset(_SLOTS[field.name])
            kind = schema.record_type(field.type)
            records[field.name] = np.frombuffer(data, kind, table.VectorLen(at), table.Vector(at))
    names = table.Vector(table.Offset(_SLOTS["names"]))
    ports = [
        _tensor(table.String(names + 4 * index).decode(errors="replace"), port, records["params"])
        for index, port in enumerate([*records["inputs"], *records["outputs"]])
    ]
    numbers = records["layers"]["layout"].tolist()
    if unknown := sorted(set(numbers) - set(_LAYOUT_NAMES)):
        raise UnsupportedError(f"The image uses layout {unknown[0]}, which this mcupack lacks. Upgrade mcupack.")
    return Image(
        data=data,
        isa=schema.enum_name("Core", int(header["core"])),
        checksum=int(header["head_checksum"]),
        head_bytes=head_bytes,
        arena_bytes=int(header["arena_bytes"]),
        page_bytes=int(header["page_bytes"]),
        inputs=ports[: len(records["inputs"])],
        outputs=ports[len(records["inputs"]) :],
        layer_layouts=[_LAYOUT_NAMES[number] for number in numbers],
        records=records,
    )


def _tensor(name: str, port: np.void, params: Array) -> Tensor:
    shape = tuple(params[port["first_dimension"] :][: port["rank"]].tolist())
    quantization = Quantization.per_tensor(port["scale"], port["zero_point"]) if port["scale"] else None
    return Tensor(name, shape, schema.enum_name("Type", int(port["type"])), quantization)
