"""mcupack_push, compiled for this machine under the sanitizers."""

from dataclasses import replace

import numpy as np
import pytest

from packager.device.board import PushRequest
from packager.errors import DeviceError, InputError
from packager.graph.emitter import Emitter
from packager.graph.model import Tensor
from packager.image.reader import read_image
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.progress import silent
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.stream.graphs import FrameStage, streamed
from packager.stream.reference import StreamReference
from packager.target.instruction_sets import ARMV7EM, PORTABLE
from tests.loader.host_board import HostBoard
from tests.stream.models import SequenceBuilder, StreamCase, assert_pushes_give, cut_at_random, gesture_case
from tests.support.c_api import NEEDS_PUSH, OK, OUT_OF_RANGE, WRONG_TENSOR
from tests.support.graphs import GraphBuilder, random_case
from tests.support.host import HostFailure, fuzz_on_host, push_on_host, top_statuses_on_host

RESET = None


def image_of(graph):
    return write_image(Planner(graph, PORTABLE).fastest())


def counts(answers):
    """What each push returned: its number of results, or a negative status."""
    return [count for count, _ in answers]


def passing_through(steps, dtype="int8", quantization=(0.1, 3), hop=1):
    """Its result is its window of one feature."""
    b = GraphBuilder()
    b.add("RESHAPE", [b.input((1, steps, 1), dtype, quantization), b.constant([1, steps])])
    return StreamCase(prepare(b.graph()), steps, features=1, hop=hop)


def test_a_reset_empties_the_window_even_inside_a_step():
    case = gesture_case()
    readings = case.recording(3)
    answers = push_on_host(
        image_of(case.stream), [case.recording(2, seed=1).ravel()[:-1], RESET, readings[:31], readings[31:]]
    )
    assert counts(answers)[1:] == [0, 0, 3]
    np.testing.assert_array_equal(answers[-1][1][0].ravel(), case.each_window_alone(readings)[-1][0])


def test_there_is_no_best_class_before_the_first_result():
    image = image_of(passing_through(steps=4, hop=2).stream)
    step = np.ones(1, np.float32)
    statuses = top_statuses_on_host(image, [*[step] * 5, RESET, *[step] * 4])
    assert statuses == [NEEDS_PUSH] * 3 + [OK, OK] + [NEEDS_PUSH] * 4 + [OK]


@pytest.mark.parametrize(
    ("dtype", "quantization"), [("int8", (0.1, 3)), ("uint8", (0.07, 130)), ("int16", (3e-4, 0)), ("float32", None)]
)
def test_readings_are_converted_as_the_host_does(dtype, quantization):
    case = passing_through(400, dtype, quantization, hop=400)
    ties_and_steps = np.arange(-198, 198) / 2 * case.network.inputs[0].scale
    readings = np.float32([*ties_and_steps, 1e9, -1e9, 1e-30, -0.0]).reshape(-1, 1)
    ((count, (window,)),) = push_on_host(image_of(case.stream), [readings])
    assert count == 1
    np.testing.assert_array_equal(window.ravel(), case.stored(readings).ravel())


@pytest.mark.parametrize(("dtype", "quantization"), [("int8", (260.0, -1)), ("float32", None)])
def test_integers_are_real_values_too(dtype, quantization):
    case = passing_through(20, dtype, quantization, hop=7)
    integers = np.random.default_rng(0).integers(-32768, 32768, (60, 1), np.int16)
    integers[-9:-6, 0] = (-32768, 32767, 0)
    pieces = np.split(integers.ravel(), [5, 21, 55])
    assert_pushes_give(case, integers.astype(np.float32), pieces, push_on_host(image_of(case.stream), pieces))


def test_a_jolt_saturates_but_a_wrong_scale_or_nan_is_reported():
    case = gesture_case(hop=1)
    image = image_of(case.stream)
    jolted = case.recording(40)
    jolted[10:25] *= 1000
    assert_pushes_give(case, jolted, [jolted.ravel()], push_on_host(image, [jolted]))

    answers = push_on_host(image, list(case.recording(1) * 1000))
    assert counts(answers) == [0] * 31 + [-OUT_OF_RANGE]
    assert counts(push_on_host(image, [np.float32([0, np.nan]), np.float32([0])])) == [-OUT_OF_RANGE, 0]


def test_a_model_that_is_no_stream_refuses_a_push():
    assert counts(push_on_host(image_of(gesture_case().network), [np.zeros(96, np.float32)])) == [-WRONG_TENSOR]


def stateful_case(name):
    """The first random graph of this kind that takes one sequence."""
    graphs = (prepare(random_case(name, seed).graph) for seed in range(100))
    return next(graph for graph in graphs if graph.inputs[0].shape[0] == 1 and min(graph.inputs[0].shape[1:]) > 1)


