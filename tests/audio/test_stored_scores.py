"""Published models give the stored scores from their clips alone, on every kind of board."""

import ast

import numpy as np
import pytest

from packager import api
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.target.catalog import load_target
from packager.target.instruction_sets import PORTABLE
from tests.audio.models import shared_audio
from tests.micropython.native import push_natively
from tests.support.boards import need_emulator
from tests.support.corpus import model_path
from tests.support.host import push_on_host
from tests.support.micropython import Board, request_for
from tests.support.sounds import read_plain_wav

pytestmark = pytest.mark.slow

# By model: its front end, the key of its stored scores, and a clip that it knows.
MODELS = {
    "micro_speech": ("micro-speech", "micro_speech_scores", "yes"),
    "okay_nabu": (None, "okay_nabu_scores", "espeak_okay_nabu"),
    "kws_int8": ("mlperf-kws", "kws_scores", "silence"),
    "wakeword_int8": ("mlperf-wakeword", "sww_scores", "marvin"),
}
EXACT = ("micro_speech", "okay_nabu")


def load(name):
    front_end, _, _ = MODELS[name]
    return api.load(model_path(name) if front_end else shared_audio() / f"{name}.json", front_end=front_end)


def known_clip(name):
    return shared_audio() / f"{MODELS[name][2]}.wav"


def stored_scores(name, clip):
    return np.load(clip.with_suffix(".npz")).get(MODELS[name][1])


def assert_gives_stored_scores(name, clip, scores):
    stored = stored_scores(name, clip).reshape(scores.shape)
    if name in EXACT:
        np.testing.assert_array_equal(scores, stored)
    np.testing.assert_array_equal(scores.argmax(axis=-1), stored.argmax(axis=-1))


@pytest.mark.parametrize("name", MODELS)
def test_every_clip_in_the_reference(name):
    model = load(name)
    clips = [clip for clip in sorted(shared_audio().glob("*.wav")) if stored_scores(name, clip) is not None]
    assert len(clips) >= 8
    for clip in clips:
        scores = api.run(model, clip)
        assert_gives_stored_scores(name, clip, scores[0])
        if name == "okay_nabu":
            assert len(api.heard(model, clip, scores)) == (1 if clip == known_clip(name) else 0)


@pytest.mark.parametrize("target", ["generic-m4", "generic-m0plus", "generic-rv32", "unix-micropython"])
@pytest.mark.parametrize("name", MODELS)
def test_on_a_board(name, target):
    need_emulator(target)
    with api.connect("emu", target) as board:
        board.flash(load(name))
        (scores,) = board.run(known_clip(name))
    assert_gives_stored_scores(name, known_clip(name), scores)


@pytest.mark.parametrize("target", ["pico-micropython", "esp32-micropython"])
def test_in_micropythons_native_code_for_other_cores(target):
    target = load_target(target)
    image = write_image(Planner(load("micro_speech").source.graph, target.core.isa).default())
    clip = known_clip("micro_speech")
    (scores,) = push_natively(target, image, read_plain_wav(clip))
    assert_gives_stored_scores("micro_speech", clip, scores)


def random_pieces(samples, seed, longest):
    cuts = np.cumsum(np.random.default_rng(seed).integers(0, longest + 1, len(samples)))
    return np.split(samples, cuts[cuts < len(samples)])


def assert_each_push_ends_with_its_score(name, answers):
    """Each answer is the number of results that a push gave, and the scores after it."""
    stored = stored_scores(name, known_clip(name))
    stored = stored.reshape(-1, np.size(answers[-1][1]))
    results = 0
    for count, scores in answers:
        results += count
        if results:
            np.testing.assert_array_equal(np.ravel(scores), stored[results - 1])
    assert results == len(stored)


@pytest.mark.parametrize("longest", [3, 500, 9000])
@pytest.mark.parametrize("name", EXACT)
def test_however_the_samples_are_cut_in_c(name, longest):
    image = write_image(Planner(load(name).source.graph, PORTABLE).default())
    pieces = random_pieces(read_plain_wav(known_clip(name)), longest, longest)
    assert_each_push_ends_with_its_score(name, push_on_host(image, pieces))


@pytest.mark.parametrize("name", EXACT)
def test_however_the_samples_are_cut_on_micropython(name):
    pieces = random_pieces(read_plain_wav(known_clip(name)), seed=0, longest=700)
    with Board() as board:
        board.push(request_for(load(name).source.graph))
        with board.program() as run:
            run("import mcupack\nmodel = mcupack.load('model')")
            code = "print((model.push({!r}), list(model.outputs[0].get())))"
            answers = [ast.literal_eval(run(code.format(piece.tobytes()))) for piece in pieces]
            assert run("print(model.heard())").strip() == ("1" if name == "okay_nabu" else "0")
    assert_each_push_ends_with_its_score(name, answers)
