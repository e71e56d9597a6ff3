"""--feed-rows in the planner and the C runtime."""

from dataclasses import replace

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.reference.execute import run
from packager.samples.frames import CameraMode, FrameFormat
from packager.simplify.prepare import prepare
from packager.stages import deployed_graph
from packager.stages.frames import CannotFeed
from packager.stages.options import StageOptions
from packager.target.instruction_sets import ARMV7EM, X64
from tests.frames import models
from tests.frames.models import INT8, SCALE, CameraProgram, classifier, noise_frame, random_camera
from tests.support import c_api
from tests.support.c_api import OK
from tests.support.graphs import assert_same_outputs
from tests.support.host import HostFailure, fuzz_on_host, run_on_host
from tests.support.images import edited
from tests.support.networks import add_filter, random_network
from tests.support.plans import ISAS
from tests.support.small_models import image_of, passing_through

CAMERA = CameraMode(30, 24, FrameFormat.RGB565)
FRAME = noise_frame(CAMERA)


def fed(graph, **options):
    return deployed_graph(prepare(graph), StageOptions(feed_rows=True, **options))


def samples_for(graph):
    (tensor,) = graph.inputs
    values = np.random.default_rng(0).uniform(-1, 1, (2, *tensor.shape[1:]))
    return [(values if tensor.dtype == "float32" else 127 * values).astype(tensor.dtype)]


def assert_every_plan_runs(graph, inputs, isa=ARMV7EM):
    planner = Planner(fed(graph), isa)
    for plan in dict.fromkeys([planner.fastest(), planner.smallest()]):
        assert plan.placements[plan.graph.inputs[0]].nbytes < graph.inputs[0].nbytes
        assert_same_outputs(run_on_host(write_image(plan), inputs), run(graph, inputs))


@pytest.mark.slow
def test_random_networks_give_their_results_or_are_refused():
    served = 0
    for seed in range(40):
        graph, inputs = random_network(seed)
        try:
            assert_every_plan_runs(graph, inputs, ISAS[seed % len(ISAS)])
            served += 1
        except CannotFeed:
            pass
    assert served >= 25


def with_padding_first():
    """Its first rows need no input, so they are due before any comes."""
    b = models.builder()
    options = {"padding": "EXPLICIT", "explicit_padding": (3, 1, 0, 0), "stride_h": 1, "stride_w": 1}
    tensor = add_filter(b, "CONV_2D", b.input((1, 12, 6, 3), *INT8), (9, 1, 1, 3), **options)
    add_filter(b, "CONV_2D", tensor, (2, 1, 3, 9), padding="SAME", stride_h=1, stride_w=1)
    return b.graph()


def over_time():
    """No picture: its rows are steps."""
    b = models.builder()
    steps = b.add("RESHAPE", [b.input((1, 30, 6), *INT8), b.constant([1, 1, 30, 6])])
    add_filter(b, "CONV_2D", steps, (2, 1, 3, 6), padding="SAME", stride_h=1, stride_w=1)
    return b.graph()


@pytest.mark.parametrize(
    "graph",
    [
        classifier((1, 3, 20, 28), channels_first=True),
        classifier((1, 1, 20, 28), channels_first=True),
        classifier((1, 3, 20, 28), channels_first=True, float_input=True),
        classifier((1, 20, 9, 7)),
        with_padding_first(),
        over_time(),
    ],
    ids=["planes", "one plane", "float planes", "seven channels", "padding first", "over time"],
)
def test_stored_rows_of_other_models(graph):
    assert_every_plan_runs(graph, samples_for(graph))


@pytest.mark.parametrize("frame_format", FrameFormat, ids=lambda each: each.name)
@pytest.mark.parametrize(
    "graph",
    [
        models.showing_its_input((1, 21, 53, 1), *INT8),
        models.showing_its_input((1, 14, 35, 3), "int16", (1 / 32767, 0)),
        models.showing_its_input((1, 9, 17, 4), "float32"),
        models.showing_its_input((1, 3, 13, 18), *INT8, channels_first=True),
        with_padding_first(),
    ],
    ids=["grey", "int16", "float with alpha", "planes", "padding first"],
)
def test_pieces_of_any_size_give_the_whole_frames_result(graph, frame_format):
    whole = CameraProgram.of(graph)
    program = CameraProgram.of(graph, feed_rows=True)
    rng = np.random.default_rng(frame_format)
    for most in (3, 12, 12, 70, 70, 200):
        camera = random_camera(rng, frame_format, most)
        frame = noise_frame(camera)
        wanted = whole.result_of(frame, camera)
        assert program.begin_frame(camera) == OK
        cuts = np.sort(rng.integers(0, camera.height, rng.integers(2 * camera.height))) * camera.row_bytes
        results = [program.feed_rows(piece.tobytes()) for piece in np.split(np.frombuffer(frame, np.uint8), cuts)]
        assert results == [0] * len(cuts) + [1]
        np.testing.assert_array_equal(program.output(), wanted)
        np.testing.assert_array_equal(program.result_of(frame, camera), wanted)


