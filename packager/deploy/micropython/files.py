"""The files that make up a model on a board. docs/micropython-files.md specifies them, as a frozen format."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Self, cast, get_args

from packager.deploy.names import check_name
from packager.errors import DoesNotFitError, InputError, UnsupportedError
from packager.files import FIRMWARE_DIR
from packager.fit.verdict import Weights
from packager.image.calls import Call, calls_for
from packager.image.reader import Image
from packager.image.romfs import write_romfs
from packager.plan.request import page_buffer_bytes
from packager.target.catalog import builtin_names, load_target
from packager.target.model import MicroPython, Target
from packager.toolchain.mpy.calls import call_bytecode
from packager.toolchain.mpy.file import CURRENT_SUB_VERSION, write_mpy
from packager.toolchain.mpy.native import native_code

FOLDER = "mcupack"
MODULE_NAME = "__init__.mpy"
MODULE_PATH = FIRMWARE_DIR / "micropython" / "prebuilt" / "mcupack.mpy"
OLDER_RELEASES_NAME = "mcupack_older.py"  # only a .zip brings it
MANIFEST_SUFFIX = ".model"
HASHED_NAME = re.compile(r"n[0-9a-f]{12}\.mpy|[0-9a-f]{12}\.mpk")
_SIGNATURE = ["mcupack", "1"]


@dataclass(frozen=True)
class NativeFile:
    """The runtime with one model's kernels, as an .mpy file."""

    name: str
    content: bytes


@dataclass(frozen=True)
class Manifest:
    """The first line of NAME.model: "mcupack 1" and these fields, between spaces. The first release added labels."""

    weights: Weights
    native: str  # a module beside the manifest
    path: str  # of the file that holds the image; beside the manifest unless it starts with a slash
    offset: int
    image_bytes: int
    head_bytes: int
    arena_bytes: int
    page_bytes: int
    checksum: int

    @classmethod
    def describe(cls, image: Image, weights: Weights, native: NativeFile, path: str, offset: int = 0) -> Self:
        return cls(
            weights=weights,
            native=native.name.removesuffix(".mpy"),
            path=path,
            offset=offset,
            image_bytes=len(image.data),
            head_bytes=image.head_bytes,
            arena_bytes=image.arena_bytes,
            page_bytes=page_buffer_bytes(image.page_bytes) if weights == "paged" else 0,
            checksum=image.checksum,
        )

    @classmethod
    def parse(cls, line: bytes) -> Self | None:
        """None for anything but version 1."""
        words = line.decode(errors="replace").split()
        values = words[len(_SIGNATURE) :]
        if words[: len(_SIGNATURE)] != _SIGNATURE or len(values) != len(fields(cls)):
            return None
        weights, native, path, *numbers = values
        if weights not in get_args(Weights) or not all(number.isdecimal() for number in numbers):
            return None
        return cls(cast(Weights, weights), native, path, *map(int, numbers))

    def encode(self) -> bytes:
        return (" ".join(map(str, [*_SIGNATURE, *astuple(self)])) + "\n").encode()

    @property
    def files(self) -> set[str]:
        return {f"{self.native}.mpy", self.path}


def image_name(image: Image) -> str:
    return f"{_short_hash(image.data)}.mpk"


def firmware_facts(target: Target) -> MicroPython:
    """Refuses a target that cannot run our native code."""
    facts = target.micropython
    if facts is None:
        raise InputError(f"{target.name} is a bare-metal target, and this needs one that runs MicroPython.")
    if facts.arch is None:
        remedy = _in_place_of_micropython(facts.bare_metal_target or "TARGET")
        raise UnsupportedError(f"The MicroPython firmware of {target.name} cannot load native code. {remedy}")
    return facts


def _in_place_of_micropython(bare_metal_target: str) -> str:
    """`firmware` needs drivers for the chip, while `export` suits every board."""
    flag = f"--target {bare_metal_target}"
    if bare_metal_target in builtin_names() and load_target(bare_metal_target).memory.chip:
        return f"Put the bare-metal loader on the board in its place: `mcupack firmware {flag}` builds it."
    return f"Build the model into a firmware of your own in its place: `mcupack export {flag}` writes the C sources."


def native_file(
    target: Target, layouts: Iterable[str], sub_version: int = CURRENT_SUB_VERSION, calls: Sequence[Call] = ()
) -> NativeFile:
    arch = firmware_facts(target).arch
    assert arch is not None
    content = write_mpy(native_code(target.core, layouts, calls), arch, sub_version, call_bytecode(calls))
    return NativeFile(f"n{_short_hash(content)}.mpy", content)


def romfs_with_model(image: Image, target: Target, name: str) -> bytes:
    """A whole ROMFS with the model, its native code and the module, for `mpremote romfs deploy`."""
    check_name(name)
    native = native_file(target, image.layouts, calls=calls_for(image))
    manifest = Manifest.describe(image, "in-place", native, image_name(image))
    files = {
        MODULE_NAME: MODULE_PATH.read_bytes(),
        native.name: native.content,
        manifest.path: image.data,
        name + MANIFEST_SUFFIX: manifest.encode(),
    }
    content = write_romfs(FOLDER, files)
    partition = firmware_facts(target).romfs
    if partition and len(content) > partition.size:
        raise DoesNotFitError(
            f"With its runtime the model takes {len(content)} bytes, and the ROMFS of {target.name} holds "
            f"{partition.size}. `mcupack flash` keeps the runtime in the filesystem."
        )
    return content


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
