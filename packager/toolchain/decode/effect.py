"""What one instruction means to the stack analysis."""

from enum import Enum, auto
from typing import NamedTuple


class Flow(Enum):
    NEXT = auto()
    BRANCH = auto()  # to the target, or on
    JUMP = auto()
    CALL = auto()
    END = auto()  # a return or a trap
    INDIRECT = auto()  # a call or jump through a register or a table
    UNKNOWN_FRAME = auto()  # moves the stack pointer by an amount that the code does not state


class Effect(NamedTuple):
    size: int
    flow: Flow = Flow.NEXT
    target: int = 0  # in bytes from this instruction
    grows: int = 0  # bytes taken from the stack, or given back if negative; for a call, only while it lasts
    guards: int = 0  # how many of the following instructions it makes conditional


def halfword(code: bytes, at: int) -> int:
    return int.from_bytes(code[at : at + 2], "little")
