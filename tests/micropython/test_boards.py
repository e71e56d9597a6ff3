"""Meeting a board: busy, silent, old or unlisted. And the emulator's own conduct."""

import os
import platform
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from packager.deploy.connect import connect
from packager.deploy.micropython import channel, repl
from packager.deploy.micropython.emulated import EmulatedMicroPython
from packager.deploy.micropython.opening import open_link
from packager.deploy.micropython.probe import Firmware, find_core, unlisted_target
from packager.deploy.micropython.remote import Remote
from packager.device.port import open_port
from packager.errors import DeviceError, InputError, UnsupportedError
from packager.progress import silent
from packager.target.catalog import load_target
from packager.target.cores import CORES
from tests.micropython.models import NEW
from tests.support.micropython import PREDICT, UNIX, Board, answer, request_for
from tests.support.outside import missing, require_program
from tests.support.processes import assert_ends_soon, is_running

MICROBIT_FIRMWARE = Path("/usr/share/firmware-microbit-micropython/firmware.hex")
PICO = Firmware((1, 26, 0), "Raspberry Pi Pico with RP2040", "rp2", mpy=4 << 10 | 3 << 8 | 6, missing_modules=())


@pytest.mark.slow
@pytest.mark.parametrize("main", ["while True: pass", "while True: print('tick'); __import__('time').sleep(0.01)"])
def test_a_busy_main_is_interrupted(main):
    with Board() as board:
        board.write_file("main.py", f"print('started')\n{main}")
        with open_port(board.port_name) as port:
            port.write(b"\x02\x04")
            assert port.read_until(b"started", 10).endswith(b"started")
        with closing(connect(open_port(board.port_name))) as link:
            link.push(request_for(NEW), silent)
        assert board.evaluate(f"({PREDICT}, open('main.py').read()[:5])") == (answer(NEW), "print")


def test_an_unlisted_board_is_measured():
    with Board(ram=90_000) as board:
        board.write_file(
            "boot.py", "print('hello')\nkept = bytearray(30000)\nx = __import__('sys').modules.pop('_emulated')"
        )
        with board.connect() as link:
            facts = link.target(None).micropython
            assert 50_000 < facts.heap_bytes < 60_000
            assert (facts.arch, facts.filesystem_bytes, facts.block_bytes) == ("x64", 16 << 20, 4096)
            with pytest.raises(DeviceError, match="has a x64, but pico-micropython has a cortex-m0plus"):
                link.target(load_target("pico-micropython"))
            with pytest.raises(InputError, match="bare-metal target"):
                link.target(load_target("pico"))
            assert link.push(request_for(NEW), silent).notes == ()


def test_a_board_with_no_library_folder():
    """As on the nRF52840."""
    with Board() as board:
        board.write_file("boot.py", "__import__('sys').path.remove('/lib')")
        board.push(request_for(NEW))
        assert board.evaluate(f"({PREDICT}, sorted(os.listdir()))") == (answer(NEW), ["boot.py", "mcupack"])


def test_firmware_without_deflate_or_a_collectors_threshold():
    boot = "import gc, sys\nclass Small:\n collect = gc.collect\n mem_free = gc.mem_free\nsys.modules['gc'] = Small"
    with Board() as board:
        board.write_file("boot.py", boot)
        with board.connect() as link:
            link._remote.inflates = False
            link.push(request_for(NEW), silent)
        assert board.evaluate(f"({PREDICT}, hasattr(mcupack.gc, 'threshold'))") == (answer(NEW), False)


def test_loading_leaves_the_collector_as_it_was():
    with Board() as board:
        board.push(request_for(NEW))
        setup = "import gc, mcupack\ngc.threshold(32000)\nmcupack.load('model')"
        assert board.evaluate("gc.threshold()", setup) == 32000


