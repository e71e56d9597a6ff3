"""A stream's results equal those of running each window by itself, however the readings are cut into pushes."""

from contextlib import closing

import numpy as np
import pytest

from packager.deploy.connect import connect
from packager.deploy.emulation import start_emulator
from packager.device.board import PushRequest
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.progress import silent
from packager.simplify.optimize import optimize
from packager.simplify.prepare import prepare
from packager.stream.incremental import incremental_form
from packager.stream.reference import StreamReference
from packager.target.catalog import load_target
from packager.target.instruction_sets import ARMV6M, ARMV7EM, RV32, X64
from tests.stream.models import StreamCase, assert_pushes_give, cut_at_random, random_case
from tests.support.boards import need_emulator
from tests.support.host import push_on_host
from tests.support.micropython import Board
from tests.support.networks import random_network
from tests.support.speed import mostly_slow

RESULTS = 6


def forms_of(case):
    plain = case.stream
    incremental = incremental_form(optimize(plain))
    return [plain, incremental] if incremental else [plain]


def images_of(case, isa, page_bytes=0):
    """The fastest plan is nearly always incremental where the model allows it, and the smallest often is not."""
    planner = Planner(case.stream, isa, PlanRequest(page_bytes))
    return [write_image(plan) for plan in dict.fromkeys([planner.fastest(), planner.smallest()])]


def check_in_reference(case, seed):
    readings = case.recording(RESULTS)
    pieces = cut_at_random(case.stored(readings), seed)
    for graph in forms_of(case):
        reference = StreamReference(graph)
        answers = []
        last = []
        for piece in pieces:
            results = reference.push(piece)
            last = results[-1] if results else last
            answers.append((len(results), last))
        assert_pushes_give(case, readings, pieces, answers)


def check_on_host(seed):
    case = random_case(seed)
    readings = case.recording(RESULTS)
    pieces = cut_at_random(readings, seed)
    for image in images_of(case, (ARMV7EM, ARMV6M, RV32, X64)[seed % 4]):
        assert_pushes_give(case, readings, pieces, push_on_host(image, pieces))


def check_on_link(link, seed, image, weights="in-place"):
    case = random_case(seed)
    readings = case.recording(RESULTS)
    pieces = cut_at_random(readings, seed)
    link.push(PushRequest(image, "model", weights=weights), silent)
    places = image.records["outputs"][["offset", "bytes"]].tolist()

    def outputs():
        return [np.frombuffer(link.read_arena(*at), it.dtype) for at, it in zip(places, image.outputs, strict=True)]

    assert_pushes_give(case, readings, pieces, [(link.push_readings(piece), outputs()) for piece in pieces])


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(0, 120, 30))
def test_in_the_reference(first_seed):
    for seed in range(first_seed, first_seed + 30):
        check_in_reference(random_case(seed), seed)


@pytest.mark.slow
def test_in_the_reference_with_2d_networks():
    for seed in range(30):
        network = prepare(random_network(seed, layers=5)[0])
        _, steps, width, channels = network.inputs[0].shape
        check_in_reference(StreamCase(network, steps, width * channels, hop=(1, 2, 6)[seed % 3]), seed)


@pytest.mark.slow
def test_the_random_models_exercise_both_forms_and_their_edges():
    forms = [incremental_form(optimize(random_case(seed).stream)) for seed in range(60)]
    slides = [op for form in forms if form for op in form.operators if op.kind == "SLIDE"]
    assert 10 < forms.count(None) < 45
    assert sum(len(op.inputs) == 3 for op in slides) > 5


@pytest.mark.parametrize("seed", mostly_slow(range(24)))
def test_on_the_host(seed):
    check_on_host(seed)


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(120, 240, 30))
def test_more_models_on_the_host(first_seed):
    for seed in range(first_seed, first_seed + 30):
        check_on_host(seed)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "first_seed"), [("generic-m4", 300), ("generic-m0plus", 310), ("generic-rv32", 320)])
def test_on_each_core(name, first_seed):
    need_emulator(name)
    target = load_target(name)
    with start_emulator(target) as emulator, closing(connect(emulator.open_port())) as link:
        for seed in range(first_seed, first_seed + 8):
            for image in images_of(random_case(seed), target.core.isa):
                check_on_link(link, seed, image)


@pytest.mark.slow
@pytest.mark.parametrize(("weights", "page_bytes", "first_seed"), [("copied", 0, 330), ("paged", 256, 340)])
def test_on_micropython(weights, page_bytes, first_seed):
    with Board() as board, board.connect() as link:
        for seed in range(first_seed, first_seed + 4):
            check_on_link(link, seed, images_of(random_case(seed), X64, page_bytes)[0], weights)
