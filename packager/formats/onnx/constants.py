"""The values of a TensorProto, from the file itself or from a data file beside it.

They lie in one of three places: as little-endian bytes in `raw_data`; as the same bytes in another file, which
`external_data` names with an offset and a length; or as numbers in the list for their type, where `int32_data` also
holds the narrower integers and the bits of 16-bit floats. Two 4-bit integers share a byte, the first in its low half.
"""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from onnx import ModelProto, SparseTensorProto, TensorProto

from packager.errors import InputError, UnsupportedError
from packager.formats.onnx.messages import damaged, text
from packager.graph.limits import MAX_CONSTANT_BYTES, check_limit, check_shape
from packager.graph.model import Array, Shape, Tensor


@dataclass(frozen=True)
class _ElementType:
    stored: str  # the NumPy type of its bytes
    field: str  # the list that holds it as numbers
    computed: str  # the NumPy type in which mcupack computes with it


_ELEMENT_TYPES = {
    "FLOAT": _ElementType("<f4", "float_data", "float32"),
    "DOUBLE": _ElementType("<f8", "double_data", "float32"),
    "FLOAT16": _ElementType("<u2", "int32_data", "float32"),
    "BFLOAT16": _ElementType("<u2", "int32_data", "float32"),
    "INT4": _ElementType("u1", "int32_data", "int8"),
    "UINT4": _ElementType("u1", "int32_data", "uint8"),
    "INT8": _ElementType("i1", "int32_data", "int8"),
    "UINT8": _ElementType("u1", "int32_data", "uint8"),
    "INT16": _ElementType("<i2", "int32_data", "int16"),
    "UINT16": _ElementType("<u2", "int32_data", "uint16"),
    "INT32": _ElementType("<i4", "int32_data", "int32"),
    "UINT32": _ElementType("<u4", "uint64_data", "uint32"),
    "INT64": _ElementType("<i8", "int64_data", "int64"),
    "UINT64": _ElementType("<u8", "uint64_data", "uint64"),
    "BOOL": _ElementType("u1", "int32_data", "bool"),
}
FOUR_BIT_TYPES = ("INT4", "UINT4")
OTHER_FLOAT_TYPES = ("DOUBLE", "FLOAT16", "BFLOAT16")
_TYPE_NAMES = {code: name for name, code in TensorProto.DataType.items()}


def type_name(code: int) -> str:
    return _TYPE_NAMES.get(code, f"number {code}")


def computed_type(code: int) -> str:
    """The NumPy type that stands for an ONNX type of tensors other than constants."""
    name = type_name(code)
    if name not in _ELEMENT_TYPES or name in FOUR_BIT_TYPES:
        raise _unsupported_type(name)
    return _ELEMENT_TYPES[name].computed


def _unsupported_type(name: str) -> UnsupportedError:
    return UnsupportedError(f"the type {name} is not supported")


def external_files(model: ModelProto, path: Path) -> list[Path]:
    """Those that the weights of the model at `path` lie in."""
    entries = [entry for tensor in model.graph.initializer for entry in tensor.external_data]
    locations = dict.fromkeys(text(entry.value) for entry in entries if entry.key == "location")
    return [path.parent / location for location in locations if location.isprintable()]


