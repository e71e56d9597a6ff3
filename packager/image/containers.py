"""The files that carry an image, or firmware, to a programmer, a bootloader or a C compiler."""

import io
import struct

from intelhex import IntelHex, IntelHexError

from packager.errors import DoesNotFitError, InputError
from packager.image.containers_c import c_identifier, image_source
from packager.image.reader import Image
from packager.image.slot import image_in_slot, slot_contents
from packager.target.model import Region, Target

FLASH_SUFFIXES = (".bin", ".hex", ".uf2")
SUFFIXES = (".mpk", *FLASH_SUFFIXES, ".c")

_UF2_BLOCK = struct.Struct("<8I476sI")
_UF2_HAS_FAMILY = 0x2000
_UF2_PAYLOAD = 256  # the RP2040, RP2350 and SAMD bootloaders drop other blocks without a word
_RP2040 = 0xE48BFF56
_RP2350_ABSOLUTE = 0xE48BFF57
_RP2350_RELOCATED = range(0xE48BFF58, 0xE48BFF5C)
_RP_SECTOR = 4096


def image_file(image: Image, target: Target, suffix: str, name: str = "model") -> bytes:
    """The contents of a file with this suffix. A .bin, .hex or .uf2 file fills the loader's first slot."""
    check_core(image, target)
    suffix = _known(suffix, SUFFIXES)
    if suffix == ".mpk":
        return image.data
    if suffix == ".c":
        return image_source(image, target, c_identifier(name)).encode()
    if target.bare_metal is None:
        raise InputError(
            f"A {suffix} file fills a slot of the loader, but {target.name} runs MicroPython."
            " Write a .mpk or .romfs file, or use `mcupack flash`."
        )
    return flash_file(slot_contents(image, target, name), target.memory.slots[0].start, target, suffix)


def image_inside(content: bytes) -> bytes | None:
    """The image in a .bin, .hex or .uf2 file that `image_file` wrote; None for any other file."""
    if content.startswith(b"UF2\n"):
        whole = content[: len(content) - len(content) % _UF2_BLOCK.size]
        content = b"".join(block[8][: block[4]] for block in _UF2_BLOCK.iter_unpack(whole))
    elif content.startswith(b":"):
        try:
            records = IntelHex(io.StringIO(content.decode()))
            start, end = records.segments()[0]
        except (IntelHexError, ValueError, IndexError):
            return None
        content = records.tobinstr(start, end - 1)
    return image_in_slot(content)


def check_core(image: Image, target: Target) -> None:
    if not target.core.isa.runs(image.isa):
        raise InputError(
            f"The image was packed for the core {image.isa}, but {target.name} needs {target.core.isa.name}."
            " Give the --target that it was packed for, or start again from the original model."
        )


def flash_file(content: bytes, address: int, target: Target, suffix: str) -> bytes:
    """A .bin, .hex or .uf2 file that puts `content` at `address` in the target's flash."""
    suffix = _known(suffix, FLASH_SUFFIXES)
    _check_writable(Region(address, len(content)), target)
    if suffix == ".uf2":
        return _uf2(content, address, target)
    # Some programmers take only whole units.
    content += b"\xff" * (-len(content) % target.memory.flash.program_unit)
    return content if suffix == ".bin" else _hex(content, address)


def _known(suffix: str, suffixes: tuple[str, ...]) -> str:
    if suffix.lower() not in suffixes:
        raise InputError(f"mcupack cannot write a {suffix!r} file here. End the name in one of {', '.join(suffixes)}.")
    return suffix.lower()


def _check_writable(region: Region, target: Target) -> None:
    """Whatever writes the file erases whole sectors."""
    flash = target.memory.flash
    if not flash.contains(region):
        raise DoesNotFitError(f"The file would cover {region}, but the flash of {target.name} is {flash}.")
    for sector in flash.sectors_in(region):
        for reserved in flash.reserved:
            if sector.overlaps(reserved):
                raise InputError(
                    f"Writing {region} would erase {reserved.name} ({reserved}) on {target.name}."
                    " Move the slots or the loader in the target file."
                )


def _hex(content: bytes, address: int) -> bytes:
    records, text = IntelHex(), io.StringIO()
    records.frombytes(content, address)
    records.write_hex_file(text)
    return text.getvalue().encode()


def _uf2(content: bytes, address: int, target: Target) -> bytes:
    family = target.memory.uf2_family
    if family is None:
        raise InputError(
            f"{target.name} has no UF2 bootloader. Write a .hex file or, if you have installed such a bootloader,"
            " extend the target with `flash.uf2_family` and reserve the bootloader's flash."
        )
    if family in _RP2350_RELOCATED:
        # A partition table would move these, and A2 silicon fails on them (RP2350-E10). The usual cure for that
        # erases the last sector; absolute blocks need none.
        family = _RP2350_ABSOLUTE
    # RP2040-E14: the boot ROM erases by block number, so each run of 16 blocks must be one sector.
    boundary = _RP_SECTOR if family in (_RP2040, _RP2350_ABSOLUTE) else _UF2_PAYLOAD
    if address % boundary:
        raise InputError(
            f"A UF2 file for {target.name} must start on a multiple of {boundary}, not at {address:#010x}."
            " Correct the sectors and slots in the target file."
        )
    _check_writable(Region(address, len(content) + -len(content) % boundary), target)
    payloads = [
        content[at : at + _UF2_PAYLOAD].ljust(_UF2_PAYLOAD, b"\xff") for at in range(0, len(content), _UF2_PAYLOAD)
    ]
    return b"".join(
        _UF2_BLOCK.pack(
            *(0x0A324655, 0x9E5D5157, _UF2_HAS_FAMILY, address + number * _UF2_PAYLOAD, _UF2_PAYLOAD),
            *(number, len(payloads), family, payload, 0x0AB16F30),
        )
        for number, payload in enumerate(payloads)
    )