@pytest.mark.parametrize("name", ["SVDF-int8", "READ_VARIABLE-int8", "READ_VARIABLE-float32"])
def test_a_model_with_state_sees_each_step_once(name):
    network = stateful_case(name)
    *_, steps, features = network.inputs[0].shape
    case = StreamCase(network, steps, features, hop=steps)
    readings = case.recording(9)
    inputs = case.stored(readings)[: 9 * steps].reshape(9, *network.inputs[0].shape)
    answers = push_on_host(image_of(case.stream), cut_at_random(readings, 1))
    assert sum(counts(answers)) == 9
    np.testing.assert_allclose(answers[-1][1][0].ravel(), run(network, [inputs], keep_state=True)[0][-1].ravel())
    with pytest.raises(InputError, match=f"keeps state.* give --hop {steps}"):
        streamed(network, hop=steps + 1, features=features)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_an_lstm_over_a_whole_sequence_starts_each_window_afresh(dtype):
    graphs = (prepare(random_case(f"UNIDIRECTIONAL_SEQUENCE_LSTM-{dtype}", seed).graph) for seed in range(100))
    network = next(
        it for it in graphs if it.inputs[0].shape[:2] == (1, 4) and not it.operators[0].options["time_major"]
    )
    case = StreamCase(network, *network.inputs[0].shape[1:], hop=1)
    readings = case.recording(8)
    pieces = cut_at_random(readings, 2)
    assert_pushes_give(case, readings, pieces, push_on_host(image_of(case.stream), pieces))


@pytest.mark.parametrize("hop", [1, 2, 5, 20])
@pytest.mark.parametrize(("frame_step", "leading_zeros"), [(4, 0), (5, 0), (5, 6), (12, 0), (17, 3)])
def test_a_front_end_gets_each_frame_once(hop, frame_step, leading_zeros):
    """The stage gives three of its frame's twelve samples."""
    emitter = Emitter("stage")
    frame = Tensor("frame", (1, 12), "int16")
    row = emitter.emit("MUL", emitter.real(emitter.strided_slice(frame, [slice(None), slice(0, 12, 5)])), 1e-4)
    case = gesture_case(hop, steps=16)
    graph = streamed(case.network, hop, FrameStage(emitter.graph([frame], [row]), frame_step, leading_zeros))

    audio = np.random.default_rng(0).integers(-20000, 20000, (16 + 3 * hop) * frame_step + 12, np.int16)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(audio, (leading_zeros, 0)), 12)[::frame_step]
    expected = [outputs[0] for outputs in case.each_window_alone(frames[:, ::5] * np.float32(1e-4))]
    np.testing.assert_array_equal([outputs[0][0] for outputs in StreamReference(graph).push(audio)], expected)

    image = image_of(graph)
    stream = image.meaning.stream
    assert stream.steps_until(len(expected) - 1) <= len(audio) < stream.steps_until(len(expected))
    results = 0
    for count, (output,) in push_on_host(image, cut_at_random(audio, 5)):
        results += count
        assert results == 0 or output.ravel().tolist() == expected[results - 1].tolist()
    assert results == len(expected)
    assert counts(push_on_host(image, [audio.astype(np.float32)])) == [-WRONG_TENSOR]


def test_the_image_describes_its_stream():
    graph = gesture_case().stream
    assert read_image(image_of(graph).data).meaning.stream == graph.meaning.stream


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_the_self_test_notices_a_window_that_moves_wrongly(dtype):
    plan = Planner(passing_through(32, dtype, (0.1, 0) if dtype == "int8" else None, hop=8).stream, PORTABLE).fastest()

    def shifting_less(planned):
        if planned.layer.kind != "SLIDE":
            return planned
        params = replace(planned.variant.params, shift_bytes=planned.variant.params.shift_bytes // 2)
        return replace(planned, variant=replace(planned.variant, params=params))

    push_on_host(write_image(plan), [])
    with pytest.raises(HostFailure, match="self-test"):
        push_on_host(write_image(replace(plan, layers=tuple(map(shifting_less, plan.layers)))), [])


@pytest.mark.parametrize(("hop", "padding"), [(2, "SAME"), (3, "VALID"), (11, "VALID")])
def test_a_damaged_stream_is_refused_or_harmless(hop, padding):
    b = SequenceBuilder(0)
    b.convolution(b.convolution(b.window(10, 2), padding=padding, channels=2), padding=padding, channels=2)
    image = write_image(Planner(streamed(prepare(b.graph()), hop), ARMV7EM).fastest())
    assert fuzz_on_host(image, seed=hop, count=3000) > 100


def test_the_first_releases_loader_is_not_sent_a_stream():
    board = HostBoard(released=True)
    before = board.save()
    with pytest.raises(DeviceError, match="Export again"):
        board.link().push(PushRequest(image_of(gesture_case().stream), "gesture"), silent)
    assert board.save() == before