class ConstantReader:
    """Reads the constants of the model file at `path`, within the limit on all of them together."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._bytes = 0
        self._widened: dict[int, Array] = {}  # by their ids, which stay theirs while they are kept here

    def read(self, tensor: TensorProto, *, keeps_doubles: bool = False) -> Array:
        kind = type_name(tensor.data_type)
        if kind not in _ELEMENT_TYPES:
            raise _unsupported_type(kind)
        element = _ELEMENT_TYPES[kind]
        if keeps_doubles and kind == "DOUBLE":
            element = replace(element, computed="float64")
        shape = self._reserve(text(tensor.name), tuple(tensor.dims), element.computed)
        size = math.prod(shape)
        stored = self._stored(tensor, element, count=math.ceil(size / 2) if kind in FOUR_BIT_TYPES else size)
        with np.errstate(all="ignore"):  # a double may be too large for float32
            values = _decoded(kind, stored)[:size].astype(element.computed).reshape(shape)
        if kind in FOUR_BIT_TYPES:
            self._widened[id(values)] = values
        return values

    def has_four_bits(self, constant: Tensor) -> bool:
        """Whether the file stores it in 4 bits, which its type of 8 does not tell."""
        return id(constant.data) in self._widened

    def read_sparse(self, tensor: SparseTensorProto) -> Array:
        """Each value has its place in the flattened tensor, or a row with its index along each axis."""
        name = text(tensor.values.name)
        values = self.read(tensor.values)
        places = self.read(tensor.indices)
        shape = self._reserve(name, tuple(tensor.dims), values.dtype.name)
        indexed = shape if places.ndim == 2 else (math.prod(shape),)
        are_paired = values.ndim == 1 and places.shape in ((len(values),), (len(values), len(shape)))
        if not are_paired or not indexed or places.dtype != np.int64 or np.any((places < 0) | (places >= indexed)):
            raise damaged(f"the indices of the sparse constant {name!r} do not suit it")
        dense = np.zeros(indexed, values.dtype)
        dense[tuple(places.reshape(-1, len(indexed)).T)] = values
        return dense.reshape(shape)

    def _reserve(self, name: str, shape: Shape, dtype: str) -> Shape:
        if min(shape, default=0) < 0:
            raise damaged(f"the constant {name!r} has a negative size")
        check_shape(name, shape)
        self._bytes += math.prod(shape) * np.dtype(dtype).itemsize
        check_limit("bytes of constants", self._bytes, MAX_CONSTANT_BYTES)
        return shape

    def _stored(self, tensor: TensorProto, element: _ElementType, count: int) -> Array:
        length = count * np.dtype(element.stored).itemsize
        numbers = getattr(tensor, element.field)
        if tensor.data_location == TensorProto.EXTERNAL:
            return np.frombuffer(self._external_bytes(tensor, length), element.stored)
        raw = tensor.raw_data
        if len(raw) == length:
            return np.frombuffer(raw, element.stored)
        if not raw and len(numbers) == count:
            return np.array(numbers, element.field.removesuffix("_data")).astype(element.stored)
        raise damaged(f"the constant {text(tensor.name)!r} has more or fewer values than its shape holds")

    def _external_bytes(self, tensor: TensorProto, length: int) -> bytes:
        entries = {text(entry.key): text(entry.value) for entry in tensor.external_data}
        offset = entries.get("offset", "0")
        is_number = offset.isdecimal() and len(offset) < len(str(2**63))
        if not is_number or entries.get("length", str(length)) != str(length):
            raise damaged(f"the offset or length of the constant {text(tensor.name)!r} does not suit it")
        path = self._data_file(entries.get("location", ""))
        try:
            if int(offset) + length > path.stat().st_size:
                raise InputError(f"{path} is cut off, or belongs to another model. Export or copy both files again.")
            with path.open("rb") as file:
                file.seek(int(offset))
                return file.read(length)
        except OSError as error:
            raise InputError(f"Cannot read {path}, which holds the model's weights: {error.strerror}.") from error

    def _data_file(self, location: str) -> Path:
        """A model must not make mcupack read the user's other files, whose bytes would end up in its image."""
        if not location or not location.isprintable():
            raise damaged("the name of the file with its weights is no file name")
        folder = Path(os.path.realpath(self._path.parent))
        path = Path(os.path.realpath(folder / location))
        if Path(location).is_absolute() or not path.is_relative_to(folder):
            raise InputError(
                f"{self._path} takes weights from {location!r}, which leads out of its folder. mcupack reads only "
                "files in the model's own folder: copy the file there in place of a link, or export the model again."
            )
        if not os.path.isfile(path):
            raise InputError(
                f"{self._path} keeps its weights in the file {location!r}, which is not in its folder. Copy it there, "
                "or export the model with external_data=False."
            )
        return path


def _decoded(kind: str, stored: Array) -> Array:
    match kind:
        case "FLOAT16":
            return stored.view("<f2")
        case "BFLOAT16":  # the upper half of a float32
            return (stored.astype(np.uint32) << 16).view(np.float32)
        case "INT4" | "UINT4":
            halves = np.stack([stored % 16, stored // 16], axis=1).ravel().astype(np.int8)
            return np.where(halves >= 8, halves - 16, halves) if kind == "INT4" else halves
    return stored
