"""Runs the very .mpy file that a push sends on an emulated core, loading and calling it as MicroPython would."""

import io
import struct
from dataclasses import astuple

import numpy as np

from packager.deploy.micropython.files import native_file
from packager.deploy.micropython.native_interface import SESSION_BYTES, FramePhase, NativeOperation, PushPhase
from packager.device.arena import read_outputs
from packager.emulator.cpu import REGISTERS, make_cpu, run_cpu
from packager.image.calls import calls_for
from packager.reference.samples import split_samples, stack_samples
from packager.sizes import round_up
from packager.toolchain.mpy.file import write_mpy
from packager.toolchain.mpy.native import native_code
from packager.toolchain.xtensa import RESET_ADDRESS, RESET_BYTES
from tests.support.outside import require_program
from tools.bare.xtensa import run_memory

CALL_BYTES = 28  # a row of the table of calls: the seven arguments of the native function
STACK_BYTES = 4096
STACK_PAINT = 0xA5
# RISC-V's RAM lies where an address does not fit a small int.
BASES = {"arm": 0x20000000, "riscv": 0x80000000, "xtensa": RESET_ADDRESS}


def read_number(stream):
    value = 0
    while True:
        byte = stream.read(1)[0]
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value


class Memory:
    def __init__(self, base, start=b""):
        self.base, self.content = base, bytearray(start)

    def add(self, data):
        """Aligned no better than MicroPython's heap. On a new page, since emulators crawl on writes beside code."""
        self.content += bytes(-len(self.content) % 4096 + 16) + data
        return self.base + len(self.content) - len(data)

    def write(self, address, data):
        self.content[address - self.base : address - self.base + len(data)] = data

    def read(self, address, count):
        return bytes(self.content[address - self.base :][:count])


def load_mpy(content, memory):
    """Returns the address of the file's one function."""
    stream = io.BytesIO(content[4:])
    names, _ = read_number(stream), read_number(stream)
    for _ in range(names):
        stream.read((read_number(stream) >> 1) + 1)
    stream.read(read_number(stream) >> 3)
    assert read_number(stream) == 1
    code = memory.add(stream.read(read_number(stream) >> 3))
    flags = read_number(stream)
    constants = memory.add(stream.read(read_number(stream))) if flags & 0x20 else None
    while flags & 0x10 and (operation := stream.read(1)[0]) != 0xFF:
        word = code + 4 * (read_number(stream) >> 1)
        moved = int.from_bytes(memory.read(word, 4), "little") + {1: code, 5: constants}[operation]
        memory.write(word, struct.pack("<I", moved % (1 << 32)))
    assert not stream.read()
    return code


def run_native(target, image, inputs):
    """Returns the outputs for samples from fresh state, and the stack that the last took. The self-test must pass."""
    family = target.core.family
    memory = Memory(BASES[family], bytes(RESET_BYTES))
    stack = memory.add(bytes([STACK_PAINT]) * STACK_BYTES + bytes(64)) + STACK_BYTES
    entry = load_mpy(native_file(target, image.layouts).content, memory)
    fields = struct.pack("<IIII", memory.add(image.data), 0, len(image.data), 0)
    samples = split_samples(image.inputs, inputs)
    noise = np.random.default_rng(0).bytes(SESSION_BYTES - len(fields) + image.arena_bytes)
    tested, *sessions = [memory.add(fields + noise) for _ in range(1 + len(samples))]
    calls = [
        (tested, NativeOperation.OPEN, image.arena_bytes),
        (tested, NativeOperation.START_SELF_TEST, 0),
        (tested, NativeOperation.END_SELF_TEST, 0),
    ]
    for session, sample in zip(sessions, samples, strict=True):
        calls += [(session, NativeOperation.OPEN, image.arena_bytes), (session, NativeOperation.START, 0)]
        for record, array in zip(image.records["inputs"], sample, strict=True):
            memory.write(session + SESSION_BYTES + int(record["offset"]), array.tobytes())
    assert _perform(target.core, memory, entry, calls, stack) == [0] * len(calls)
    used = len(memory.read(stack - STACK_BYTES, STACK_BYTES).lstrip(bytes([STACK_PAINT])))
    return stack_samples([_outputs(image, memory, session) for session in sessions]), used


