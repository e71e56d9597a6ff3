"""An ESPHome manifest as a model, and the call that says that its word was heard."""

import ast
import subprocess
from ctypes import c_void_p

import numpy as np
import pytest

from packager import api
from packager.audio.wake_word import firing_results
from packager.deploy.starters import micropython_program
from packager.errors import InputError
from packager.graph.audio import WakeWordRule
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.target.instruction_sets import PORTABLE
from tests.audio.models import echo_model, wake_word_manifest, wake_word_model
from tests.support.c_api import open_in_c
from tests.support.command import mcupack
from tests.support.host import fuzz_on_host
from tests.support.micropython import Board, request_for
from tests.support.outside import require_program
from tests.support.sounds import write_wav


def bursts(*starts, seconds=3):
    """Silence, with a fifth of a second of loud noise at each start."""
    sound = np.zeros(16000 * seconds, np.int16)
    for start in starts:
        sound[int(16000 * start) :][:3200] = np.random.default_rng(0).integers(-9000, 9000, 3200)
    return sound


def test_the_sum_must_pass_the_threshold_and_a_detection_starts_a_pause():
    rule = WakeWordRule(length=2, threshold=20, pause=3)
    assert firing_results(rule, np.array([99, 0, 0, 10, 10, 11, 99, 99, 0, 0, 0, 0, 21])) == [5, 8, 12]


@pytest.mark.parametrize(
    ("version", "rule", "hop_samples"),
    [
        (1, WakeWordRule(length=6, threshold=6 * 178, pause=74), 320),
        (2, WakeWordRule(length=4, threshold=4 * 178, pause=25), 480),
    ],
)
def test_what_each_version_of_a_manifest_means(tmp_path, version, rule, hop_samples):
    model = api.load(wake_word_manifest(tmp_path, version))
    meaning = model.source.graph.meaning
    assert (model.name, model.labels) == ("hello", ("Hello",))
    assert (meaning.audio.wake_word, meaning.stream.hop_steps) == (rule, hop_samples)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"type": "other"}, 'of the type "micro"'),
        ({"model": "absent.tflite"}, "absent.tflite, does not exist"),
        ({"model": "hello.json"}, "is not a .tflite model"),
        ({"model": "echo.tflite"}, "no wake word model"),
        ({"wake_word": 3}, "wake_word must be a line of text"),
        ({"micro": {"probability_cutoff": 97}}, "from 0 to below 1"),
        ({"micro": {"sliding_window_size": 0}}, "sliding_window_size must be"),
        ({"micro": {"feature_step_size": "10"}}, "feature_step_size must be"),
    ],
)
def test_a_wrong_manifest_is_refused_by_name(tmp_path, changes, words):
    echo_model(tmp_path / "echo.tflite", (3, 40))
    with pytest.raises(InputError, match=words):
        api.run(wake_word_manifest(tmp_path, **changes), bursts())


def test_features_are_stored_as_esphome_stores_them_whatever_the_models_scale(tmp_path):
    manifest = wake_word_manifest(tmp_path)
    usual = api.run(manifest, bursts(0, seconds=1))
    wake_word_model(tmp_path / "hello.tflite", encoding=(0.11, -128))
    np.testing.assert_array_equal(api.run(manifest, bursts(0, seconds=1)), usual)


def test_an_exported_starter_program_compiles(tmp_path):
    written = api.export(wake_word_manifest(tmp_path), "generic-m4", tmp_path / "sources")
    (tmp_path / "main.c").write_text(written.snippet)
    headers = {f"-I{path.parent}" for path in (tmp_path / "sources").rglob("*.h")}
    command = [require_program("gcc"), "-std=c99", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *headers, "main.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert 'if (mcupack_heard(model)) puts("Hello");' in written.snippet


def test_an_address_stands_for_the_file_beside_the_manifest(tmp_path):
    model = api.load(wake_word_manifest(tmp_path, model="https://example.org/v2/hello.tflite?raw=true"))
    assert tmp_path / "hello.tflite" in model.files


def test_run_says_when_the_word_was_heard(tmp_path):
    manifest = wake_word_manifest(tmp_path)
    # The first burst falls into the pause after a start, and the third into that after a detection.
    said = write_wav(tmp_path / "said.wav", bursts(0.1, 1, 1.4, 2.5))
    silent = write_wav(tmp_path / "silent.wav", bursts(seconds=1))
    heard = mcupack("run", manifest, "--input", silent, "--input", said, "--json").json["heard"]
    assert [(each["word"], each["recording"]) for each in heard] == [("Hello", str(said))] * 2
    assert [each["seconds"] for each in heard] == pytest.approx([1.1, 2.6], abs=0.05)
    printed = mcupack("run", manifest, "--input", said, "--port", "emu").out
    assert f"Heard 'Hello' at {heard[1]['seconds']:.2f} s in {said}." in printed
    assert "The wake word was not heard." in mcupack("run", manifest, "--input", silent).out


@pytest.fixture
def graph(tmp_path):
    return api.load(wake_word_manifest(tmp_path)).source.graph


def test_heard_in_c_loses_no_detection_and_gives_each_once(graph):
    model = open_in_c(write_image(Planner(graph, PORTABLE).default()))
    library = model.library

    def heard_after(sound):
        assert library.mcupack_push_int16(model.address, c_void_p(sound.ctypes.data), len(sound)) >= 0
        return library.mcupack_heard(model.address)

    assert library.mcupack_sample_rate(model.address) == 16000
    assert [heard_after(sound) for sound in (bursts(1, 2), bursts(), bursts(1))] == [2, 0, 1]
    library.mcupack_reset(model.address)
    assert heard_after(bursts(0.1)) == 0


def test_a_damaged_wake_word_is_refused_or_harmless(graph):
    assert fuzz_on_host(write_image(Planner(graph, PORTABLE).default()), seed=1, count=1500) > 0


@pytest.mark.parametrize("weights", ["copied", "paged"])
def test_heard_on_micropython_allocates_nothing(graph, weights):
    request = request_for(graph, "hello", weights, page_bytes=6000)
    with Board() as board:
        board.push(request)
        with board.program() as run:
            assert run(micropython_program(request.image, "hello")) == ""
            run(f"import micropython\nloud = {bursts(0)[:1600].tobytes()!r}")
            run("""
def listen(sound, blocks):
    heard = 0
    micropython.heap_lock()
    while blocks:
        model.push(sound)
        heard += model.heard()
        blocks -= 1
    micropython.heap_unlock()
    return heard
""")
            printed = run("print((model.sample_rate, listen(samples, 100), listen(loud, 3), listen(samples, 100)))")
    assert ast.literal_eval(printed) == (16000, 0, 1, 0)
