"""Finds a chip's model, which lies beside its drivers in firmware_stubs/chips/."""

from importlib import import_module

from packager.emulator.board.peripherals import Peripherals
from packager.emulator.board.qemu import QemuMachine
from packager.target.chips import CHIPS_DIR
from packager.target.model import Chip

# This makes the module a package whose contents are the chips' folders, wherever those are installed.
__path__ = [str(CHIPS_DIR)]


def model_of(chip: Chip) -> type[Peripherals] | QemuMachine:
    """The registers that Unicorn needs beside the core, or the whole machine in QEMU."""
    return import_module(f"{__name__}.{chip.name}.emulator").MODEL
