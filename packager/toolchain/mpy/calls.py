"""The Python half of the calls that only some models have, which becomes part of a model's native module.

Bytecode refers to its file's own table of names, so two compiled files cannot be joined. Instead
tools/build_board_module.py compiles each combination of calls ahead of time.
"""

import json
from collections.abc import Iterable
from functools import cache

from packager.files import FIRMWARE_DIR
from packager.image.calls import NATIVE_CALLS, Call

BYTECODE_PATH = FIRMWARE_DIR / "micropython" / "prebuilt" / "calls.json"


def combination_name(calls: Iterable[Call]) -> str:
    return " ".join(call.name for call in calls if call in NATIVE_CALLS)


def call_bytecode(calls: Iterable[Call]) -> bytes:
    """An .mpy file without its header and its last function, which is `call`. Empty where these calls need none."""
    name = combination_name(calls)
    return bytes.fromhex(_combinations()[name]) if name else b""


@cache
def _combinations() -> dict[str, str]:
    return json.loads(BYTECODE_PATH.read_text("utf-8"))
