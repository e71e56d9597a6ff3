"""Writes the loader's C header and the tables of docs/protocol.md from packager/deploy/loader/protocol.py.

Run `python -m tools.generate_protocol` after changing that file. A test fails while either is stale.
"""

import ctypes
import textwrap
from collections.abc import Iterable
from pathlib import Path

from packager.deploy.loader import protocol
from packager.deploy.loader.protocol import QUERIES, Ability, Command, FailureReply, RuntimeStatus, Status, WireRecord
from packager.files import FIRMWARE_DIR
from packager.image import slot
from tools.generating import ROOT, markdown_table, snake_case, write_files

HEADER = FIRMWARE_DIR / "loader" / "loader_protocol.h"
MANUAL = ROOT / "docs" / "protocol.md"

Record = type[ctypes.Structure] | type[ctypes.LittleEndianStructure]

_CONSTANTS = {
    "PROTOCOL_VERSION": protocol.VERSION,
    "BLOCK_BYTES": protocol.BLOCK_BYTES,
    "ERASE_STRIDE_BYTES": protocol.ERASE_STRIDE_BYTES,
    "SUMMED_BYTES": protocol.SUMMED_BYTES,
    "SUM_MULTIPLIER": protocol.SUM_MULTIPLIER,
    "RESULT_BYTES": protocol.RESULT_BYTES,
    "REPLY": protocol.REPLY,
    "NO_SLOT": protocol.NO_SLOT,
    "ANY_CORE": protocol.ANY_CORE,
    "LABEL_MAGIC": int.from_bytes(slot.LABEL_MAGIC, "little"),
    "PROGRAMMED_GENERATION": slot.PROGRAMMED_GENERATION,
}
_C_TYPES: dict[type, str] = {
    ctypes.c_char: "char",
    ctypes.c_uint8: "uint8_t",
    ctypes.c_uint16: "uint16_t",
    ctypes.c_uint32: "uint32_t",
}


def _header_text() -> str:
    records: list[Record] = [slot.SlotLabel, *WireRecord.__subclasses__()]
    requests = [command.request for command in Command]
    answers = [command.reply for command in QUERIES]
    results = [command.reply for command in Command if command not in QUERIES]
    sections = [
        "/* Generated from packager/deploy/loader/protocol.py by tools/generate_protocol.py. */\n"
        "#ifndef MPK_LOADER_PROTOCOL_H\n"
        "#define MPK_LOADER_PROTOCOL_H",
        "#include <stdbool.h>\n#include <stdint.h>",
        '#include "runtime.h"',
        "\n".join(f"#define MPK_{name} {_literal(value)}" for name, value in _CONSTANTS.items()),
        _enum(f"MPK_COMMAND_{command.name} = {command.value}, /* {command.meaning} */" for command in Command),
        _enum(f"MPK_{status.name} = {status.value}, /* {status.meaning} */" for status in Status),
        _enum(f"MPK_ABILITY_{ability.name} = {ability.value}," for ability in Ability),
        *map(_struct, records),
        "/* What follows a frame's head. There is room for an offset, a block and the frame's CRC-32. */\n"
        + _union("payload", "uint8_t bytes[4 + MPK_BLOCK_BYTES + 4];", [*requests, *answers]),
        "/* The reply to a command that changes something. */\n"
        + _union("result", "uint8_t bytes[MPK_RESULT_BYTES];", [*results, FailureReply]),
        _is_query_function(),
        _request_bytes_function(),
        "\n".join(_check(f"size_of_{snake_case(record.__name__)}", _size_condition(record)) for record in records),
        "\n".join(_check(f"status_{it.name.lower()}", f"MCUPACK_{it.name} == {it.value}") for it in RuntimeStatus),
        "#endif\n",
    ]
    return "\n\n".join(sections)


def _literal(value: int) -> str:
    return f"{value}u" if value < 0x10000 else f"0x{value:08X}u"


def _c_type(kind: type) -> str:
    return _C_TYPES.get(kind) or f"mpk_{snake_case(kind.__name__)}"


def _block(opening: str, lines: Iterable[str], closing: str) -> str:
    return "\n".join([opening, *(f"    {line}" for line in lines), closing])


def _enum(members: Iterable[str]) -> str:
    return _block("enum {", members, "};")


def _struct(record: Record) -> str:
    members = []
    for name, kind, *_ in record._fields_:
        if issubclass(kind, ctypes.Array):
            members.append(f"{_c_type(kind._type_)} {name}[{kind._length_}];")  # type: ignore[arg-type]
        else:
            members.append(f"{_c_type(kind)} {name};")
    text = _block("typedef struct {", members, f"}} {_c_type(record)};")
    if not record.__doc__:
        return text
    return textwrap.fill(f"/* {record.__doc__} */", width=120, subsequent_indent="   ") + "\n" + text


def _union(name: str, first_member: str, records: Iterable[Record | None]) -> str:
    members = [f"{_c_type(record)} {snake_case(record.__name__)};" for record in dict.fromkeys(records) if record]
    return _block("typedef union {", [first_member, *members], f"}} mpk_{name};")


def _is_query_function() -> str:
    cases = [f"case MPK_COMMAND_{command.name}:" for command in QUERIES]
    body = ["switch (command) {", *cases, "    return true;", "}", "return false;"]
    return "/* Whether the command only looks. */\n" + _block(
        "static inline bool mpk_is_query(uint32_t command) {", body, "}"
    )


def _request_bytes_function() -> str:
    body = ["switch (command) {"]
    for command in Command:
        size = f"sizeof({_c_type(command.request)})" if command.request else "0"
        body.append(f"case MPK_COMMAND_{command.name}: return {size};")
    body += ["}", "return UINT32_MAX;"]
    comment = "/* The shortest payload that the command takes. No frame is long enough for an unknown command. */\n"
    return comment + _block("static inline uint32_t mpk_request_bytes(uint32_t command) {", body, "}")


def _size_condition(record: Record) -> str:
    return f"sizeof({_c_type(record)}) == {ctypes.sizeof(record)}"


def _check(name: str, condition: str) -> str:
    return f"MPK_STATIC_ASSERT({name}, {condition});"


def _manual_text() -> str:
    commands = [(f"{it.value} {it.name}", _fields(it.request), _fields(it.reply), it.meaning) for it in Command]
    statuses = [(f"{it.value} {it.name}", it.meaning) for it in Status]
    text = MANUAL.read_text("utf-8")
    text = _with_table(text, markdown_table(["Command", "Request", "Reply", "What it does"], commands))
    return _with_table(text, markdown_table(["Status", "Meaning"], statuses))


def _with_table(text: str, table: str) -> str:
    """In place of the one that has the same headings."""
    headings = table.splitlines(keepends=True)[0]
    before, rest = text.split(headings)
    _, after = rest.split("\n\n", 1)
    return f"{before}{table}\n{after}"


def _fields(record: Record | None) -> str:
    """A field is one word, unless it gives its size."""
    described = []
    for name, kind, *_ in record._fields_ if record else ():
        size = "" if kind is ctypes.c_uint32 else f" ({ctypes.sizeof(kind)} bytes)"
        described.append(f"`{name}`{size}")
    return ", ".join(described)


def generated_files() -> dict[Path, str]:
    return {HEADER: _header_text(), MANUAL: _manual_text()}


if __name__ == "__main__":
    write_files(generated_files())
