"""The files that carry an image, or firmware, to a programmer, a bootloader or a C compiler."""

import io

from packager.errors import DoesNotFitError, InputError
from packager.image import uf2
from packager.image.containers_c import c_identifier, image_source
from packager.image.reader import Image
from packager.image.slot import image_in_slot, slot_contents
from packager.sizes import pad_bytes, round_up
from packager.target.model import Region, Target

FLASH_SUFFIXES = (".bin", ".hex", ".uf2")
SUFFIXES = (".mpk", *FLASH_SUFFIXES, ".c")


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
            " Write a .zip, .mpk or .romfs file, or use `mcupack flash`."
        )
    return flash_file(slot_contents(image, target, name), target.memory.slots[0].start, target, suffix)


def image_inside(content: bytes) -> bytes | None:
    """The image in a .bin, .hex or .uf2 file that `image_file` wrote; None for any other file."""
    if content.startswith(uf2.FIRST_BYTES):
        return image_in_slot(uf2.payloads(content))
    if content.startswith(b":"):
        return image_in_slot(_first_hex_segment(content))
    return image_in_slot(content)


def _first_hex_segment(content: bytes) -> bytes:
    """Empty where it is no Intel HEX file."""
    from intelhex import IntelHex, IntelHexError

    try:
        records = IntelHex(io.StringIO(content.decode()))
        start, end = records.segments()[0]
    except (IntelHexError, ValueError, IndexError):
        return b""
    return records.tobinstr(start, end - 1)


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
    content = pad_bytes(content, target.memory.flash.program_unit, b"\xff")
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
    from intelhex import IntelHex

    records = IntelHex()
    records.frombytes(content, address)
    text = io.StringIO()
    records.write_hex_file(text)
    return text.getvalue().encode()


def _uf2(content: bytes, address: int, target: Target) -> bytes:
    family = target.memory.uf2_family
    if family is None:
        raise InputError(
            f"{target.name} has no UF2 bootloader. Write a .hex file or, if you have installed such a bootloader,"
            " extend the target with `flash.uf2_family` and reserve the bootloader's flash."
        )
    boundary = uf2.boundary(family)
    if address % boundary:
        raise InputError(
            f"A UF2 file for {target.name} must start on a multiple of {boundary}, not at {address:#010x}."
            " Correct the sectors and slots in the target file."
        )
    _check_writable(Region(address, round_up(len(content), boundary)), target)
    return uf2.blocks(content, address, family)
