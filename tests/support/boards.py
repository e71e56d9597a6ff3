"""Emulated boards that outlast one command."""

import subprocess
import sys
from contextlib import contextmanager

from packager.emulator.board.qemu import QemuMachine
from packager.emulator.chips import model_of
from packager.target.catalog import load_target
from packager.target.chips import chip_or_stand_in
from tests.support.outside import require_program


def need_emulator(name):
    """Skips where the program that emulates this target is missing."""
    target = load_target(name)
    if target.micropython:
        require_program("micropython")
        return
    model = model_of(chip_or_stand_in(target))
    if isinstance(model, QemuMachine):
        require_program(model.program)


@contextmanager
def served(target, *flags):
    command = [sys.executable, "-m", "packager", "emulate", "--target", target, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield "--port", process.stdout.readline().strip()
        finally:
            process.terminate()
