"""MicroPython's own firmware for the Pico: 32-bit objects, our Armv6-M code, littlefs on its flash driver, and USB."""

from contextlib import closing

import numpy as np
import pytest

from packager.deploy.micropython import channel, repl
from packager.deploy.micropython.opening import open_link
from packager.device.board import PushRequest
from packager.device.port import open_port
from packager.progress import silent
from packager.reference.execute import Reference
from packager.target.catalog import load_target
from tests.pico.board import Pico, installed, micropython_with_files
from tests.support import zipped
from tests.support.micropython import answer, links_answer, program_on, value

pytestmark = pytest.mark.slow
TARGET = load_target("pico-micropython")


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """The emulator is many times slower than the chip."""
    monkeypatch.setattr(repl, "_ANSWER_SECONDS", 10)
    monkeypatch.setattr(repl, "_PROMPT_SECONDS", 60)
    monkeypatch.setattr(channel, "_REPLY_SECONDS", 60)


@pytest.fixture(scope="module")
def pico():
    with Pico(installed("micropython.bin")) as pico:
        yield pico


def program(pico):
    return program_on(pico.port_name, seconds=600)


@pytest.fixture(scope="module")
def with_zips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zips")
    zipped.unpack_all(TARGET, folder)
    with Pico(micropython_with_files(folder)) as pico:
        yield pico


def test_pushes_of_copied_and_paged_weights(pico):
    with closing(open_link(open_port(pico.port_name))) as link:
        for weights in ("copied", "paged"):
            link.push(PushRequest(zipped.image_for(zipped.DENSE, TARGET, weights), weights, weights=weights), silent)
            assert links_answer(link) == answer(zipped.DENSE)
        assert link.target(None).micropython.heap_bytes >= TARGET.micropython.heap_bytes


def test_labels_a_stream_and_a_frame_from_zips(with_zips):
    with program(with_zips) as run:
        assert run(zipped.PROGRAM).splitlines() == zipped.expected_lines()


def test_native_code_reads_every_kind_of_sequence(with_zips):
    readings = np.round(zipped.READINGS).clip(-1, 2)  # whole numbers, so that every type can hold them
    expected = zipped.GESTURES.each_window_alone(readings)[-1][0].tolist()
    sequences = ["floats", "integers", "tuple(floats)", "memoryview(array('f', [9] + floats))[1:]"]
    sequences += [f"array({code!r}, floats)" for code in "fd"] + [f"array({code!r}, integers)" for code in "bhilq"]
    with program(with_zips) as run:
        run("import mcupack\nfrom array import array\nmodel = mcupack.load('stream')")
        run(f"floats = {readings.ravel().tolist()}\nintegers = [int(value) for value in floats]")
        for sequence in sequences:
            run("model.reset()")
            assert value(run, f"(model.push({sequence}), list(model.outputs[0].get()))") == (3, expected), sequence


def test_real_values_are_converted_by_native_code(with_zips):
    stored = np.arange(12, dtype=np.int8)
    reals = (stored + 3) * 0.5  # by the input's zero point and scale
    (expected,) = Reference(zipped.DENSE).invoke([stored[None]])
    with program(with_zips) as run:
        run(f"import mcupack, micropython\nmodel = mcupack.load('labelled')\nreals = {reals.tolist()}")
        # The Python that stands in for native code allocates a float for each value.
        run("set_real = model.inputs[0].set_real\ndef locked():\n micropython.heap_lock()\n set_real(reals)")
        run("try:\n locked()\nfinally:\n micropython.heap_unlock()\nmodel.run()")
        assert value(run, "list(model.outputs[0].get())") == expected[0].tolist()
