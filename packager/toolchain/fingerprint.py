"""Fingerprints of C and assembly that follow the code alone, so that a comment or a reformatting rebuilds nothing.

A file is reduced to its tokens, as in the first three phases of translation (C99 5.1.1.2): continued lines are joined,
each comment becomes a space, and spaces only part tokens. Files with the same tokens compile to the same machine code,
because the device code holds no debug information and no line numbers.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from packager.toolchain.cache import FileStamp, digest, file_stamp

_QUOTED = r""" "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' """
_QUOTED_OR_COMMENT = re.compile(rf"(?P<quoted>{_QUOTED}) | //[^\n]* | /\*.*?\*/", re.VERBOSE | re.DOTALL)
_C_TOKEN = re.compile(
    rf"""
      L?(?:{_QUOTED})
    | \.?\d(?:[eEpP][+-]|[\w.])*    # a number
    | \w+
    | <<=? | >>=? | -> | \+\+ | -- | && | \|\| | \#\# | \.\.\. | [-+*/%&|^<>=!]=
    | \S
    """,
    re.VERBOSE,
)
# `#define F(x)` and `#define F (x)` differ by a space alone, so this start of a line counts as one token.
_MACRO_WITH_PARAMETERS = re.compile(r"\s*#\s*define\s+(\w+)\(")
_ASSEMBLY_WORD = re.compile(rf"(?:{_QUOTED}|\S)+", re.VERBOSE)
_INCLUDE = re.compile(r'^\s*[#.]\s*include\s*["<]([^">\n]+)[">]', re.MULTILINE)


@dataclass(frozen=True)
class _ScannedFile:
    fingerprint: str
    includes: list[str]


def code_fingerprint(source: Path, include_dirs: Sequence[Path] = ()) -> str:
    """Of a source and all that it may include. Conditions are ignored, which at worst costs a needless build."""
    is_assembly = source.suffix == ".S"
    folders = [str(folder) for folder in include_dirs]
    files = [str(source)]
    fingerprints = []
    for file in files:  # which grows as headers are found
        scanned = _scan(file_stamp(file), is_assembly)
        fingerprints.append(scanned.fingerprint)
        for name in scanned.includes:
            header = _find_header(name, [os.path.dirname(file), *folders])
            if header and header not in files:
                files.append(header)
    return digest(fingerprints)


def bare_code(text: str, is_assembly: bool) -> str:
    """The same program with no comments, and with its spacing made uniform."""
    joined = text.replace("\\\n", "")
    uncommented = _QUOTED_OR_COMMENT.sub(lambda match: match["quoted"] or " ", joined)
    lines = [line for line in uncommented.split("\n") if line.strip()]
    if is_assembly:  # where the end of a line ends a statement, and a space may part two arguments of a macro
        return "\n".join(" ".join(_ASSEMBLY_WORD.findall(line)) for line in lines)
    return " ".join(map(_bare_c_line, lines))


def _bare_c_line(line: str) -> str:
    """Only a preprocessor directive keeps a line to itself."""
    if macro := _MACRO_WITH_PARAMETERS.match(line):
        return f"\n#define {macro[1]}({_spaced_tokens(line[macro.end() :])}\n"
    if _INCLUDE.match(line):  # <stdint.h> is one name
        return f"\n{line.strip()}\n"
    if line.lstrip().startswith("#"):
        return f"\n{_spaced_tokens(line)}\n"
    return _spaced_tokens(line)


def _spaced_tokens(line: str) -> str:
    return " ".join(_C_TOKEN.findall(line))


@lru_cache(maxsize=4096)
def _scan(stamp: FileStamp, is_assembly: bool) -> _ScannedFile:
    code = bare_code(Path(stamp.path).read_text("utf-8"), is_assembly)
    return _ScannedFile(digest(code), _INCLUDE.findall(code))


def _find_header(name: str, folders: list[str]) -> str | None:
    """None for the compiler's own headers, which its version stands for."""
    for folder in folders:
        path = os.path.normpath(os.path.join(folder, name))
        if os.path.isfile(path):
            return path
    return None
