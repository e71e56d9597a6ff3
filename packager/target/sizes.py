"""Sizes as people write them."""

import re
from fractions import Fraction

from packager.errors import InputError

_HEX = re.compile(r"0x[0-9a-f]{1,16}", re.IGNORECASE)
# At most two decimals, because 1.024K may mean a thousand and twenty-four.
_DECIMAL = re.compile(r"(?P<number>\d{1,20}(?:\.\d{1,2})?)\s*(?P<unit>[a-z]*)")
_UNITS = {
    **dict.fromkeys(("", "b"), 1),
    **dict.fromkeys(("k", "kb", "kib"), 1 << 10),
    **dict.fromkeys(("m", "mb", "mib"), 1 << 20),
}


def parse_size(text: str) -> int:
    """Bytes, from text such as 65536, 0x10000, 64K, 64 KiB or 1.5M. K is always 1024."""
    if _HEX.fullmatch(text.strip()):
        return int(text, 16)
    match = _DECIMAL.fullmatch(text.strip().lower())
    if match and match["unit"] in _UNITS:
        size = Fraction(match["number"]) * _UNITS[match["unit"]]
        if size.denominator == 1:
            return int(size)
    raise InputError(f"{text!r} is not a size. Write a whole number of bytes, such as 4096, 64K or 1.5M.")
