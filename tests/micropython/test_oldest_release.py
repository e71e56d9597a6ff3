"""MicroPython 1.19.1, the oldest release that we claim."""

from contextlib import closing
from pathlib import Path
from subprocess import run

import pytest

from packager.deploy.connect import connect
from packager.deploy.micropython import repl
from packager.device.port import open_port
from packager.emulator.micropython_relay import Relay
from packager.progress import silent
from tests.micropython.models import NEW, OLD
from tests.support.micropython import answer, links_answer, request_for
from tests.support.outside import require_program

PROGRAM = """
import sys
sys.path.insert(0, sys.argv[1])
import mcupack
model = mcupack.load('model')
print(list(model.predict(list(range(12)))), model.label(1), len(model.predict_real([0.5] * 12)))
try:
    model.predict(memoryview(bytearray(12)))
except TypeError:
    print('refused')
"""


@pytest.mark.slow
@pytest.mark.parametrize("weights", ["copied", "paged"])
def test_a_push_and_a_run(weights, tmp_path, monkeypatch):
    monkeypatch.setattr(repl, "_BURST_SECONDS", 0)
    program = require_program("micropython-1.19.1")
    command = [program, str(Path(__file__).with_name("oldest_board.py")), str(tmp_path)]
    request = request_for(NEW, weights=weights, labels=tuple("abcd"))
    relay = Relay(lambda runs_main: command, {})
    try:
        with closing(connect(open_port(relay.port_name))) as link:
            assert link.info().firmware.startswith("MicroPython 1.19.1")
            link.push(request, silent)
            assert links_answer(link) == answer(NEW)
            link.try_out(request_for(OLD), silent)
            assert links_answer(link) == answer(OLD)
            link.select(link.info().models[0], request.image)
            assert links_answer(link) == answer(NEW)
    finally:
        relay.stop()
    printed = run([program, "-c", PROGRAM, tmp_path / "lib"], capture_output=True, text=True, timeout=60).stdout
    assert printed.splitlines() == [f"{answer(NEW)} b 4", "refused"]
