"""Runs the STM32F4 loader on Renode's models of the chip's registers: two pushes, a reset, and a rollback.

    micromamba create -p FOLDER -c conda-forge renode-cli
    micromamba run -p FOLDER .venv/bin/python -m tools.try_renode FOLDER

Renode takes a gigabyte, so CI does not run this. It erases only 16K of sector 4, so the model must be smaller.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from packager import api
from packager.deploy.loader import channel

_TARGET = "nucleo-f411re"
_MODEL = Path(__file__).parents[1] / "examples" / "shapes" / "shapes.tflite"
_FLASH_BYTES = 512 * 1024
_START_SECONDS = 180
_SCRIPT = """
mach create
machine LoadPlatformDescription @{folder}/chip.repl
emulation CreateUartPtyTerminal "line" "{folder}/port"
connector Connect sysbus.usart2 line
sysbus LoadBinary @{folder}/erased.bin 0x08000000
sysbus LoadELF @{folder}/loader.elf
macro reset "cpu VectorTableOffset 0x08000000"
runMacro $reset
logLevel 3
start
emulation CreateUartPtyTerminal "started" "{folder}/started"
"""


def _platform(installation: Path) -> str:
    """Renode's own description, less the SVD file that it would download to name registers in its log."""
    text = next(installation.rglob("platforms/cpus/stm32f4.repl")).read_text()
    return re.sub(r"(?m)^\s*ApplySVD .*\n", "", text)


def _wait_for(path: Path, renode: subprocess.Popen[str]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not path.exists():
        if renode.poll() is not None or time.monotonic() > deadline:
            sys.exit("Renode did not start.")
        time.sleep(0.2)


def _expect(board: api.Board, name: str) -> None:
    active = [model.name for model in board.info().models if model.active]
    if active != [name] or not board.validate().passed:
        sys.exit(f"Expected {name} to be active, and to match the reference. The board has {active}.")
    print(f"{name} is active, and matches the reference.", flush=True)


def _exercise(folder: Path, renode: subprocess.Popen[str]) -> None:
    # The monitor takes its commands in turn, so a pty that it makes shows that it has done those before.
    port = folder / "port"
    _wait_for(folder / "started", renode)
    with api.connect(str(port)) as board:
        board.flash(_MODEL, name="first")
        _expect(board, "first")
        board.flash(_MODEL, name="second", labels=_MODEL.with_name("labels.txt"))

    done = folder / "reset"
    print(f'machine Reset\nstart\nemulation CreateUartPtyTerminal "sign" "{done}"', file=renode.stdin, flush=True)
    _wait_for(done, renode)
    with api.connect(str(port)) as board:
        board.use(_MODEL, labels=_MODEL.with_name("labels.txt"))
        _expect(board, "second")
        board.rollback()
        board.use(_MODEL)
        _expect(board, "first")


def main(installation: Path) -> None:
    # Renode is many times slower than the chip.
    mock.patch.multiple(channel, _LATENCY_SECONDS=5, _LONGEST_WAIT_SECONDS=20).start()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        api.firmware(_TARGET, folder / "loader.elf")
        (folder / "erased.bin").write_bytes(b"\xff" * _FLASH_BYTES)  # as on a new chip; Renode starts with zeros
        (folder / "chip.repl").write_text(_platform(installation))
        (folder / "run.resc").write_text(_SCRIPT.format(folder=folder))
        command = ["renode", "--disable-gui", "--console", "--plain", str(folder / "run.resc")]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as renode:
            try:
                _exercise(folder, renode)
            finally:
                renode.communicate("quit\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
