"""Counts the instructions, cycles and stack of one call in Unicorn, layer by layer."""

from array import array
from collections import Counter
from dataclasses import dataclass

import numpy as np
import unicorn

from packager.emulator.cpu import REGISTERS, run_cpu
from packager.emulator.cycles import timing_for
from packager.errors import DeviceError
from packager.image import schema
from packager.target.cores import Core
from packager.toolchain.decode import riscv, thumb
from packager.toolchain.decode.effect import halfword

_PAINT = 0xC5A7D3B9
_TRACE_LENGTH = 1 << 16
_LAYERS_FIELD = schema.ImageField.LAYERS
_LAYER_BYTES = schema.LAYER.itemsize


@dataclass(frozen=True)
class Count:
    """A layer's share runs from the start of each of its steps to the start of the next step, so the shares add up."""

    instructions: int
    stack_used: int
    layer_instructions: tuple[int, ...]  # in the image's order; empty where the call ran no layer
    cycles: int | None = None  # an estimate, for the cores that packager.emulator.cycles knows
    layer_cycles: tuple[int, ...] | None = None


def count_call(cpu: unicorn.Uc, core: Core, run_layout: int, stack_floor: int, seconds: float = 0) -> Count:
    """Runs the call at whose first instruction the CPU is stopped, and leaves it stopped at the return address.

    `run_layout` is the address of mpk_run_layout. Memory from `stack_floor` up to the stack pointer is overwritten.
    Call this between runs, not from a hook. It takes about a microsecond for each branch that the code executes.
    """
    registers = REGISTERS[core.family]
    start, top, back = (cpu.reg_read(number) for number in (registers.pc, registers.sp, registers.link))
    back &= ~registers.code_bit
    words = (top - stack_floor) // 4
    cpu.mem_write(top - 4 * words, _PAINT.to_bytes(4, "little") * words)
    tally = _Tally(cpu, core)
    hooks = [
        cpu.hook_add(unicorn.UC_HOOK_BLOCK, tally.enter_block),
        cpu.hook_add(unicorn.UC_HOOK_CODE, tally.enter_step, None, run_layout, run_layout),
    ]
    try:
        stopped_at = run_cpu(cpu, core, start, back, seconds)
    finally:
        for hook in hooks:
            cpu.hook_del(hook)
        cpu.ctl_flush_tb()
    if stopped_at != back:
        raise DeviceError(f"The emulated CPU stopped at {stopped_at:#010x}, before the counted call returned.")
    touched = np.flatnonzero(np.frombuffer(cpu.mem_read(top - 4 * words, 4 * words), "<u4") != _PAINT)
    return tally.finish(4 * (words - int(touched[0])) if touched.size else 0)


class _Tally:
    """The hook only notes each block of straight code. Blocks are priced in batches, and each kind once."""

    def __init__(self, cpu: unicorn.Uc, core: Core) -> None:
        self._cpu = cpu
        self._core = core
        self._timing = timing_for(core)
        self._trace = array("Q")  # a block's address << 16 | its bytes
        self._prices: dict[int, tuple[int, int]] = {}
        self._layer = 0  # the few instructions before the first step go to the first layer
        self._layer_count = 0
        self._instructions: Counter[int] = Counter()
        self._cycles: Counter[int] = Counter()

    def enter_block(self, cpu: unicorn.Uc, address: int, size: int, data: None) -> None:
        trace = self._trace
        trace.append(address << 16 | size)
        if len(trace) > _TRACE_LENGTH:
            self._settle()

    def enter_step(self, cpu: unicorn.Uc, address: int, size: int, data: None) -> None:
        self._settle()
        step = cpu.reg_read(REGISTERS[self._core.family].arguments[0])
        # An mpk_step starts with the arena and the layer; the arena, with the image and the offsets of its fields.
        arena, layer = self._word(step), self._word(step + 4)
        layers = self._word(arena) + self._word(arena + 4 + 4 * _LAYERS_FIELD)
        self._layer = (layer - layers) // _LAYER_BYTES
        self._layer_count = self._word(layers - 4)

    def finish(self, stack_used: int) -> Count:
        self._trace.append(0)  # stands for the caller
        self._settle()
        instructions, cycles = (
            tuple(each[layer] for layer in range(self._layer_count)) for each in (self._instructions, self._cycles)
        )
        estimate = (self._cycles.total(), cycles) if self._timing else (None, None)
        return Count(self._instructions.total(), stack_used, instructions, *estimate)

    def _word(self, address: int) -> int:
        return int.from_bytes(self._cpu.mem_read(address, 4), "little")

    def _settle(self) -> None:
        """Charges all blocks but the last, of which it is not yet known whether it branches."""
        trace = np.array(self._trace, np.int64)
        del self._trace[:-1]
        blocks = trace[:-1]
        for block, times in zip(*(each.tolist() for each in np.unique(blocks, return_counts=True)), strict=True):
            if block not in self._prices:
                self._prices[block] = self._price(bytes(self._cpu.mem_read(block >> 16, block & 0xFFFF)))
            self._instructions[self._layer] += times * self._prices[block][0]
            self._cycles[self._layer] += times * self._prices[block][1]
        if self._timing:
            taken = np.count_nonzero((blocks >> 16) + (blocks & 0xFFFF) != trace[1:] >> 16)
            self._cycles[self._layer] += int(taken) * self._timing.refill

    def _price(self, code: bytes) -> tuple[int, int]:
        is_wide = thumb.is_wide if self._core.family == "arm" else riscv.is_wide
        instructions = at = 0
        while at < len(code):
            instructions += 1
            at += 4 if is_wide(halfword(code, at)) else 2
        return instructions, self._timing.straight_cycles(code) if self._timing else 0
