"""What `predict_real` adds to `run` on a Pico, in instructions of the native code. Exits with 1 where a goal is missed.

The code is that which a push sends, on an emulated Cortex-M0+, with a list and an array as MicroPython lays them out.
The interpreter's own work on the few lines of Python around it is not counted.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from packager.deploy.micropython.native_interface import SESSION_BYTES, NativeOperation
from packager.emulator.counting import count_call
from packager.emulator.cpu import REGISTERS, make_cpu
from packager.graph.fixed_point import dequantize
from packager.image.reader import Image
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.sizes import round_up
from packager.target.catalog import load_target
from packager.toolchain.elf import read_program
from packager.toolchain.mpy.native import link_native
from tools.benchmarks.cases import BenchmarkCase
from tools.benchmarks.command_line import add_goals_flag, benchmark_parser
from tools.benchmarks.results import Goals, MarkdownTable

TARGET = "pico-micropython"
CASES = ("kws_int8", "resnet_int8", "vww_int8", "ad01_int8")
MOST_ADDED = {"kws_int8": 0.03}

_CODE = 0x100000
_HEAP = 0x20000000
_HEAP_BYTES = 4 << 20
_STACK_BYTES = 4096
# Any addresses serve as types. These are in the order of _TYPES in mcupack.py.
_TYPES = _LIST, _TUPLE, _BYTES, _BYTEARRAY, _ARRAY, _MEMORYVIEW, _FLOAT = range(4, 32, 4)


def _small_int(value: int) -> int:
    """As MicroPython holds it in a word, whose lowest bit tells it from a pointer."""
    return 2 * value + 1


class NativeModel:
    """An opened model. firmware_stubs/micropython/sequence.c describes the objects."""

    def __init__(self, image: Image) -> None:
        self._core = load_target(TARGET).core
        self._program = read_program(link_native(self._core, image.layouts, _CODE))
        self._cpu = make_cpu(self._core)
        self._cpu.mem_map(_CODE, 1 << 20)
        self._cpu.mem_write(_CODE, self._program.binary)
        self._cpu.mem_map(_HEAP, _HEAP_BYTES)
        self._free = _HEAP + _STACK_BYTES
        self._types = self._words(_TUPLE, len(_TYPES) + 1, *_TYPES, _small_int(4))
        session = struct.pack("<4I", self._store(image.data), 0, len(image.data), 0)
        self._session = self._store(session + bytes(SESSION_BYTES + image.arena_bytes))
        self._arena_bytes = image.arena_bytes
        self.count(NativeOperation.OPEN, image.arena_bytes)

    def _store(self, content: bytes) -> int:
        address = self._free
        self._cpu.mem_write(address, content)
        self._free += round_up(len(content), 8)
        return address

    def _words(self, *words: int) -> int:
        return self._store(struct.pack(f"<{len(words)}I", *words))

    def array(self, values: Sequence[float]) -> int:
        return self._words(_ARRAY, ord("f"), len(values), self._store(np.asarray(values, "<f4").tobytes()))

    def list(self, values: Sequence[float]) -> int:
        items = [self._store(struct.pack("<If", _FLOAT, value)) for value in values]
        return self._words(_LIST, len(items), len(items), self._words(*items))

    def arena(self) -> bytes:
        return bytes(self._cpu.mem_read(self._session + SESSION_BYTES, self._arena_bytes))

    def floats_of(self, array: int) -> bytes:
        count, items = struct.unpack("<2I", self._cpu.mem_read(array + 8, 8))
        return bytes(self._cpu.mem_read(items, 4 * count))

    def count(self, operation: NativeOperation, argument: int = 0, sequence: int = 0) -> int:
        """The instructions of one call, which must succeed."""
        numbers = (self._session >> 16, self._session & 0xFFFF, operation, argument)
        registers = REGISTERS[self._core.family]
        self._cpu.reg_write(registers.arguments[3], self._words(*map(_small_int, numbers), sequence, 0, self._types))
        self._cpu.reg_write(registers.sp, _HEAP + _STACK_BYTES)
        self._cpu.reg_write(registers.link, _HEAP | registers.code_bit)
        self._cpu.reg_write(registers.pc, _CODE | registers.code_bit)
        counted = count_call(self._cpu, self._core, self._program.symbols["mpk_run_layout"], _HEAP)
        assert self._cpu.reg_read(registers.arguments[0]) == _small_int(0), f"{operation.name} failed"
        return counted.instructions


@dataclass(frozen=True)
class RealValueCosts:
    """In instructions."""

    run: int
    added_for_list: int
    added_for_array: int


def measure(case: BenchmarkCase) -> RealValueCosts:
    """The results are checked."""
    image = write_image(Planner(case.graph, load_target(TARGET).core.isa).default())
    values = dequantize(case.inputs[0], image.inputs[0]).ravel().tolist()
    model = NativeModel(image)
    from_array = model.count(NativeOperation.SET_REAL, 0, model.array(values))
    as_from_array = model.arena()
    model.count(NativeOperation.SET_REAL, 0, model.array(values[::-1]))  # so that the list has to write the input again
    from_list = model.count(NativeOperation.SET_REAL, 0, model.list(values))
    assert model.arena() == as_from_array, "a list and an array give the same input"
    run = model.count(NativeOperation.START)
    results = model.array([0] * image.outputs[0].size)
    reading = model.count(NativeOperation.GET_REAL, len(image.inputs), results)
    assert model.floats_of(results) == dequantize(case.expected[0], image.outputs[0]).tobytes()
    return RealValueCosts(run, added_for_list=from_list + reading, added_for_array=from_array + reading)


def main() -> None:
    parser = benchmark_parser(__doc__)
    add_goals_flag(parser)
    options = parser.parse_args()
    goals = Goals()
    table = MarkdownTable(["Model", "`run`", "Added for a list", "Share", "Added for an array", "Share"])
    for name in MOST_ADDED if options.goals else CASES:
        costs = measure(options.cases.load(name))
        list_share = costs.added_for_list / costs.run
        array_share = costs.added_for_array / costs.run
        for_list = (costs.added_for_list, f"{list_share:.2%}")
        for_array = (costs.added_for_array, f"{array_share:.2%}")
        table.row(f"`{name}`", costs.run, *for_list, *for_array)
        if name in MOST_ADDED:
            goals.at_most(f"The share that predict_real adds to {name}", max(list_share, array_share), MOST_ADDED[name])
    goals.conclude()


if __name__ == "__main__":
    main()
