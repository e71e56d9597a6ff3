"""Frames and rows, as a program on the board uses them."""

import numpy as np
import pytest

from packager.deploy.micropython.channel import BoardError
from packager.deploy.micropython.verdict import assess
from packager.deploy.starters import micropython_program
from packager.device.board import PushRequest
from packager.fit.verdict import Budget
from packager.graph.meaning import ImageScale
from packager.progress import silent
from packager.reference.execute import run as run_in_reference
from packager.samples.frames import CameraMode, FrameFormat
from packager.simplify.prepare import prepare
from packager.stages import deployed_graph
from packager.stages.options import StageOptions
from tests.frames.models import SCALE, CameraProgram, classifier, noise_frame, showing_its_input
from tests.micropython.heap import boundaries
from tests.support.micropython import UNIX, Board, request_for, value

pytestmark = pytest.mark.slow

NETWORK = prepare(classifier())
WHOLE = deployed_graph(NETWORK, StageOptions(image_scale=SCALE))
FED = deployed_graph(NETWORK, StageOptions(image_scale=SCALE, feed_rows=True))
STORED_ONLY = deployed_graph(NETWORK, StageOptions(feed_rows=True))
NOISE = noise_frame(CameraMode(14, 30, FrameFormat.RGB888))


def expected(frame_format=FrameFormat.RGB565):
    camera = CameraMode(14, 30, frame_format)
    return CameraProgram.of(NETWORK).result_of(NOISE[: camera.frame_bytes], camera)[0].tolist()


@pytest.fixture(scope="module")
def run():
    with Board() as board:
        for name, graph in {"plain": NETWORK, "whole": WHOLE, "fed": FED, "stored": STORED_ONLY}.items():
            board.push(request_for(graph, name))
        board.push(request_for(FED, "paged", "paged", page_bytes=64))
        with board.program() as run:
            run("import mcupack, micropython\nfrom array import array")
            run(f"noise = bytes.fromhex('{NOISE.hex()}')\nframe = noise[:840]")
            run("plain, whole, fed, stored, paged = map(mcupack.load, ('plain', 'whole', 'fed', 'stored', 'paged'))")
            yield run


@pytest.mark.parametrize("model", ["whole", "fed", "paged"])
@pytest.mark.parametrize("frame_format", FrameFormat, ids=lambda each: each.name)
def test_each_format_gives_what_c_does(run, model, frame_format):
    name = frame_format.name.lower().replace("_", "-")
    call = f"{model}.predict_frame(noise[:{14 * 30 * frame_format.pixel_bytes}], 14, 30, {name!r})"
    assert value(run, f"list({call})") == expected(frame_format)
    assert value(run, f"{model}.top()[0]") == np.argmax(expected(frame_format))


@pytest.mark.parametrize(
    "frame", ["bytearray(frame)", "array('H', frame)", "memoryview(b'-' + frame)[1:]", "Own(frame)"]
)
def test_a_frame_is_any_buffer(run, frame):
    run("class Own(bytearray): pass")
    assert value(run, f"list(whole.predict_frame({frame}, 14, 30, 'rgb565'))") == expected()


@pytest.mark.parametrize("model", ["whole", "fed", "paged"])
def test_a_frame_allocates_nothing(run, model):
    run("""
def locked(model):
    micropython.heap_lock()
    result = model.predict_frame(frame, 14, 30, 'rgb565')
    micropython.heap_unlock()
    return list(result)
""")
    assert value(run, f"locked({model})") == expected()


@pytest.mark.parametrize("model", ["fed", "paged"])
def test_rows_allocate_nothing(run, model):
    run("""
def feed(model, pieces):
    done = 0
    micropython.heap_lock()
    model.begin_frame(14, 30, 'rgb565')
    for piece in pieces:
        done = 2 * done + model.feed_rows(piece)
    micropython.heap_unlock()
    return done, list(model.outputs[0])
""")
    assert value(run, f"feed({model}, [frame[:28], b'', frame[28:812], frame[812:]])") == (1, expected())


@pytest.mark.parametrize("model", ["stored", "paged"])
def test_stored_rows(run, model):
    values = np.resize(np.frombuffer(NOISE[:840], np.int8), (1, 20, 28, 3))
    run(f"{model}.begin_input()\nhalf = array('b', frame)")
    assert value(run, f"[{model}.feed_rows(half) for _ in range(2)]") == [False, True]
    assert value(run, f"list({model}.outputs[0])") == run_in_reference(NETWORK, [values])[0][0].tolist()


