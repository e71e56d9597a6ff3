"""`model.push`, as a program on the board uses it."""

import numpy as np
import pytest

from packager.deploy.micropython.channel import BoardError
from packager.deploy.micropython.verdict import assess
from packager.deploy.starters import micropython_program
from packager.device.board import PushRequest
from packager.fit.verdict import Budget
from packager.graph.emitter import Emitter
from packager.graph.model import Tensor
from packager.progress import silent
from packager.stream.graphs import FrameStage, streamed
from packager.stream.reference import StreamReference
from tests.micropython.heap import boundaries
from tests.stream.models import gesture_case
from tests.support.micropython import UNIX, Board, request_for, value

pytestmark = pytest.mark.slow

CASE = gesture_case()
READINGS = np.round(CASE.recording(3)).clip(-1, 2)  # whole numbers, so that every type can hold them
EXPECTED = CASE.each_window_alone(READINGS)[-1][0].tolist()
AUDIO = np.random.default_rng(0).integers(-20000, 20000, 130, np.int16)


def audio_stream():
    emitter = Emitter("stage")
    frame = Tensor("frame", (1, 3), "int16")
    row = emitter.emit("MUL", emitter.real(frame), 1e-4)
    return streamed(CASE.network, 4, FrameStage(emitter.graph([frame], [row]), frame_step=3))


@pytest.fixture(scope="module")
def run():
    with Board() as board:
        board.push(request_for(CASE.stream, "copied"))
        board.push(request_for(CASE.stream, "paged", "paged", page_bytes=64))
        board.push(request_for(audio_stream(), "audio"))
        board.push(request_for(CASE.network, "plain"))
        with board.program() as run:
            run("import gc, mcupack, micropython\nfrom array import array")
            run(f"floats = {READINGS.ravel().tolist()}\nintegers = [int(value) for value in floats]")
            run(f"samples = {AUDIO.tolist()}")
            run("model, paged, audio = map(mcupack.load, ('copied', 'paged', 'audio'))")
            yield run


def pushed(run, model, expression):
    run(f"{model}.reset()")
    return value(run, f"({model}.push({expression}), list({model}.outputs[0].get()))")


@pytest.mark.parametrize(
    "readings",
    [
        *("floats", "integers", "tuple(floats)", "array('f', floats)", "array('d', floats)", "array('h', integers)"),
        *("array('b', integers)", "array('q', integers)", "memoryview(array('f', [9] + floats))[1:]"),
    ],
)
def test_readings_come_in_any_flat_sequence(run, readings):
    assert pushed(run, "model", readings) == (3, EXPECTED)


@pytest.mark.parametrize(
    "samples",
    [
        *("samples", "array('h', samples)", "array('i', samples)", "bytes(array('h', samples))"),
        "memoryview(b'-' + bytes(array('h', samples)))[1:]",
    ],
)
def test_audio_comes_as_integers_or_bytes(run, samples):
    results = StreamReference(audio_stream()).push(AUDIO)
    assert pushed(run, "audio", samples) == (len(results), results[-1][0][0].tolist())


@pytest.mark.parametrize("model", ["model", "paged"])
def test_a_push_allocates_nothing(run, model):
    run(f"""
def push_each(model, pieces):
    results = 0
    micropython.heap_lock()
    for piece in pieces:
        results += model.push(piece)
    micropython.heap_unlock()
    return results
{model}.reset()
pieces = [floats[:7], tuple(integers[7:50]), [], array('f', floats[50:99]), array('h', integers[99:])]
""")
    assert value(run, f"(push_each({model}, pieces), list({model}.outputs[0].get()))") == (3, EXPECTED)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("model.push([0.5, 'x'])", "TypeError.*flat list"),
        ("model.push([[0, 0, 0]])", "TypeError.*flat list"),
        ("model.push(0.5)", "TypeError.*flat list"),
        ("model.push(0, 0, 1)", r"TypeError.*push\(\(x, y, z\)\)"),
        ("model.top()", "ValueError.*no result yet"),
        ("mcupack.load('plain').push([0])", "ValueError.*--hop"),
        ("model.push(b'abcdef')", "TypeError.*not bytes"),
        ("model.predict([0] * 96)", r"ValueError.*push\(\)"),
        ("model.predict_real([0.0] * 12)", r"ValueError.*push\(\)"),
        ("model.run()", r"ValueError.*push\(\)"),
        ("audio.push([0.5])", "TypeError.*16-bit"),
        ("audio.push(array('f', [0]))", "TypeError.*16-bit"),
        ("audio.push(b'abc')", "TypeError.*two bytes"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_stream_as_it_was(run, call, words):
    run("model.reset()\nmodel.push(floats[:40])")
    with pytest.raises(BoardError, match=words):
        run(call)
    assert value(run, "(model.push(floats[40:]), list(model.outputs[0].get()))") == (3, EXPECTED)


def test_the_best_class_lasts_until_the_next_result(run):
    pushed(run, "model", "floats")
    assert value(run, "(model.push([0]), model.top()[0])") == (0, np.argmax(EXPECTED))


def test_readings_of_another_scale_are_refused(run):
    with pytest.raises(BoardError, match="scale them as in training"):
        pushed(run, "paged", "[1000] * 200")


def test_a_stream_runs_in_the_least_heap_that_its_verdict_grants():
    limits = list(boundaries(CASE.stream, romfs=False))
    for ram in (limits[0], limits[-1]):
        verdict = assess(CASE.stream, UNIX, Budget(ram=ram))
        image = verdict.deployable.image
        with Board(ram=ram) as board:
            with board.connect() as link:
                link.push(PushRequest(image, "model", weights=verdict.weights), silent)
                assert link.push_readings(READINGS.ravel()) == 3
            with board.program() as run:
                run(micropython_program(image, "model"))
                assert run("print(sum(model.push((0.5, 1, -1)) for _ in range(400)))").strip() == "100"
