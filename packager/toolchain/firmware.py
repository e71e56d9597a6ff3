"""Links the firmware that is nothing but the loader, the runtime and one chip's drivers."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from packager.errors import InputError
from packager.files import FIRMWARE_DIR
from packager.target.chips import CHIPS_DIR, chip_file, chip_or_stand_in, unmet_need
from packager.target.describe import describe_target
from packager.target.loader_ram import LoaderRam, loader_ram
from packager.target.model import Target
from packager.toolchain import xtensa
from packager.toolchain.board_config import board_config_source
from packager.toolchain.build import cached_measurement, link
from packager.toolchain.cache import cached_file, digest, tree_digest
from packager.toolchain.compiler import BuildError

if TYPE_CHECKING:
    from packager.toolchain.elf import Program

LOADER_DIR = FIRMWARE_DIR / "loader"
_EXCEPTION_BYTES = 128  # an exception's frame with the FPU's registers, and a small handler


def link_loader(
    target: Target, layouts: Iterable[str] | None = None, description: str | None = None, tests_frames: bool = False
) -> Path:
    """The cached ELF file, with a stand-in's drivers where the target has none. It reports `description` if given."""
    chip = chip_or_stand_in(target)
    if need := unmet_need(target, chip):
        raise InputError(
            f"The {chip.name} drivers need {need}, which {target.name} does not have. Correct its file, or set"
            ' `loader.port` to "none".'
        )
    path = _link_loader(target, layouts, description, tests_frames)
    _check_room(target, path)
    return path


def linked_loader(target: Target, layouts: Iterable[str] | None = None, description: str | None = None) -> "Program":
    """What `link_loader` links, and the same for Xtensa, which has no ELF file."""
    from packager.toolchain.elf import read_program

    if target.core.family != "xtensa":
        return read_program(link_loader(target, layouts, description))
    ram = _usable_ram(target)
    return xtensa.lay_out_loader(
        target,
        layouts,
        description or describe_target(target),
        timer_hz=chip_or_stand_in(target).timer_hz,
        variables=ram.variables,
        arena=ram.arena,
    )


def loader_code_bytes(target: Target, layouts: Iterable[str] | None, tests_frames: bool = False) -> int:
    """The flash of the loader's firmware, whether or not that fits. A stand-in's drivers replace unsuited ones."""
    if unmet_need(target, chip_or_stand_in(target)):
        target = replace(target, bare_metal=replace(target.memory, chip=None))
    if target.core.family == "xtensa":
        return len(linked_loader(target, layouts).binary)
    kernels = None if layouts is None else sorted(layouts)

    def measure() -> int:
        return _code_bytes(target, _link_loader(target, kernels, None, tests_frames))

    # Even finding a linked loader in the cache means reading all its sources, and a table of boards asks for dozens.
    question = ("loader", describe_target(target), kernels, tests_frames, tree_digest(LOADER_DIR, CHIPS_DIR))
    count: int = cached_measurement(target.core, question, measure)
    return count


def _usable_ram(target: Target) -> LoaderRam:
    ram = loader_ram(target)
    if not ram.arena.size:
        raise InputError(f"The loader needs over {ram.stack.size + ram.variables.size} bytes of RAM. Give `ram` more.")
    return ram


def _link_loader(target: Target, layouts: Iterable[str] | None, description: str | None, tests_frames: bool) -> Path:
    chip = chip_or_stand_in(target)
    ram = _usable_ram(target)
    config = board_config_source(target, ram.arena.size, chip.timer_hz, description)
    config_path = cached_file(f"sources/board-{digest(config)}.c", lambda path: path.write_text(config, "utf-8"))
    script = Template(chip_file(chip, "loader.ld").read_text("utf-8")).substitute(
        code_start=hex(target.memory.loader.start),
        stack_start=hex(ram.stack.start),
        stack_bytes=ram.stack.size,
        variables_start=hex(ram.variables.start),
        variables_bytes=ram.variables.size,
        arena_start=hex(ram.arena.start),
    )
    sources = [*sorted(LOADER_DIR.glob("*.c")), chip_file(chip, "start.c"), chip_file(chip, "drivers.c"), config_path]
    return link(
        target.core,
        script,
        sources=sources,
        include_dirs=[LOADER_DIR, CHIPS_DIR],
        layouts=layouts,
        tests_frames=tests_frames,
    )


def _code_bytes(target: Target, path: Path) -> int:
    def measure() -> int:
        from packager.toolchain.elf import read_program

        return len(read_program(path).binary)

    count: int = cached_measurement(target.core, ("loader code", path.name), measure)
    return count


def _stack_bytes(target: Target, path: Path) -> int:
    def measure() -> int:
        from packager.toolchain.stack import stack_bound

        # On RISC-V the entry only loads the stack pointer.
        entry = "mpk_reset" if target.core.family == "arm" else "mpk_main"
        return stack_bound(path, entry) + _EXCEPTION_BYTES

    count: int = cached_measurement(target.core, ("loader stack", path.name), measure)
    return count


def _check_room(target: Target, path: Path) -> None:
    stack_bytes = _stack_bytes(target, path)
    stack_room = loader_ram(target).stack.size
    if stack_bytes > stack_room:
        raise BuildError(f"The loader may take {stack_bytes} bytes of stack, and {stack_room} are set aside for it.")
    code_bytes = _code_bytes(target, path)
    if code_bytes > target.memory.loader.size:
        raise InputError(
            f"The loader takes {code_bytes:,} bytes, and {target.name} gives it {target.memory.loader.size:,}."
            " Keep only your models' kernels with `--for`, or enlarge `loader` in the target's file."
        )
