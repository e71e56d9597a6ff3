"""Stack bounds from machine code, so that assembly and naked functions count like any other.

Two steps give a bound. A worklist data-flow analysis follows every path through one function, and finds the deepest
stack at each instruction and so at each call. The bound is then the longest path through the graph of calls. Both are
sound only while every branch's target and every change of the stack pointer stand in the code, and no function reaches
itself; anything else is refused.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from packager.toolchain.compiler import BuildError
from packager.toolchain.decode import riscv, thumb, x86
from packager.toolchain.decode.effect import Effect, Flow
from packager.toolchain.elf import Program, read_program

_DECODERS = {"arm": thumb.decode, "riscv": riscv.decode, "x86": x86.decode}
_MOST_VISITS = 16  # an instruction that keeps being reached with more on the stack is in a loop that pushes
_PROBLEMS = {
    Flow.INDIRECT: "calls or jumps through a register",
    Flow.UNKNOWN_FRAME: "moves the stack pointer by an unknown amount (a variable array, or alignment past the ABI's)",
}


def stack_bound(elf: Path, function: str) -> int:
    """The most stack that a call of `function` can take, without interrupts. Raises BuildError if nothing bounds it."""
    return CallGraph(read_program(elf)).bound(function)


@dataclass
class _Frame:
    """One function's own use of the stack."""

    deepest: int = 0
    calls: dict[int, int] = field(default_factory=dict)  # a callee's address: the most that is on the stack by then

    def note_call(self, callee: int, depth: int) -> None:
        self.calls[callee] = max(self.calls.get(callee, 0), depth)


class _Arrival(NamedTuple):
    """One way of reaching an instruction."""

    address: int
    depth: int
    guarded: int = 0  # how many instructions, from this one on, an IT block makes conditional


class CallGraph:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._decode = _DECODERS[program.family]
        self._frames: dict[int, _Frame] = {}

    def bound(self, function: str, never_calls: Mapping[int, Collection[int]] | None = None) -> int:
        """`never_calls` maps a function's address to those of callees that it is known not to reach."""
        if function not in self._program.symbols:
            raise BuildError(f"The program has no function {function}.")
        unreached = never_calls or {}
        bounds: dict[int, int] = {}

        def visit(address: int, callers: tuple[int, ...]) -> int:
            if address in callers:
                raise self._refusal(address, "is recursive")
            if address not in bounds:
                frame = self._frame(address)
                deepest = frame.deepest
                for callee, depth in frame.calls.items():
                    if callee not in unreached.get(address, ()):
                        deepest = max(deepest, depth + visit(callee, (*callers, address)))
                bounds[address] = deepest
            return bounds[address]

        return visit(self._program.symbols[function], ())

    def _frame(self, entry: int) -> _Frame:
        if entry not in self._frames:
            self._frames[entry] = self._walk(entry)
        return self._frames[entry]

    def _walk(self, entry: int) -> _Frame:
        """Follows every path through one function, again wherever it reaches an instruction with a deeper stack."""
        functions = self._program.functions
        size = functions[entry].size if entry in functions else 0
        body = range(entry, entry + size)
        frame = _Frame()
        depths: dict[int, int] = {}
        visits: Counter[int] = Counter()
        worklist = [_Arrival(entry, 0)]
        while worklist:
            arrival = worklist.pop()
            if arrival.address in depths and depths[arrival.address] >= arrival.depth:
                continue
            if arrival.address != entry and arrival.address in functions:  # a tail call
                frame.note_call(arrival.address, arrival.depth)
                continue
            depths[arrival.address] = arrival.depth
            visits[arrival.address] += 1
            if visits[arrival.address] > _MOST_VISITS:
                raise self._refusal(entry, "grows the stack in a loop")
            worklist += self._step(arrival, body, frame)
        return frame

    def _step(self, arrival: _Arrival, body: range, frame: _Frame) -> list[_Arrival]:
        """Notes in `frame` what one instruction does, and returns where the function may go next."""
        address, depth, guarded = arrival
        if callees := self._callees_in_register(body, address):
            for callee in callees:
                frame.note_call(callee, depth)
            return [_Arrival(address + 2, depth)]
        effect = self._effect(body.start, address)
        depth_after = depth + effect.grows
        target = address + effect.target
        following = address + effect.size
        frame.deepest = max(frame.deepest, depth_after)
        onward = []
        # A call into the function's own middle is a jump: Armv6-M has no other that goes far.
        if effect.flow is Flow.CALL and target not in body[1:]:
            frame.note_call(target, depth_after)
        elif effect.flow in (Flow.CALL, Flow.BRANCH, Flow.JUMP):
            onward.append(_Arrival(target, depth_after))
        if effect.flow is Flow.CALL:
            if self._call_may_return_to(following, body):
                onward.append(_Arrival(following, depth))
        elif guarded:  # it may have been skipped, even if it jumps or returns
            onward.append(_Arrival(following, max(depth, depth_after), guarded - 1))
        elif effect.flow in (Flow.NEXT, Flow.BRANCH):
            onward.append(_Arrival(following, depth_after, effect.guards))
        return onward

    def _call_may_return_to(self, address: int, body: range) -> bool:
        """A call that the function's end, constants or another function follow never comes back."""
        program = self._program
        return address != body.stop and address not in program.data_marks and address not in program.functions

    def _callees_in_register(self, body: range, address: int) -> list[int]:
        """To save bytes on Armv6-M, clang calls a function that it needs three times in a row through a register."""
        program = self._program
        if program.family != "arm" or not thumb.calls_register(program.binary, address - program.start):
            return []
        formed = thumb.formed_addresses(program.binary, body.start - program.start, body.stop - program.start)
        without_thumb_bit = (program.start + offset - 1 for offset in formed)
        return [callee for callee in without_thumb_bit if callee in program.functions]

    def _effect(self, entry: int, address: int) -> Effect:
        program = self._program
        if not 0 <= address - program.start < len(program.binary) or address in program.data_marks:
            raise self._refusal(entry, f"runs into something that is not code, at {address:#x}")
        effect = self._decode(program.binary, address - program.start)
        if effect.flow in _PROBLEMS:
            raise self._refusal(entry, f"{_PROBLEMS[effect.flow]}, at {address:#x}")
        return effect

    def _refusal(self, address: int, problem: str) -> BuildError:
        name = next((name for name, at in self._program.symbols.items() if at == address and name), hex(address))
        return BuildError(f"Nothing bounds the stack, because {name} {problem}.")