@pytest.fixture
def half_fed():
    """A program that has fed half of a frame. After the test, it must still give a whole frame's result."""
    program = CameraProgram.of(classifier(), feed_rows=True)
    assert program.feed_rows(FRAME) == -c_api.NO_FRAME
    wanted = program.result_of(FRAME, CAMERA)
    assert program.feed_rows(FRAME) == -c_api.NO_FRAME
    assert program.begin_frame(CAMERA) == OK
    assert program.feed_rows(FRAME[: len(FRAME) // 2]) == 0
    program.wanted = wanted
    yield program
    assert program.begin_frame(CAMERA) == OK
    assert program.feed_rows(FRAME) == 1
    np.testing.assert_array_equal(program.output(), wanted)


def test_a_run_in_mid_frame_is_refused_and_the_frame_goes_on(half_fed):
    assert half_fed.call("check_inputs") == c_api.NEEDS_ROWS
    half_fed.model.run()
    assert half_fed.predict_frame(FRAME, CAMERA) == c_api.MID_FRAME
    assert half_fed.call("top", bytes(32)) == c_api.MID_FRAME
    assert half_fed.call("input", 0, None) == 0
    assert half_fed.feed_rows(FRAME[len(FRAME) // 2 :]) == 1
    np.testing.assert_array_equal(half_fed.output(), half_fed.wanted)
    assert half_fed.model.top().index == half_fed.wanted.argmax()


@pytest.mark.parametrize(
    ("piece", "status"),
    [(FRAME, c_api.TOO_MANY_ROWS), (FRAME[:61], c_api.WRONG_SIZE)],
    ids=["too many", "part of one"],
)
def test_a_wrong_piece_drops_the_frame(half_fed, piece, status):
    assert half_fed.feed_rows(piece) == -status
    assert half_fed.feed_rows(FRAME[len(FRAME) // 2 :]) == -c_api.NO_FRAME
    assert half_fed.call("top", bytes(32)) == c_api.MID_FRAME
    assert half_fed.predict_frame(FRAME, CAMERA) == OK


@pytest.mark.parametrize("call", ["reset", "self_test"])
def test_a_reset_drops_the_frame(half_fed, call):
    half_fed.call(call)
    assert half_fed.feed_rows(FRAME[len(FRAME) // 2 :]) == -c_api.NO_FRAME


def test_stored_rows_must_be_whole_and_not_too_many(half_fed):
    for count, status in ((28 * 3 + 1, c_api.WRONG_SIZE), (21 * 28 * 3, c_api.TOO_MANY_ROWS)):
        assert half_fed.call("begin_input") == OK
        assert half_fed.feed_rows(bytes(count)) == -status


def test_each_call_names_the_flag_that_it_needs():
    whole = CameraProgram.of(classifier())
    assert whole.begin_frame(CAMERA) == whole.call("begin_input") == -whole.feed_rows(FRAME) == c_api.NEEDS_FEED_ROWS
    assert CameraProgram.of(classifier(), None, feed_rows=True).begin_frame(CAMERA) == c_api.NEEDS_IMAGE_SCALE


def dense_on(shape):
    b = models.builder()
    source = b.input(shape, *INT8)
    add_filter(b, "FULLY_CONNECTED", source, (2, source.size))
    return b.graph()


def reading_its_input_late():
    b = models.builder()
    source = b.input((1, 8, 8, 3), *INT8)
    mean = b.add("MEAN", [source, b.constant([1, 2])], keep_dims=True)
    b.add("ADD", [source, mean])
    return b.graph()


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (dense_on((1, 8, 8, 1)), r"'fully_connected_0' \(FULLY_CONNECTED\) reads all of its input at once"),
        (dense_on((1, 64)), "which is one row"),
        (reading_its_input_late(), r"'add_1' \(ADD\) reads its input after 'mean_0'"),
        (passing_through(((1, 8, 8, 1), *INT8)), "also one of its outputs"),
        (passing_through(((1, 8, 8, 1), *INT8), ((1, 4), *INT8)), "one input, and this one has 'tensor_1', 'tensor_2'"),
    ],
)
def test_a_model_that_needs_all_its_input_is_refused_by_name(graph, words):
    with pytest.raises(CannotFeed, match=words):
        Planner(fed(graph), ARMV7EM)


def test_the_page_grows_to_hold_the_first_chain():
    plan = Planner(fed(classifier()), X64, PlanRequest(page_bytes=16)).default()
    first_loop = [plan.layers[index] for index in plan.loops[0].layers]
    assert len(first_loop) == 2
    assert plan.page_bytes >= sum(planned.constant_bytes for planned in first_loop) > 16


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (("operands", "channels", 6, lambda _: 1), "refused: 7"),  # the state is too short
        (("operands", "type", 0, lambda _: 1), "refused: 7"),
        (("layers", "rows", 19), "refused: 7"),
        (("header", "self_test_seed", 1), "self-test failed"),
        (("frame_probes", "row", 20), "self-test failed"),
        (("frame_probes", "format", 5), "self-test failed"),
        (("frame_probes", "low", 128), "self-test failed"),
        (("image_scale", "white", 0.9), "self-test failed"),
    ],
)
def test_the_validator_and_the_self_test_find_damage(edit, words):
    image = image_of(classifier(), image_scale=SCALE, feed_rows=True)
    with pytest.raises(HostFailure, match=words):
        run_on_host(edited(image, *edit), samples_for(image))


@pytest.mark.parametrize("feed_rows", [False, True])
@pytest.mark.parametrize(
    "graph",
    [classifier((1, 8, 6, 3)), models.showing_its_input((1, 4, 5, 6), "float32", channels_first=True)],
    ids=["int8", "float planes"],
)
def test_damaged_images_stay_in_their_memory(graph, feed_rows):
    assert fuzz_on_host(image_of(graph, image_scale=SCALE, feed_rows=feed_rows), seed=1, count=2500) > 100


def test_rows_take_no_state_from_the_model():
    image = image_of(classifier(), feed_rows=True)
    assert image.meaning == replace(image_of(classifier()).meaning, feeds_rows=True)
    assert not image.has_state
    assert not image.keeps_input
