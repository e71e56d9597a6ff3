"""The prebuilt Xtensa code, for which the bundled compiler has no back end.

tools/build_xtensa.py makes a section of each function, with its literals. Xtensa code calls and reaches data only
through literals, so linking is laying sections end to end and filling in the words that hold addresses. xtensa.py does
that for bare metal, and mpy/xtensa.py for MicroPython.
"""

import json
import lzma
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from packager.errors import UnsupportedError
from packager.files import FIRMWARE_DIR
from packager.plan.layouts import COMPOSITE_LAYOUTS, LAYOUT_IDS
from packager.plan.layouts.cached import WRAPPING_LAYOUTS
from packager.sizes import pad_bytes

SECTIONS_PATH = FIRMWARE_DIR / "micropython" / "prebuilt" / "xtensa.json.xz"
KERNEL_TABLE = "mpk_kernels"  # see dispatch_table.c
UNPACKED_KERNEL_TABLE = "mpk_unpacked_kernels"
INNER_KERNEL_TABLE = "mpk_inner_kernels"

WORD = struct.Struct("<I")


class AddressWord(NamedTuple):
    """A word that the linker fills in."""

    position: int
    section: str  # that it points into
    offset: int


@dataclass(frozen=True)
class XtensaSection:
    content: bytes
    start: int = 0  # of the function, after its literals
    frame_bytes: int = 0
    is_constant: bool = False  # data, which must lie where single bytes can be read
    is_variable: bool = False  # only the loader has any, and their content is just their size
    addresses: tuple[AddressWord, ...] = ()

    @property
    def in_whole_words(self) -> bytes:
        return pad_bytes(self.content, WORD.size)


@cache
def read_sections(core_name: str) -> dict[str, XtensaSection]:
    """The file holds `sources`, a fingerprint of what it was built from, and for each of `cores` its sections."""
    stored = json.loads(lzma.decompress(SECTIONS_PATH.read_bytes()))["cores"][core_name]
    return {
        name: XtensaSection(
            content=bytes.fromhex(fields["content"]),
            start=fields["start"],
            frame_bytes=fields["frame_bytes"],
            is_constant=fields["is_constant"],
            is_variable=fields["is_variable"],
            addresses=tuple(AddressWord(*word) for word in fields["addresses"]),
        )
        for name, fields in stored.items()
    }


def with_kernel_tables(sections: dict[str, XtensaSection], layouts: tuple[str, ...]) -> dict[str, XtensaSection]:
    unpacked_layouts = tuple(layout for layout in layouts if layout not in WRAPPING_LAYOUTS)
    inner_layouts = tuple(layout for layout in unpacked_layouts if layout not in COMPOSITE_LAYOUTS)
    return sections | {
        KERNEL_TABLE: _kernel_table(sections, layouts),
        UNPACKED_KERNEL_TABLE: _kernel_table(sections, unpacked_layouts),
        INNER_KERNEL_TABLE: _kernel_table(sections, inner_layouts),
    }


def _kernel_table(sections: dict[str, XtensaSection], layouts: tuple[str, ...]) -> XtensaSection:
    """Each row is three words: a layout's id, and the addresses of its check and its kernel. A zero ends it."""
    content = bytearray()
    addresses = []
    for layout in layouts:
        content += WORD.pack(LAYOUT_IDS[layout])
        for function in (f"mpk_check_{layout}", f"mpk_run_{layout}"):
            if function not in sections:
                raise UnsupportedError(
                    f"The prebuilt Xtensa code has no kernel for the layout {layout}. Run tools/build_xtensa.py."
                )
            addresses.append(AddressWord(len(content), function, sections[function].start))
            content += WORD.pack(0)
    content += WORD.pack(0)
    return XtensaSection(bytes(content), addresses=tuple(addresses))


def reached_from(entries: Sequence[str], sections: Mapping[str, XtensaSection]) -> list[str]:
    """Breadth first, so the entries lead."""
    reached = list(dict.fromkeys(entries))
    for name in reached:
        for word in sections[name].addresses:
            if word.section not in reached:
                reached.append(word.section)
    return reached


def deepest_stack(entries: Sequence[str], sections: Mapping[str, XtensaSection]) -> int:
    """The longest path from an entry, taking every address of another section for a call."""

    @cache
    def deepest(name: str) -> int:
        callees = {word.section for word in sections[name].addresses} - {name}
        return sections[name].frame_bytes + max(map(deepest, callees), default=0)

    return max(map(deepest, entries))
