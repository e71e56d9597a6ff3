"""An emulated MicroPython board, and small models for it."""

import ast
import subprocess
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from packager.deploy.micropython.emulated import EmulatedMicroPython
from packager.deploy.micropython.link import MicroPythonLink
from packager.deploy.micropython.repl import RawRepl
from packager.device.board import PushRequest
from packager.device.port import open_port
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.progress import silent
from packager.reference.samples import split_samples, stack_samples
from packager.simplify.prepare import prepare
from packager.target.catalog import load_target
from packager.target.instruction_sets import X64
from packager.target.model import Region
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter
from tests.support.outside import require_program

UNIX = load_target("unix-micropython")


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


def request_for(graph, name="model", weights="copied", page_bytes=1024, **options):
    image = write_image(Planner(graph, X64, PlanRequest(page_bytes if weights == "paged" else 0)).default())
    return PushRequest(image, name, weights=weights, **options)


def infer_all(link, image, inputs, keep_state=False):
    results = []
    for sample in split_samples(image.inputs, inputs):
        if not keep_state:
            link.reset_state()
        outputs = zip(link.infer([array.tobytes() for array in sample]), image.outputs, strict=True)
        results.append([np.frombuffer(data, tensor.dtype).reshape(tensor.shape) for data, tensor in outputs])
    return stack_samples(results)


class Board(EmulatedMicroPython):
    def __init__(self, target=UNIX, **options):
        require_program("micropython")
        super().__init__(target, **options)

    def connect(self, **options):
        return closing(MicroPythonLink(open_port(self.port_name), **options))

    def push(self, request):
        with self.connect() as link:
            return link.push(request, silent)

    @contextmanager
    def program(self):
        """Yields a function that runs code as a user's program would after a reset, and returns what it printed."""
        with open_port(self.port_name) as port:
            repl = RawRepl(port)
            repl.enter()
            repl.soft_reset()
            yield repl.run

    def evaluate(self, expression, setup="import mcupack, os"):
        with self.program() as run:
            run(setup)
            return ast.literal_eval(run(f"print(repr({expression}))"))

    def mpremote(self, *arguments):
        command = [require_program("mpremote"), "connect", self.port_name, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
