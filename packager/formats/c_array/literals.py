"""The values of C's literals.

integer     decimal, 0x hexadecimal, 0b binary, or octal after a 0; with ' between digits, and suffixes such as UL
element     an integer, perhaps with a sign, casts and parentheses: -5, (char)0x80, static_cast<uint8_t>(200)
escape      in a character or string literal: \\n and its like, \\ and 1 to 3 octal digits, or \\x and hex digits
"""

import re
from functools import lru_cache

_INTEGER = re.compile(
    rb"""(?ix)
    (?P<sign> [+-]? ) \s*
    (?: 0x (?P<hexadecimal> [0-9a-f']{1,40} )
      | 0b (?P<binary> [01']{1,80} )
      | (?P<octal> 0 [0-7']{0,40} )
      | (?P<decimal> [1-9] [0-9']{0,40} )
    )
    u? l{0,2} u?
    """
)
_BASES = {"hexadecimal": 16, "binary": 2, "octal": 8, "decimal": 10}
_TYPE = rb"(?:(?:const|signed|unsigned)\s+)*(?:std::)?(?:char|byte|u?int\d+_t|[us]8|BYTE)"
_CAST = re.compile(rb"\(\s*%b\s*\)|static_cast\s*<\s*%b\s*>|%b(?=\s*\()|U?INT\d+_C" % (_TYPE, _TYPE, _TYPE))
_MAX_ELEMENT_CHARACTERS = 200

_ESCAPE = re.compile(rb"\\(?:x[0-9a-fA-F]+|[0-7]{1,3}|.)", re.DOTALL)
_NAMED_ESCAPES = {
    b"a": b"\a",
    b"b": b"\b",
    b"e": b"\x1b",
    b"f": b"\f",
    b"n": b"\n",
    b"r": b"\r",
    b"t": b"\t",
    b"v": b"\v",
    b"\\": b"\\",
    b"'": b"'",
    b'"': b'"',
    b"?": b"?",
    b"\n": b"",  # the line goes on
}


class _BadEscape(Exception):
    pass


@lru_cache(maxsize=4096)  # an array of bytes has few different spellings
def element_value(element: bytes) -> int | None:
    """None for anything else than an element as described above, such as a macro or a sum."""
    if len(element) > _MAX_ELEMENT_CHARACTERS:
        return None
    bare = _CAST.sub(b"", element).strip()
    while bare.startswith(b"(") and bare.endswith(b")"):
        bare = bare[1:-1].strip()
    integer = _INTEGER.fullmatch(bare)
    if integer is None:
        return None
    notation = next(name for name in _BASES if integer[name])
    digits = integer[notation].replace(b"'", b"")
    if not digits:
        return None
    return int(integer["sign"] + digits, _BASES[notation])


def unescaped(quoted: bytes) -> bytes | None:
    """The bytes that stand between a literal's quotes. None if an escape in it does not give one byte."""
    try:
        return _ESCAPE.sub(lambda escape: _escape_value(escape[0]), quoted)
    except _BadEscape:
        return None


@lru_cache(maxsize=1024)
def _escape_value(escape: bytes) -> bytes:
    code = escape.removeprefix(b"\\")
    if code in _NAMED_ESCAPES:
        return _NAMED_ESCAPES[code]
    if code.startswith(b"x") and len(code) > 1:
        value = int(code[1:], 16)
    elif code[:1] in b"01234567":
        value = int(code, 8)
    else:
        raise _BadEscape
    if value > 0xFF:
        raise _BadEscape
    return bytes([value])