@pytest.mark.slow
def test_silence(monkeypatch):
    monkeypatch.setattr(repl, "_ANSWER_SECONDS", 0.02)
    monkeypatch.setattr(repl, "_PROMPT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = open_port(f"socket://127.0.0.1:{server.getsockname()[1]}")
        with port, pytest.raises(DeviceError, match="does not answer"):
            open_link(port)
    with open_port("loop://") as port, pytest.raises(DeviceError, match="no MicroPython prompt"):
        open_link(port)


@pytest.mark.slow
def test_a_board_that_crashes_or_hangs_in_a_command(monkeypatch):
    with Board() as board, open_port(board.port_name) as port:
        remote = Remote(repl.RawRepl(port))
        remote.repl.reach_prompt()
        monkeypatch.setattr(channel, "_REPLY_SECONDS", 0.1)
        with pytest.raises(DeviceError, match="keeps restarting"):
            remote.despite_restarts(lambda: remote.evaluate("__import__('uctypes').bytes_at(8, 1)"))
        assert remote.evaluate("1 + 1") == 2
        monkeypatch.setattr(repl, "_PROMPT_SECONDS", 0.1)
        with pytest.raises(DeviceError, match="does not answer"):
            remote.evaluate("__import__('time').sleep(60)", seconds=0.3)


@pytest.mark.slow
def test_old_firmware_is_named():
    """The micro:bit's own, from before raw-paste."""
    if not MICROBIT_FIRMWARE.exists():
        missing("needs Debian's firmware-microbit-micropython")
    command = [require_program("qemu-system-arm"), "-M", "microbit", "-display", "none", "-monitor", "none"]
    command += ["-serial", "pty", "-device", f"loader,file={MICROBIT_FIRMWARE}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as qemu:
        try:
            name = next(word for word in qemu.stdout.readline().split() if word.startswith("/dev/"))
            with closing(open_link(open_port(name))) as link:
                assert link.info().firmware.startswith("MicroPython 1.")
                with pytest.raises(UnsupportedError, match=r"too old.*bare-metal loader"):
                    link.target(None)
        finally:
            qemu.kill()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mpy": 3 << 8 | 6}, "without native code.*mcupack firmware"),
        ({"mpy": 4 << 10 | 7}, "version 7.*Upgrade mcupack"),
        ({"mpy": 9 << 10 | 6}, "architecture 9"),
        ({"missing_modules": ("deflate", "uctypes")}, "without uctypes"),
    ],
)
def test_other_firmware_that_cannot_run_a_model(changes, message):
    with pytest.raises(UnsupportedError, match=message):
        Firmware(**vars(PICO) | changes).require_usable()


@pytest.mark.parametrize(
    ("arch", "chip", "isa", "fpu"),
    [
        ("armv6m", (0xC60, False, False), "armv6m", False),
        ("armv7em", (0xC23, False, False), "armv6m", False),
        ("armv7emsp", (0xD21, False, False), "armv6m", False),
        ("armv7em", (0xC24, True, False), "armv7em", False),
        ("armv7emsp", (0xD21, True, False), "armv7em", True),
        ("armv7emdp", (0xD22, True, False), "armv7em", True),
        ("armv7emdp", (0xD22, True, True), "armv81m", True),
    ],
)
def test_the_chip_decides_the_core(arch, chip, isa, fpu):
    core = find_core(SimpleNamespace(call=lambda name: chip), arch, "a board")
    assert (core.isa.name, core.isa.fpu) == (isa, fpu)


@pytest.mark.parametrize(
    ("machine", "core"),
    [
        ("Generic ESP32 module with ESP32", "xtensa-mac16"),
        ("Generic ESP32S3 module with Octal-SPIRAM with ESP32S3", "xtensa-mac16"),
        ("TinyPICO with ESP32-PICO-D4", "xtensa-mac16"),
        ("Generic ESP32S2 module with ESP32S2", "xtensa"),
        ("FeatherS2 with ESP32-S2", "xtensa"),
        ("A board with a chip of its own", "xtensa"),
    ],
)
def test_only_a_chip_that_has_them_gets_the_fpu_and_mac16(machine, core):
    assert find_core(None, "xtensawin", machine).name == core


def test_an_unlisted_board_names_a_bare_metal_target():
    assert unlisted_target(PICO, CORES["cortex-m0plus"]).micropython.bare_metal_target == "generic-m0plus"


def test_emulating_another_board_says_what_it_does_not_test():
    with Board(load_target("pico-micropython")) as board:
        assert "x64 build" in board.push(request_for(NEW)).notes[0]


def test_where_the_emulator_cannot_run(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    with pytest.raises(DeviceError, match="conda-forge"):
        EmulatedMicroPython(UNIX)
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    with pytest.raises(DeviceError, match="--target pico, a bare-metal target with the same core"):
        EmulatedMicroPython(load_target("pico-micropython"))


def boards_process(board):
    return board.evaluate("ffi.open(None).func('i', 'getpid', '')()", "import ffi")


def test_closing_leaves_nothing_behind():
    with Board() as board:
        process = boards_process(board)
        assert is_running(process)
    assert not is_running(process)
    assert not board.flash_files[0].parent.exists()


@pytest.mark.slow
def test_a_killed_host_leaves_no_process(tmp_path):
    require_program("micropython")
    code = f"import os, {__name__} as t; b = t.Board(); print(t.boards_process(b), flush=True); os.kill(os.getpid(), 9)"
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[2])}
    process = int(subprocess.run([sys.executable, "-c", code], capture_output=True, env=environment, timeout=60).stdout)
    assert_ends_soon(process)
