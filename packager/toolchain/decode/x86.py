"""x86-64, built with no red zone."""

import re

import capstone

from packager.toolchain.decode.effect import Effect, Flow

_DISASSEMBLER = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
_LONGEST_INSTRUCTION = 15
_WORD_BYTES = 8
_ORIGIN = 1 << 32  # keeps the targets of backward branches positive
_NUMBER = re.compile(r"-?(0x[0-9a-f]+|\d+)")
_STEP = re.compile(r"\[rsp (?P<sign>[+-]) (?P<amount>0x[0-9a-f]+|\d+)\]")


def decode(code: bytes, at: int) -> Effect:
    for _, size, name, operands in _DISASSEMBLER.disasm_lite(code[at : at + _LONGEST_INSTRUCTION], _ORIGIN, 1):
        return _effect(size, name, operands)
    return Effect(1, Flow.UNKNOWN_FRAME)


def _effect(size: int, name: str, operands: str) -> Effect:
    if name in ("ret", "ud2", "int3"):
        return Effect(size, Flow.END)
    if name == "call" or name.startswith("j"):
        if not _NUMBER.fullmatch(operands):
            return Effect(size, Flow.INDIRECT)
        target = int(operands, 0) - _ORIGIN
        if name == "call":
            return Effect(size, Flow.CALL, target, grows=_WORD_BYTES)  # the return address
        return Effect(size, Flow.JUMP if name == "jmp" else Flow.BRANCH, target)
    destination, _, source = operands.partition(", ")
    if destination == "rsp" or name == "leave":
        return _stack_adjustment(size, name, source)
    return Effect(size, grows={"push": _WORD_BYTES, "pop": -_WORD_BYTES}.get(name, 0))


def _stack_adjustment(size: int, name: str, source: str) -> Effect:
    if name == "sub" and _NUMBER.fullmatch(source):
        return Effect(size, grows=int(source, 0))
    if name == "add" and _NUMBER.fullmatch(source):
        return Effect(size, grows=-int(source, 0))
    step = _STEP.fullmatch(source)
    if name == "lea" and step:  # which the compiler uses where it must keep the flags
        return Effect(size, grows=-int(step["sign"] + step["amount"], 0))
    return Effect(size, Flow.UNKNOWN_FRAME)
