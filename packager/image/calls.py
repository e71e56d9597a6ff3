"""What a program may call on some models only. A verdict counts a call's code and stack for the models that it serves.

To add one, list it below. Its C functions go in a file of their own in firmware_stubs/runtime/. For MicroPython, give
it an operation, write `mpk_call_NAME` in firmware_stubs/micropython/calls/NAME.c, and run `tools.build_board_module`;
mcupack.py then knows the operation as `_CALL_NAME`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from packager.graph.meaning import Meaning


@dataclass(frozen=True)
class Call:
    name: str
    serves: Callable[[Meaning], bool]
    functions: tuple[str, ...]  # of the runtime's public C API
    operation: int | None = None  # of MicroPython's native code: from 32 up, and part of the stored format


CALLS: tuple[Call, ...] = (
    Call("top", lambda meaning: bool(meaning.labels), ("mcupack_label", "mcupack_top", "mcupack_set_real")),
    Call("push", lambda meaning: meaning.stream is not None, ("mcupack_push", "mcupack_push_int16"), operation=36),
)

NATIVE_CALLS = tuple(call for call in CALLS if call.operation is not None)


def calls_for(meaning: Meaning) -> tuple[Call, ...]:
    return tuple(call for call in CALLS if call.serves(meaning))