class _Session:
    """An image with the native code of its calls, and MicroPython's objects made up as sequence.c describes them."""

    TYPES = (4, 8, 12, 16, 20, 24, 28)  # any seven addresses; the second is that of `tuple`, the fifth of `array`

    def __init__(self, target, image):
        self._core = target.core
        self._image = image
        family = target.core.family
        self._memory = memory = Memory(BASES[family], bytes(RESET_BYTES))
        self._stack = memory.add(bytes(STACK_BYTES + 64)) + STACK_BYTES
        self.operations = {call.name: call.operation for call in calls_for(image)}
        # Without the module's Python, which `load_mpy` cannot read past.
        code = native_code(target.core, image.layouts, calls_for(image))
        self._entry = load_mpy(write_mpy(code, target.micropython.arch), memory)
        fields = struct.pack("<IIII", memory.add(image.data), 0, len(image.data), 0)
        noise = np.random.default_rng(0).bytes(SESSION_BYTES - len(fields) + image.arena_bytes)
        self._address = memory.add(fields + noise)

    def _array(self, values):
        items = self._memory.add(values.tobytes())
        return self._memory.add(struct.pack("<4I", self.TYPES[4], ord(values.dtype.char), values.size, items))

    def outputs_after(self, steps, first, second):
        """Each step is an operation and its argument. It gets these two arrays, and must return 0."""
        types = self._memory.add(struct.pack("<10I", self.TYPES[1], 8, *self.TYPES, 2 * 4 + 1))
        objects = (self._array(first), self._array(second), types)
        calls = [(self._address, *step) for step in [(NativeOperation.OPEN, self._image.arena_bytes), *steps]]
        assert _perform(self._core, self._memory, self._entry, calls, self._stack, objects) == [0] * len(calls)
        return _outputs(self._image, self._memory, self._address)


def push_natively(target, image, readings):
    """Pushes floats or int16 to a stream as one array. Returns the outputs."""
    session = _Session(target, image)
    return session.outputs_after([(session.operations["push"], PushPhase.PUSH_VALUES)], readings, np.zeros(0))


def give_frame_natively(target, image, frame, camera):
    """As `predict_frame` does, after the self-test of the conversion. Returns the outputs."""
    session = _Session(target, image)
    steps = [(session.operations["frame"], FramePhase.FRAME_SELF_TEST)]
    if image.meaning.feeds_rows:
        steps += [(session.operations["feed"], phase) for phase in (FramePhase.BEGIN_WHOLE_FRAME, FramePhase.FEED_ROWS)]
    else:
        steps += [(session.operations["frame"], FramePhase.SET_FRAME), (NativeOperation.START, 0)]
    return session.outputs_after(steps, np.frombuffer(frame, np.uint8), np.array(astuple(camera), np.int32))


def _perform(core, memory, entry, calls, stack, objects=(99, 0, 0)):
    """A call is a session's address, an operation and its argument. Returns what each gave."""
    words = []
    for session, *integers in calls:
        words += [2 * value + 1 for value in (session >> 16, session & 0xFFFF, *integers)] + list(objects)
    table = memory.add(struct.pack(f"<{len(words) + 1}I", *words, 0))
    (_run_in_qemu if core.family == "xtensa" else _run_in_unicorn)(core, memory, entry, table, len(calls), stack)
    results = [memory.read(table + CALL_BYTES * index + 16, 4) for index in range(len(calls))]
    return [int.from_bytes(result, "little", signed=True) >> 1 for result in results]


def _outputs(image, memory, session):
    contents = read_outputs(image, lambda offset, count: memory.read(session + SESSION_BYTES + offset, count))
    pairs = zip(contents, image.outputs, strict=True)
    return [np.frombuffer(content, tensor.dtype).reshape(tensor.shape) for content, tensor in pairs]


def _run_in_unicorn(core, memory, entry, table, count, stack):
    cpu, registers = make_cpu(core), REGISTERS[core.family]
    cpu.mem_map(memory.base, round_up(len(memory.content), 4096))
    cpu.mem_write(memory.base, bytes(memory.content))
    for call in range(table, table + CALL_BYTES * count, CALL_BYTES):
        for register, value in zip(registers.arguments, (0, 4, 0, call), strict=False):
            cpu.reg_write(register, value)
        cpu.mem_write(stack - STACK_BYTES, bytes([STACK_PAINT]) * STACK_BYTES)
        cpu.reg_write(registers.sp, stack)
        cpu.reg_write(registers.link, memory.base | registers.code_bit)
        assert run_cpu(cpu, core, entry, memory.base, 120) == memory.base
        cpu.mem_write(call + 16, struct.pack("<I", cpu.reg_read(registers.arguments[0])))
    memory.content = cpu.mem_read(memory.base, len(memory.content))


def _run_in_qemu(core, memory, entry, table, count, stack):
    require_program("qemu-system-xtensa")
    memory.content = run_memory(core, memory.content, entry=entry, stack_end=stack + 64, calls=table)
