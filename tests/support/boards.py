"""Emulated boards that outlast one command."""

import subprocess
import sys
from contextlib import contextmanager

from tests.support.outside import require_program


def need_emulator(target):
    if target.endswith(("micropython", "m55")):
        require_program("qemu-system-arm" if target.endswith("m55") else "micropython")


@contextmanager
def served(target, *flags):
    command = [sys.executable, "-m", "packager", "emulate", "--target", target, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield "--port", process.stdout.readline().strip()
        finally:
            process.terminate()
