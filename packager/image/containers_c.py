"""An image as C source, and users' text made safe for C."""

import re

from packager.image.reader import Image
from packager.target.model import Target

_BYTES_PER_LINE = 16
_LONGEST_PREFIX = 48


def c_identifier(name: str) -> str:
    """A lower-case prefix for a model's symbols and files."""
    words = "_".join(re.findall(r"[a-z0-9]+", name.lower()))[:_LONGEST_PREFIX].rstrip("_")
    return words if words[:1].isalpha() else f"model_{words}".rstrip("_")


def c_string(text: str) -> str:
    """A literal in which nothing can end the string, a comment or a line, or form a trigraph."""
    return '"' + "".join(map(_escaped, text.encode(errors="replace"))) + '"'


def _escaped(byte: int) -> str:
    """In octal, which takes three digits at most. A hexadecimal escape would swallow the digits after it."""
    character = chr(byte)
    is_safe = " " <= character <= "~" and character not in '"\\?*'
    return character if is_safe else f"\\{byte:03o}"


def _initializer_line(data: bytes) -> str:
    return "    0x" + data.hex(" ").replace(" ", ", 0x") + ",\n"


def image_source(image: Image, target: Target, prefix: str) -> str:
    data = image.data
    rows = "".join(_initializer_line(data[at : at + _BYTES_PER_LINE]) for at in range(0, len(data), _BYTES_PER_LINE))
    # Declared first, because C++ would keep the constants to this file.
    return f"""/* An image for {target.name}, written by mcupack. Its arena takes {image.arena_bytes} bytes. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif
extern const uint8_t {prefix}_image[{len(data)}];
extern const uint32_t {prefix}_image_bytes;
#ifdef __cplusplus
}}
#endif

const uint32_t {prefix}_image_bytes = {len(data)};

__attribute__((aligned({target.alignment}))) const uint8_t {prefix}_image[{len(data)}] = {{
{rows}}};
"""
