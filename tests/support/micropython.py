"""An emulated MicroPython board, and small models for it."""

import ast
import functools
import select
import subprocess
import sys
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

from packager.deploy.micropython.channel import BoardError
from packager.deploy.micropython.emulated import EmulatedMicroPython
from packager.deploy.micropython.opening import open_link
from packager.deploy.micropython.repl import RawRepl
from packager.device.board import PushRequest
from packager.device.port import open_port
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.progress import silent
from packager.reference.execute import Reference
from packager.reference.samples import split_samples, stack_samples
from packager.simplify.prepare import prepare
from packager.target.catalog import load_target
from packager.target.instruction_sets import X64
from packager.target.model import Region
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter
from tests.support.outside import require_program

UNIX = load_target("unix-micropython")
FAT = {"block_bytes": 512}
PREDICT = "list(mcupack.load('model').predict(list(range(12))))"


def unix_with(filesystem_bytes=256 * 1024, romfs_bytes=0, **facts):
    romfs = Region(0, romfs_bytes) if romfs_bytes else None
    changed = replace(UNIX.micropython, filesystem_bytes=filesystem_bytes, romfs=romfs, **facts)
    return replace(UNIX, micropython=changed)


def dense_model(seed=0, sizes=(12, 20, 4)):
    b = RandomBuilder(np.random.default_rng(seed))
    tensor = b.source((1, sizes[0]), "int8", (0.5, -3))
    for size in sizes[1:]:
        tensor = add_filter(b, "FULLY_CONNECTED", tensor, (size, tensor.size), fused_activation_function="NONE")
    return prepare(b.graph())


def request_for(graph, name="model", weights="copied", page_bytes=1024, labels=(), **options):
    graph = replace(graph, meaning=replace(graph.meaning, labels=tuple(labels)))
    image = write_image(Planner(graph, X64, PlanRequest(page_bytes if weights == "paged" else 0)).default())
    return PushRequest(image, name, weights=weights, **options)


def answer(graph):
    """What PREDICT gives on a board where this dense model is stored as `model`."""
    return Reference(graph).invoke([np.arange(12, dtype=np.int8)[None]])[0][0].tolist()


def links_answer(link):
    """The same, from the model that a link has selected."""
    return np.frombuffer(link.infer([bytes(range(12))])[0], np.int8).tolist()


def infer_all(link, image, inputs, keep_state=False):
    results = []
    for sample in split_samples(image.inputs, inputs):
        if not keep_state:
            link.reset_state()
        outputs = zip(link.infer([array.tobytes() for array in sample]), image.outputs, strict=True)
        results.append([np.frombuffer(data, tensor.dtype).reshape(tensor.shape) for data, tensor in outputs])
    return stack_samples(results)


@contextmanager
def program_on(port_name, seconds=60):
    """Yields a function that runs code as a user's program would after a reset, and returns what it printed."""
    with open_port(port_name) as port:
        repl = RawRepl(port)
        repl.reach_prompt()
        repl.soft_reset()
        yield functools.partial(run_as_typed, repl, seconds=seconds)


def run_as_typed(repl, code, seconds=60):
    """Runs code at the raw prompt, with none of the link's machinery, and returns what it printed."""
    assert repl.send(code.encode())
    _, printed, traceback, _ = repl.receive(seconds).decode().split("\x04")
    if traceback:
        raise BoardError(traceback.strip().splitlines()[-1])
    return printed


def value(run, expression):
    """An expression's value on the board. `run` is a function that `program_on` has yielded."""
    return ast.literal_eval(run(f"print(repr({expression}))"))


def _with_rom_by_calls(style):
    """While it lasts, a new emulated board runs rom_by_calls.py before each boot."""
    from packager.emulator.micropython_relay import Relay  # needs a POSIX host

    source = Path(__file__).with_name("rom_by_calls.py").read_text("utf-8")
    prelude = f"exec({source!r}, {{'ERASES_RANGES': {style == 'ranges'}}})"

    def relay(command, environment):
        def with_prelude(runs_main):
            *words, code = command(runs_main)
            return [*words, f"{prelude}; {code}"]

        return Relay(with_prelude, environment)

    return mock.patch("packager.emulator.micropython_relay.Relay", relay)


class Board(EmulatedMicroPython):
    def __init__(self, target=UNIX, rom_style="blocks", **options):
        """The emulator's ROMFS is a block device. rom_by_calls.py has the styles "ranges" and "start"."""
        require_program("micropython")
        with nullcontext() if rom_style == "blocks" else _with_rom_by_calls(rom_style):
            super().__init__(target, **options)

    def is_at_work(self):
        """Whether it has input still to take, code to run or output to give. Only Linux tells."""
        relay = self._relay
        if relay._to_board or relay._to_host or not relay._is_up:
            return True
        try:
            if select.select([relay._line, relay._unread, relay._output], [], [], 0)[0]:
                return True
            status = Path(f"/proc/{relay._process.pid}/status")
            return sys.platform == "linux" and "(sleeping)" not in status.read_text()
        except OSError:  # it is restarting
            return True

    def flash_contents(self):
        """Every byte of the filesystem's flash, and of the ROMFS partition."""
        return tuple(path.read_bytes() for path in self.flash_files)

    def put_flash_contents(self, contents):
        """They take effect at the next reset."""
        for path, content in zip(self.flash_files, contents, strict=True):
            with path.open("r+b") as file:
                file.write(content)

    def write_file(self, name, text):
        self.evaluate("0", f"with open({name!r}, 'w') as file: file.write({text!r})")

    def connect(self, **options):
        return closing(open_link(open_port(self.port_name), **options))

    def push(self, request):
        with self.connect() as link:
            return link.push(request, silent)

    def program(self):
        return program_on(self.port_name)

    def evaluate(self, expression, setup="import mcupack, os"):
        with self.program() as run:
            run(setup)
            return value(run, expression)

    def our_files(self):
        return sorted(self.evaluate("os.listdir('/lib/mcupack')", "import os"))

    def mpremote(self, *arguments):
        command = [require_program("mpremote"), "connect", self.port_name, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
