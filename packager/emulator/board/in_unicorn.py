"""The loader in Unicorn. It runs inside `write`, until it has nothing left to do."""

import ctypes
import mmap
import random
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import unicorn

from packager.emulator.board.diagnosis import PATIENCE_SECONDS, Inspector
from packager.emulator.board.flash import Misuse, StrictFlash
from packager.emulator.board.loader_room import with_room_for_loader
from packager.emulator.board.peripherals import Peripherals
from packager.emulator.board.wire import Wire
from packager.emulator.counting import COUNTED_FUNCTIONS, CachedFlash, Count, count_call
from packager.emulator.cpu import REGISTERS, forget_it_state, make_cpu, run_cpu
from packager.emulator.runtime_view import STEP_FUNCTION
from packager.errors import DeviceError, UnsupportedError
from packager.sizes import round_up
from packager.target.describe import describe_target
from packager.target.model import Region, Target
from packager.toolchain.firmware import linked_loader

_PAGE = 4096
_READ_WRITE = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
_READ_EXECUTE = unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC
_COUNTING_SLOWDOWN = 60
_LARGEST_PUSH = 64  # bytes below the stack pointer that one instruction may write
_ACCESSES = {unicorn.UC_MEM_READ_UNMAPPED: "read", unicorn.UC_MEM_WRITE_UNMAPPED: "wrote"}


