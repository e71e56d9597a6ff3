"""Compiles firmware_stubs/micropython/mcupack.py to the bytecode that boards get. Needs mpy-cross 1.29 on PATH."""

import subprocess
import tempfile
from pathlib import Path

from packager.deploy.micropython.files import MODULE_PATH
from packager.files import FIRMWARE_DIR, write_whole


def compile_module() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "module.mpy")
        source = FIRMWARE_DIR / "micropython" / "mcupack.py"
        # -O3 drops the line numbers, which would take heap.
        subprocess.run(["mpy-cross", "-O3", "-s", "mcupack", "-o", output, source], check=True)
        return output.read_bytes()


if __name__ == "__main__":
    write_whole(MODULE_PATH, compile_module())
