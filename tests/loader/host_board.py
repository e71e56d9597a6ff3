"""The real loader compiled for this machine, as a serial line. Each build of it serves one board at a time."""

import ctypes
import functools
import itertools
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from packager.deploy.loader import frames
from packager.deploy.loader.link import LoaderLink
from packager.device.port import Port
from packager.files import FIRMWARE_DIR
from packager.target.catalog import load_target
from packager.target.describe import describe_target
from packager.toolchain.cache import cached_file, digest, tree_digest
from tests.release import first_release
from tests.support.outside import require_program

# How far a flash operation gets before the power fails, as in host_board.c.
TEARS = UNTOUCHED, FRONT_DONE, BACK_DONE, SOME_BITS, ALL_DONE = range(5)
_FED, _CUT, _MISUSED = range(3)
_BOARD = Path(__file__).with_name("host_board.c")
_FLAGS = ("-std=c99", "-Wall", "-Wextra", "-Werror", "-DMPK_ASSERTIONS")
_PAST_THE_LEASE_TICKS = 6000


class PowerCut(Exception):
    pass


@dataclass(frozen=True)
class SlotGeometry:
    unit: int
    first: tuple[int, ...]  # the sizes of the first slot's sectors
    second: tuple[int, ...]
    has_ecc: bool = False  # a torn unit reads as noise


ROOMY = SlotGeometry(4, (4096,) * 16, (4096,) * 16)


@dataclass(frozen=True)
class SourceEdit:
    """A deliberate fault in one of the loader's files."""

    file: str
    old: str
    new: str


def build(options, edit=None, released=False):
    """With `released`, the loader and the runtime are those of the first release."""

    def make(output):
        with tempfile.TemporaryDirectory() as folder:
            firmware = first_release.unpack("firmware_stubs", Path(folder)) if released else FIRMWARE_DIR
            loader, runtime = firmware / "loader", firmware / "runtime"
            sources = {path.name: path for path in loader.glob("*.c")}
            if edit:
                text = sources[edit.file].read_text()
                if text.count(edit.old) != 1:  # no assertion, since that is what the tests of an edit expect
                    raise ValueError(f"{edit.file} must hold this exactly once: {edit.old}")
                sources[edit.file] = Path(folder, edit.file)
                sources[edit.file].write_text(text.replace(edit.old, edit.new))
            files = [_BOARD, *sources.values(), *runtime.rglob("*.c")]
            command = [require_program("gcc"), *_FLAGS, f"-I{runtime}", f"-I{loader}", *options, *files, "-o", output]
            subprocess.run(command, check=True)

    version = "1.0.0" if released else tree_digest(FIRMWARE_DIR / "runtime", FIRMWARE_DIR / "loader")
    return cached_file(f"tests/{digest(_FLAGS, options, edit, _BOARD.read_text(), version)}", make)


@functools.cache
def _library(edit, released):
    library = ctypes.CDLL(str(build(("-shared", "-fPIC"), edit, released)))
    library.board_image.restype = ctypes.c_void_p
    library.board_infer.restype = ctypes.c_bool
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

    def __init__(self, geometry=ROOMY, arena_bytes=4096, edit=None, released=False):
        self.library = _library(edit, released)
        self.outgoing = bytearray()
        self._tear = UNTOUCHED
        if released:
            self._description = first_release.descriptions()["generic-m4"].encode()
        else:
            self._description = describe_target(load_target("generic-m4")).encode()
        sizes = geometry.first + geometry.second
        self.size = sum(sizes)
        size_array = (ctypes.c_uint32 * len(sizes))(*sizes)
        self.library.board_create(
            self._description, size_array, len(sizes), len(geometry.first), geometry.unit, geometry.has_ecc, arena_bytes
        )

    def link(self, line=None):
        return LoaderLink(Port(line or self, "the host board"))

    def cut_power(self, operation, tear):
        """In that flash operation from now, counting from 1."""
        self._cut_at = self.operations + operation
        self._tear = tear

    def each_power_cut(self, action, tears=lambda operation: TEARS):
        """Cuts `action` off in each of its flash operations in turn, and yields the restarted board's flash."""
        before = self.save()
        for operation in itertools.count(1):
            for tear in tears(operation):
                self.load(before)
                self.cut_power(operation, tear)
                try:
                    action()
                except PowerCut:
                    yield self.save()
                else:
                    return

    def restart(self):
        self.library.board_restart()

    def wait_out_the_lease(self):
        self.ticks += _PAST_THE_LEASE_TICKS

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

    def assert_program_runs(self, model):
        """The board's own program has this model, and gets its results."""
        assert self.active_image() == model.image.data
        for (sample,), (expected,) in zip(model.samples, model.expected, strict=True):
            output = ctypes.create_string_buffer(len(expected))
            assert self.library.board_infer(sample, output)
            assert output.raw == expected

    # The serial line

    def write(self, data):
        outcome = self.library.board_feed(bytes(data), len(data), self._tear)
        self.outgoing += ctypes.string_at(self.library.board_outgoing, self._outgoing_bytes)
        self._outgoing_bytes = 0
        assert outcome != _MISUSED, "the loader broke a rule of the flash"
        if outcome == _CUT:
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


def _unchanged(data):
    return data


class Cable:
    """Passes each write through `to_board` and each reply through `to_host`."""

    def __init__(self, board, to_board=_unchanged, to_host=_unchanged):
        self.board = board
        self.to_board = to_board
        self.to_host = to_host
        self.read = board.read
        self.close = board.close

    @property
    def in_waiting(self):
        return self.board.in_waiting

    def write(self, data):
        unread = self.board.read(self.board.in_waiting)
        self.board.write(self.to_board(data))
        self.board.outgoing[:] = unread + self.to_host(bytes(self.board.outgoing))


class RecordingCable(Cable):
    def __init__(self, board):
        super().__init__(board, self._record)
        self.requests = []

    def _record(self, data):
        self.requests.append(frames.decode(data))
        return data
