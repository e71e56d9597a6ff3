"""Counts the instructions, cycles and stack of one call in Unicorn, layer by layer."""

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import unicorn

from packager.emulator.cpu import REGISTERS, run_cpu
from packager.emulator.cycles import timing_for
from packager.emulator.runtime_view import RuntimeView
from packager.errors import DeviceError
from packager.target.cores import Core
from packager.toolchain.decode import riscv, thumb
from packager.toolchain.decode.effect import halfword

COUNTED_FUNCTIONS = ("mcupack_run", "mpk_push", "mpk_feed_stored")  # a trimmed loader may have only the first

_PAINT = 0xC5A7D3B9
_TRACE_LENGTH = 1 << 16
_SIZE_SPAN = 1 << 16  # the trace holds each block as one number, for speed: its address times this, plus its bytes
_CALLER = 0  # stands in the trace for where the call returns to


@dataclass(frozen=True)
class Count:
    """A layer's share runs from the start of each of its steps to the start of the next step, so the shares add up."""

    instructions: int
    stack_used: int
    layer_instructions: tuple[int, ...]  # in the image's order; empty where the call ran no layer
    cycles: int | None = None  # an estimate, for the cores that packager.emulator.cycles knows
    layer_cycles: tuple[int, ...] | None = None

    def plus(self, earlier: "Count | None") -> "Count":
        """Both calls together. One that ran no layer counts towards the first, which takes a stream's readings."""
        if earlier is None:
            return self
        counts = (earlier, self)
        total = Count(
            instructions=earlier.instructions + self.instructions,
            stack_used=max(earlier.stack_used, self.stack_used),
            layer_instructions=_summed(count.layer_instructions or (count.instructions,) for count in counts),
        )
        if earlier.cycles is None or self.cycles is None:
            return total
        layer_cycles = _summed(count.layer_cycles or (count.cycles or 0,) for count in counts)
        return replace(total, cycles=earlier.cycles + self.cycles, layer_cycles=layer_cycles)

    def mean_of(self, results: int) -> "Count":
        """For one of so many results."""
        layer_instructions = tuple(round(total / results) for total in self.layer_instructions)
        mean = Count(sum(layer_instructions), self.stack_used, layer_instructions)
        if self.layer_cycles is None:
            return mean
        layer_cycles = tuple(round(total / results) for total in self.layer_cycles)
        return replace(mean, cycles=sum(layer_cycles), layer_cycles=layer_cycles)


def _summed(rows: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(map(sum, zip_longest(*rows, fillvalue=0)))


def count_call(cpu: unicorn.Uc, core: Core, run_layout: int, stack_floor: int, seconds: float = 0) -> Count:
    """Runs the call at whose first instruction the CPU is stopped, and leaves it stopped at the return address.

    `run_layout` is the address of mpk_run_layout. Memory from `stack_floor` up to the stack pointer is overwritten.
    Call this between runs, not from a hook. It takes about a microsecond for each branch that the code executes.
    """
    registers = REGISTERS[core.family]
    start = cpu.reg_read(registers.pc)
    return_address = cpu.reg_read(registers.link) & ~registers.code_bit
    # The free stack is painted, and the lowest word that loses its paint shows how deep the call went.
    stack_top = cpu.reg_read(registers.sp)
    free_words = (stack_top - stack_floor) // 4
    painted = stack_top - 4 * free_words
    cpu.mem_write(painted, _PAINT.to_bytes(4, "little") * free_words)
    tally = _Tally(cpu, core)
    hooks = [
        cpu.hook_add(unicorn.UC_HOOK_BLOCK, tally.enter_block),
        cpu.hook_add(unicorn.UC_HOOK_CODE, tally.enter_step, None, run_layout, run_layout),
    ]
    try:
        stopped_at = run_cpu(cpu, core, start, return_address, seconds)
    finally:
        for hook in hooks:
            cpu.hook_del(hook)
        cpu.ctl_flush_tb()
    if stopped_at != return_address:
        raise DeviceError(f"The emulated CPU stopped at {stopped_at:#010x}, before the counted call returned.")
    touched = np.flatnonzero(np.frombuffer(cpu.mem_read(painted, 4 * free_words), "<u4") != _PAINT)
    used_words = free_words - int(touched[0]) if touched.size else 0
    return tally.finish(stack_used=4 * used_words)


class _BlockCost(NamedTuple):
    instructions: int
    cycles: int  # without what a branch at its end adds


class _Tally:
    """The hook only notes each block of straight code. Blocks are priced in batches, and each kind once."""

    def __init__(self, cpu: unicorn.Uc, core: Core) -> None:
        self._cpu = cpu
        self._core = core
        self._timing = timing_for(core)
        self._runtime = RuntimeView(lambda address: int.from_bytes(cpu.mem_read(address, 4), "little"))
        self._trace = array("Q")
        self._costs: dict[int, _BlockCost] = {}
        self._layer = 0  # the few instructions before the first step go to the first layer
        self._layer_count = 0
        self._instructions: Counter[int] = Counter()  # by layer
        self._cycles: Counter[int] = Counter()

    def enter_block(self, cpu: unicorn.Uc, address: int, size: int, data: None) -> None:
        trace = self._trace
        trace.append(address * _SIZE_SPAN + size)
        if len(trace) > _TRACE_LENGTH:
            self._settle()

    def enter_step(self, cpu: unicorn.Uc, address: int, size: int, data: None) -> None:
        self._settle()
        step = cpu.reg_read(REGISTERS[self._core.family].arguments[0])
        layers = self._runtime.layer_addresses(self._runtime.arena_of_step(step))
        self._layer = layers.index(self._runtime.layer_of_step(step))
        self._layer_count = len(layers)

    def finish(self, stack_used: int) -> Count:
        self._trace.append(_CALLER)
        self._settle()
        layers = range(self._layer_count)
        count = Count(self._instructions.total(), stack_used, tuple(self._instructions[layer] for layer in layers))
        if self._timing is None:
            return count
        return replace(count, cycles=self._cycles.total(), layer_cycles=tuple(self._cycles[layer] for layer in layers))

    def _settle(self) -> None:
        """Charges all blocks but the last, of which it is not yet known whether it branches."""
        trace = np.array(self._trace, np.int64)
        del self._trace[:-1]
        blocks, repeats = np.unique(trace[:-1], return_counts=True)
        for block, times in zip(blocks.tolist(), repeats.tolist(), strict=True):
            if block not in self._costs:
                self._costs[block] = self._cost_of(block)
            self._instructions[self._layer] += times * self._costs[block].instructions
            self._cycles[self._layer] += times * self._costs[block].cycles
        if self._timing:
            addresses, sizes = np.divmod(trace, _SIZE_SPAN)
            ends = addresses + sizes
            taken_branches = int(np.count_nonzero(ends[:-1] != addresses[1:]))
            self._cycles[self._layer] += taken_branches * self._timing.refill

    def _cost_of(self, block: int) -> _BlockCost:
        address, size = divmod(block, _SIZE_SPAN)
        code = bytes(self._cpu.mem_read(address, size))
        is_wide = thumb.is_wide if self._core.family == "arm" else riscv.is_wide
        instructions = 0
        offset = 0
        while offset < len(code):
            instructions += 1
            offset += 4 if is_wide(halfword(code, offset)) else 2
        return _BlockCost(instructions, self._timing.straight_cycles(code) if self._timing else 0)