@pytest.mark.parametrize("feed_rows", [False, True])
def test_objects_lie_in_the_last_frame(feed_rows):
    """The model's scores are the frame's colours, so a green cell is an object, and red is the background."""
    network = prepare(showing_its_input((1, 4, 8, 3), "int8", (1 / 256, -128)))
    options = StageOptions(image_scale=ImageScale(0, 1), decode="fomo", feed_rows=feed_rows)
    picture = np.full((8, 24, 3), (255, 0, 0), np.uint8)
    picture[2:4, 15:18] = (0, 255, 0)
    with Board() as board:
        board.push(request_for(deployed_graph(network, options)))
        with board.program() as run:
            run(f"import mcupack\nmodel = mcupack.load('model')\nframe = bytes.fromhex('{picture.tobytes().hex()}')")
            run("model.predict_frame(frame, 24, 8, 'rgb888')")
            assert value(run, "[tuple(each)[2:] for each in model.objects()]") == [(15, 2, 3, 2)]
            stored = (picture[::2, ::3].astype(int) - 128).ravel().tolist()
            run(f"from array import array\nstored = array('b', {stored})")
            run("model.begin_input(); model.feed_rows(stored)" if feed_rows else "model.predict(stored)")
            assert value(run, "[tuple(each)[2:] for each in model.objects()]") == [(5, 1, 1, 1)]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("plain.predict_frame(frame, 14, 30, 'rgb565')", "ValueError.*--image-scale"),
        ("stored.predict_frame(frame, 14, 30, 'rgb565')", "ValueError.*--image-scale"),
        ("whole.predict_frame(frame, 14, 30, 'gray')", "ValueError: wrong length.*1 byte for gray"),
        ("whole.predict_frame(frame, 14, 30, 'jpeg')", "ValueError.*'rgb565-be', 'rgb888'"),
        ("whole.predict_frame(frame, 15, 28, 'yuv422')", "ValueError.*even width"),
        ("whole.predict_frame(frame, 14 + 2**32, 30, 'rgb565')", "ValueError.*65535"),
        ("whole.predict_frame([0] * 4, 2, 2, 'gray')", "TypeError.*buffer"),
        ("whole.begin_frame(14, 30, 'gray')", "ValueError.*--feed-rows"),
        ("fed.reset(); fed.feed_rows(frame)", r"ValueError: call begin_frame\(\)"),
        ("fed.begin_frame(14, 29, 'rgb565'); fed.feed_rows(frame)", "ValueError: too many rows"),
        ("fed.begin_frame(14, 30, 'rgb565'); fed.feed_rows(frame[:27])", "ValueError: wrong length"),
        ("fed.begin_input(); fed.feed_rows(frame)", "TypeError.*pixels need begin_frame"),
        ("fed.begin_input(); fed.predict_frame(frame, 14, 30, 'rgb565')", r"ValueError.*under way.*reset\(\)"),
        ("fed.begin_input(); fed.top()", "ValueError: no result"),
        ("fed.begin_input(); fed.run()", r"ValueError.*feed_rows\(\)"),
        ("fed.predict(array('b', frame + frame))", r"ValueError.*feed_rows\(\)"),
    ],
)
def test_a_mistake_names_its_remedy(run, call, words):
    with pytest.raises(BoardError, match=words):
        run(call)
    run("fed.reset()")
    assert value(run, "list(fed.predict_frame(frame, 14, 30, 'rgb565'))") == expected()


@pytest.mark.parametrize("weights", ["copied", "paged"])
def test_the_host_steps_through_a_fed_model(weights):
    values = np.resize(np.frombuffer(NOISE, np.int8), (1, 20, 28, 3))
    request = request_for(FED, weights=weights, page_bytes=64)
    with Board() as board, board.connect() as link:
        link.push(request, silent)
        link.run_steps([values.tobytes()], 3)
        link.run_steps(None, 1000)
        scores = link.read_arena(int(request.image.records["outputs"][0]["offset"]), 8)
    assert scores == run_in_reference(NETWORK, [values])[0].tobytes()


@pytest.mark.parametrize("graph", [WHOLE, FED, STORED_ONLY], ids=["whole", "fed", "stored"])
def test_the_starter_runs_in_the_least_heap_that_the_verdict_grants(graph):
    ram = min(boundaries(graph, romfs=False))
    verdict = assess(graph, UNIX, Budget(ram=ram))
    image = verdict.deployable.image
    with Board(ram=ram) as board:
        with board.connect() as link:
            link.push(PushRequest(image, "model", weights=verdict.weights), silent)
            assert link.infer([bytes(image.inputs[0].nbytes)])
        with board.program() as run:
            assert run(micropython_program(image, "model")).strip().startswith(("(", "["))
