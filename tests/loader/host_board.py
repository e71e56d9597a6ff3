"""The real loader compiled for this machine, as a serial line. Each process has one such board at a time."""

import ctypes
import functools
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from packager.deploy.loader.link import LoaderLink
from packager.device.port import Port
from packager.target.catalog import load_target
from packager.toolchain.board_config import describe_target
from packager.toolchain.cache import cached_file, digest, tree_digest
from packager.toolchain.firmware import LOADER_DIR
from tests.support.host import RUNTIME
from tests.support.outside import require_program

TEARS = UNTOUCHED, FRONT_DONE, BACK_DONE, SOME_BITS, ALL_DONE = range(5)
_BOARD = Path(__file__).with_name("host_board.c")
_FLAGS = ("-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{RUNTIME}", f"-I{LOADER_DIR}")


class PowerCut(Exception):
    pass


@dataclass(frozen=True)
class Geometry:
    unit: int
    first: tuple[int, ...]
    second: tuple[int, ...]
    has_ecc: bool = False  # a torn unit reads as noise


ROOMY = Geometry(4, (4096,) * 16, (4096,) * 16)


def build(options, edit=None):
    """`edit` is a file of the loader, text in it, and what to put in its place."""

    def make(output):
        with tempfile.TemporaryDirectory() as folder:
            sources = {path.name: path for path in LOADER_DIR.glob("*.c")}
            if edit:
                name, old, new = edit
                text = sources[name].read_text()
                assert text.count(old) == 1
                sources[name] = Path(folder, name)
                sources[name].write_text(text.replace(old, new))
            files = [_BOARD, *sources.values(), *RUNTIME.rglob("*.c")]
            subprocess.run([require_program("gcc"), *_FLAGS, *options, *files, "-o", output], check=True)

    return cached_file(f"tests/{digest(options, edit, _BOARD.read_text(), tree_digest(RUNTIME, LOADER_DIR))}", make)


@functools.cache
def _library(edit):
    library = ctypes.CDLL(str(build(("-shared", "-fPIC"), edit)))
    library.board_image.restype = ctypes.c_void_p
    return library


def _variable(name):
    return property(
        lambda board: ctypes.c_uint32.in_dll(board.library, name).value,
        lambda board, value: setattr(ctypes.c_uint32.in_dll(board.library, name), "value", value),
    )


class HostBoard:
    operations = _variable("board_operations")
    ticks = _variable("board_ticks")
    worn_at = _variable("board_worn_at")
    _cut_at = _variable("board_cut_at")
    _outgoing_bytes = _variable("board_outgoing_bytes")

    def __init__(self, geometry=ROOMY, arena_bytes=4096, edit=None):
        self.library = _library(edit)
        self.size = sum(geometry.first + geometry.second)
        self.outgoing = bytearray()
        self._tear = UNTOUCHED
        self._description = describe_target(load_target("generic-m4")).encode()
        sizes = geometry.first + geometry.second
        self.library.board_create(
            self._description,
            (ctypes.c_uint32 * len(sizes))(*sizes),
            *(len(sizes), len(geometry.first), geometry.unit, geometry.has_ecc, arena_bytes),
        )

    def link(self, line=None):
        return LoaderLink(Port(line or self, "the host board"))

    def cut_power(self, operation, tear):
        """In that flash operation from now, counting from 1."""
        self._cut_at, self._tear = self.operations + operation, tear

    def restart(self):
        self.library.board_restart()

    def save(self):
        return ctypes.string_at(ctypes.c_void_p.in_dll(self.library, "board_flash"), self.size)

    def load(self, contents):
        assert len(contents) == self.size
        self.library.board_load(contents)

    def active_image(self):
        """What the board's own program would run, or None."""
        size = ctypes.c_uint32()
        address = self.library.board_image(ctypes.byref(size))
        return ctypes.string_at(address, size.value) if address else None

    def write(self, data):
        outcome = self.library.board_feed(bytes(data), len(data), self._tear)
        self.outgoing += ctypes.string_at(self.library.board_outgoing, self._outgoing_bytes)
        self._outgoing_bytes = 0
        assert outcome != 2, "the loader broke a rule of the flash"
        if outcome:
            self.restart()
            raise PowerCut

    @property
    def in_waiting(self):
        return len(self.outgoing)

    def read(self, size):
        data = bytes(self.outgoing[:size])
        del self.outgoing[:size]
        return data

    def close(self):
        pass


class Cable:
    """Passes each write through `to_board` and each reply through `to_host`."""

    def __init__(self, board, to_board=lambda data: data, to_host=lambda data: data):
        self.board, self.to_board, self.to_host = board, to_board, to_host
        self.read, self.close = board.read, board.close

    @property
    def in_waiting(self):
        return self.board.in_waiting

    def write(self, data):
        unread = self.board.read(self.board.in_waiting)
        self.board.write(self.to_board(data))
        self.board.outgoing[:] = unread + self.to_host(bytes(self.board.outgoing))