class UnicornBoard:
    def __init__(self, target: Target, model: type[Peripherals], layouts: Iterable[str] | None) -> None:
        self._target = target
        self._model = model
        self._memory = target.memory
        roomy = with_room_for_loader(target, layouts)
        self._program = linked_loader(roomy, layouts, describe_target(target))
        self._registers = REGISTERS[target.core.family]
        self._inspector = Inspector(target, self._program, self._read_memory)
        self._wire = Wire()
        self._cpu = make_cpu(target.core)
        self._mappings: list[mmap.mmap] = []
        self._failure: DeviceError | None = None
        self._problem = ""  # as a callback or the watchdog saw it, which says more than Unicorn's own error
        self._counting = False
        self._count: Count | None = None
        self._flash_regions = [self._memory.flash] if roomy is target else [self._memory.flash, roomy.memory.loader]
        self._cached_flash: CachedFlash | None = None
        self._ram = self._map(self._memory.ram, _READ_WRITE)
        self._flash = StrictFlash(self._memory, self._map(self._memory.flash, _READ_EXECUTE))
        if roomy is target:
            self._flash.install(self._program.start, self._program.binary)
        else:
            self._map(roomy.memory.loader, _READ_EXECUTE)
            self._cpu.mem_write(self._program.start, self._program.binary)
        self._peripherals = self._fresh_peripherals()
        self._map_registers()
        self._watch_memory()
        self._stop_at("mcupack_loader_poll", lambda: self._wire.starved)
        self._counted_functions = [name for name in COUNTED_FUNCTIONS if name in self._program.symbols]
        for function in self._counted_functions:
            self._stop_at(function, lambda: self._counting)
        self.restart()

    @property
    def in_waiting(self) -> int:
        return len(self._wire.outgoing)

    def read(self, size: int, /) -> bytes:
        data = bytes(self._wire.outgoing[:size])
        del self._wire.outgoing[:size]
        return data

    def write(self, data: bytes, /) -> None:
        self._wire.incoming += data
        self._run(self._cpu.reg_read(self._registers.pc))

    def waitables(self) -> list[int]:
        return []

    def restart(self) -> None:
        """As after a power cut: RAM holds noise."""
        self._ram[:] = random.Random(0).randbytes(len(self._ram))
        self._wire.take(len(self._wire.incoming))
        self._peripherals = self._fresh_peripherals()
        self._failure = None
        entry = self._program.entry
        if self._target.core.family == "arm":  # which takes its first stack pointer and address from the vector table
            self._cpu.reg_write(self._registers.sp, self._inspector.word(self._program.start))
            entry = self._inspector.word(self._program.start + 4)
        self._run(entry)

    def save_flash(self) -> bytes:
        return self._flash.read(self._memory.both_slots)

    def load_flash(self, contents: bytes) -> None:
        self._flash.install(self._memory.both_slots.start, contents)
        self.restart()

    def count(self, run: Callable[[], object]) -> Count | None:
        """The flash cache starts empty."""
        if self._target.cache:
            self._cached_flash = CachedFlash(self._target.cache, self._flash_regions)
        self._counting = True
        self._count = None
        try:
            run()
        finally:
            self._counting = False
        return self._count

    def close(self) -> None:
        self._failure = DeviceError("The emulated board is closed. Start another.")

    def _run(self, start: int) -> None:
        """On another thread, because Unicorn's callbacks would swallow Ctrl-C. This one watches for a hang."""
        if self._failure:
            raise self._failure
        self._wire.starved = False
        self._problem = ""
        slowdown = _COUNTING_SLOWDOWN if self._counting else 1
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self._run_until_idle, start)
            try:
                self._watch(running, slowdown)
            finally:
                while not running.done():
                    self._failure = DeviceError("The emulated board was interrupted. Start another.")
                    self._cpu.emu_stop()
                    wait([running], 0.01)
        if problem := running.result():
            pc = self._cpu.reg_read(self._registers.pc)
            sp = self._cpu.reg_read(self._registers.sp)
            self._failure = self._inspector.failure(self._problem or problem, pc, sp)
        if self._failure:
            raise self._failure

    def _run_until_idle(self, start: int) -> str | None:
        """Returns what went wrong, if anything."""
        core = self._target.core
        symbols = self._program.symbols
        try:
            at = run_cpu(self._cpu, core, start)
            if self._counting and any(at == symbols[function] for function in self._counted_functions):
                self._counting = False
                stack_floor = self._inspector.stack.start
                count = count_call(self._cpu, core, symbols[STEP_FUNCTION], stack_floor, flash=self._cached_flash)
                self._count = count.plus(self._count)
                self._counting = True
                at = run_cpu(self._cpu, core, self._cpu.reg_read(self._registers.pc))
        except Misuse as misuse:
            return str(misuse)
        except DeviceError as error:
            return f"raised an exception ({error.__cause__ or error})"
        return None if at == symbols["mcupack_loader_poll"] else "stopped"

    def _watch(self, running: Future[str | None], slowdown: int) -> None:
        """Goes by processor time, so that a busy computer is not taken for a hung board."""
        started = time.process_time()
        while not wait([running], PATIENCE_SECONDS / 4).done:
            used = time.process_time() - started
            if used > PATIENCE_SECONDS and used > slowdown * self._inspector.allowed_seconds():
                self._problem = "hung"
                return

    def _fresh_peripherals(self) -> Peripherals:
        return self._model(self._memory, self._flash, self._wire, self._ram)

    def _map(self, region: Region, permissions: int) -> memoryview:
        """The memory is ours, since changing it through Unicorn is slow."""
        pages = _whole_pages(region)
        mapping = mmap.mmap(-1, pages.size)
        self._mappings.append(mapping)  # it must last as long as the CPU
        pointer = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
        try:
            self._cpu.mem_map_ptr(pages.start, pages.size, permissions, pointer)
        except unicorn.UcError as error:
            raise UnsupportedError(f"The emulator needs RAM and flash in separate pages of {_PAGE} bytes.") from error
        return memoryview(mapping)[pages.slice_of(region)]

    def _map_registers(self) -> None:
        def read(cpu: unicorn.Uc, offset: int, size: int, page: int) -> int:
            return self._peripherals.read(page + offset)

        def write(cpu: unicorn.Uc, offset: int, size: int, value: int, page: int) -> None:
            self._peripherals.write(page + offset, value)

        pages = {address - address % _PAGE for address in self._peripherals.addresses()}
        for page in pages:
            if any(region.overlaps(Region(page, _PAGE)) for region in (self._memory.ram, self._memory.flash)):
                raise UnsupportedError(f"The emulator has registers at {page:#010x}, where this target has memory.")
            self._cpu.mmio_map(page, _PAGE, read, page, write, page)

    def _watch_memory(self) -> None:
        """Unicorn's stores take eight times as long on a page that might hold code, or that any hook covers.

        So RAM is entered in the TLB as not executable, and the hook for bad accesses covers everything but RAM.
        """
        ram = _whole_pages(self._memory.ram)

        def translate(cpu: unicorn.Uc, address: int, access: int, entry: Any, data: None) -> bool:
            if access != unicorn.UC_MEM_FETCH:
                forget_it_state(cpu, self._target.core)
            entry.paddr = address
            entry.perms = _READ_WRITE if ram.start <= address < ram.end else unicorn.UC_PROT_ALL
            return True

        self._cpu.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        self._cpu.hook_add(unicorn.UC_HOOK_TLB_FILL, translate)
        for start, end in ((0, ram.start), (ram.end, 1 << 32)):
            if start < end:
                self._cpu.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._bad_access, None, start, end - 1)

    def _stop_at(self, function: str, wanted: Callable[[], bool]) -> None:
        """A hook on one address leaves all other code at full speed."""

        def reached(cpu: unicorn.Uc, address: int, size: int, data: None) -> None:
            if wanted():
                cpu.emu_stop()

        address = self._program.symbols[function]
        self._cpu.hook_add(unicorn.UC_HOOK_CODE, reached, None, address, address)

    def _bad_access(self, cpu: unicorn.Uc, access: int, address: int, size: int, value: int, data: None) -> bool:
        """Returns whether the CPU may go on. A store to flash comes here, and is the flash controller's to judge."""
        if access == unicorn.UC_MEM_WRITE_PROT:
            forget_it_state(cpu, self._target.core)
            try:
                self._peripherals.store(address, (value % 256**size).to_bytes(size, "little"))
            except Misuse as misuse:  # Unicorn would hide it behind its own error
                self._problem = str(misuse)
            return not self._problem
        overflowed = cpu.reg_read(self._registers.sp) - _LARGEST_PUSH <= address < self._memory.ram.start
        verb = _ACCESSES.get(access, "jumped to")
        self._problem = "overflowed its stack" if overflowed else f"{verb} {address:#010x}, where it may not"
        return False

    def _read_memory(self, region: Region) -> bytes:
        ram = self._memory.ram
        if ram.contains(region):
            return bytes(self._ram[ram.slice_of(region)])
        code = Region(self._program.start, len(self._program.binary))  # which may lie behind the flash
        if code.contains(region):
            return self._program.binary[code.slice_of(region)]
        return self._flash.read(region)


def _whole_pages(region: Region) -> Region:
    start = region.start - region.start % _PAGE
    return Region(start, round_up(region.end, _PAGE) - start)
