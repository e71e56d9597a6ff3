"""`--shrink` gives weights fewer bits, as far as the flash requires, and says what that cost."""

import numpy as np
import pytest

from packager import api
from packager.deploy.ways import as_target, serial_way
from packager.errors import DoesNotFitError, InputError
from packager.fit.survey import survey_with_shrinking
from packager.fit.verdict import Budget
from packager.progress import silent
from packager.quantize.export import export_tflite
from packager.quantize.quantizer import calibrate
from packager.quantize.shrink.filters import shrinkable
from packager.quantize.shrink.ladder import bits_after, saved_bytes
from packager.quantize.shrink.shrinker import Shrinker
from packager.samples.loading import load_samples
from tests.quantize.nets import Net, sqnr_in_tflite_micro
from tests.support.command import mcupack
from tests.support.oracles import run_in_tflite_micro

TARGET = "generic-m4"
SAVING = 4000  # of the 10,000 bytes of weights


def two_branches():
    """Two like layers, of which the second counts for a thirtieth as much."""
    net = Net((64,))
    branches = [net.op("TANH", net.dense(net.x, 72, gain=0.5)) for _ in range(2)]
    faint = net.op("MUL", branches[1], np.array([1 / 30]))
    return net.done(net.dense(net.op("ADD", branches[0], faint), 10))


def inputs(count, seed=0):
    """Correlated, as real ones are."""
    mixing = np.random.default_rng(9).normal(0, 1, (8, 64)) / 3
    random = np.random.default_rng(seed)
    return (random.normal(0, 1, (count, 8)) @ mixing + random.normal(0, 0.1, (count, 64))).astype(np.float32)


def shrinker_for(graph, x, activations="int8"):
    samples = load_samples(x, graph)
    return Shrinker(calibrate(graph, samples, activations=activations), samples)


@pytest.mark.slow
@pytest.mark.parametrize("activations", ["int8", "int16"])
@pytest.mark.parametrize("bits", [2, 3, 5, 7])
def test_weights_keep_within_their_bits_and_beat_plain_rounding(bits, activations):
    graph = two_branches()
    shrinker = shrinker_for(graph, inputs(300), activations)
    chosen = dict.fromkeys(shrinkable(shrinker.start.graph), bits)
    fitted, _ = shrinker.fitted(chosen)
    for op in shrinkable(fitted.graph):
        assert op.input(1).values.min() == -(2 ** (bits - 1))
        assert op.input(1).values.max() == 2 ** (bits - 1) - 1
    test = [inputs(40, seed=1)]
    rounded_db = sqnr_in_tflite_micro(graph, shrinker.drafted(chosen).graph, test)
    assert sqnr_in_tflite_micro(graph, fitted.graph, test) > max(rounded_db, 4 * bits)


def test_the_ladder_takes_first_from_the_layer_that_matters_least():
    shrinker = shrinker_for(two_branches(), inputs(200))
    strong, faint, last = shrinkable(shrinker.start.graph)
    rungs = shrinker.rungs()
    halfway = bits_after(rungs[: len(rungs) // 2])
    assert halfway[faint] <= halfway.get(strong, 8) - 2
    assert bits_after(rungs) == {strong: 2, faint: 2, last: 2}
    savings = [saved_bytes(bits_after(rungs[:count])) for count in range(len(rungs) + 1)]
    assert savings == sorted(set(savings))


@pytest.mark.slow
def test_the_reported_loss_is_that_of_new_samples():
    graph = two_branches()
    shrinker = shrinker_for(graph, inputs(120))
    fitted, found = shrinker.fitted(dict.fromkeys(shrinkable(shrinker.start.graph), 3))
    assert found.samples == 30
    assert found.output_sqnr_db == pytest.approx(sqnr_in_tflite_micro(graph, fitted.graph, [inputs(100, 1)]), abs=1.5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shrink")
    (folder / "float.tflite").write_bytes(export_tflite(two_branches()))
    np.save(folder / "samples.npy", inputs(200))
    api.pack(api.quantize(folder / "float.tflite", folder / "samples.npy"), None, folder / "int8.tflite")
    x = inputs(50, seed=1)
    np.savez(folder / "test.npz", x=x, y=api.run(folder / "float.tflite", x)[0].reshape(50, -1).argmax(axis=1))
    return folder


@pytest.fixture(scope="module")
def options(folder):
    whole = api.check(folder / "int8.tflite", TARGET).flash.total
    return {"calibration": folder / "samples.npy", "shrink": True, "flash": whole - SAVING}


@pytest.fixture(scope="module")
def shrunk(folder, options):
    return api.shrink(folder / "int8.tflite", TARGET, **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["float", "int8"])
def test_the_tflite_file_packs_to_the_same_size_and_runs_in_tflite_micro(name, folder, options, tmp_path):
    model = api.quantize(folder / f"{name}.tflite", target=TARGET, **options)
    written = tmp_path / "shrunk.tflite"
    api.pack(model, None, written)
    fit = api.check(written, TARGET, flash=options["flash"])
    assert fit and fit.flash.total == api.check(model, TARGET).flash.total
    assert fit.flash.total > options["flash"] - 700  # no more is given up than needed

    stored = np.random.default_rng(0).integers(-128, 128, (5, 64), np.int8)
    np.testing.assert_array_equal(run_in_tflite_micro(written.read_bytes(), [stored])[0], api.run(model, stored)[0])
    assert api.evaluate(model, folder / "test.npz").int8_accuracy >= 0.85


@pytest.mark.slow
def test_an_int8_file_keeps_its_inputs_and_outputs(folder, shrunk):
    original = api.load(folder / "int8.tflite")
    assert (shrunk.inputs, shrunk.outputs) == (original.inputs, original.outputs)


def test_a_model_that_fits_loses_nothing(folder, shrunk):
    roomy = api.shrink(shrunk, TARGET, flash="200K")
    assert shrunk.shrunk and roomy.shrunk is None
    np.testing.assert_equal(api.run(roomy, inputs(5)), api.run(folder / "int8.tflite", inputs(5)))


@pytest.mark.slow
def test_a_board_shrinks_it_and_recognises_its_copy(folder, options):
    with api.connect("emu", TARGET) as board:
        flashed = board.flash(folder / "int8.tflite", **options)
        assert flashed.flash.total <= options["flash"]
        assert "bits on average" in flashed.notes[0]
        assert board.use(folder / "int8.tflite", **options).stored_as == flashed.name
        board.validate(inputs(3))


@pytest.mark.slow
def test_a_budget_beyond_two_bits_is_refused(shrunk):
    with pytest.raises(DoesNotFitError, match="the fewest bits"):
        api.shrink(shrunk, TARGET, flash="3K")


def test_what_it_needs_is_named(folder, options, tmp_path):
    path = folder / "int8.tflite"
    with pytest.raises(InputError, match="--calibration"):
        api.load(path, shrink=True)
    with pytest.raises(InputError, match="too few"):
        api.load(path, shrink=True, calibration=inputs(3))
    with pytest.raises(InputError, match="--target"):
        api.run(path, inputs(1), **options)
    with pytest.raises(InputError, match="several models"):
        api.export([path, path], TARGET, tmp_path / "out", **options)


@pytest.mark.slow
def test_the_report_shows_size_against_accuracy(folder, shrunk, tmp_path):
    api.report(shrunk, TARGET, tmp_path / "report.html", test=folder / "test.npz")
    section = (tmp_path / "report.html").read_text().split("What do fewer bits cost?")[1].split("</table>")[0]
    assert section.count("<tr") >= 6
    assert "chosen" in section and "dB" in section


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "check --target generic-m4",
        "check --target generic-m4 --via export",
        "pack --target generic-m4 -o {out}.mpk",
        "pack --target generic-m4 -o {out}.tflite",
        "quantize --target generic-m4 -o {out}.tflite",
        "export --target generic-m4 -o {out}",
        "report --target generic-m4 -o {out}.html",
        "run --target generic-m4 --input {folder}/test.npz -o {out}.npz",
    ],
)
def test_commands_say_what_they_did(command, folder, options, tmp_path):
    name, *flags = command.format(out=tmp_path / "out", folder=folder).split()
    shrinking = ["--shrink", "--calibration", options["calibration"], "--flash", options["flash"]]
    printed = mcupack(name, folder / "int8.tflite", *flags, *shrinking, "--verbose")
    assert (printed.out + printed.err).count("bits on average") == 1


@pytest.mark.slow
def test_a_stream_is_shrunk_from_recordings(folder, options):
    recording = inputs(200).reshape(-1, 4)
    stream = {"hop": 2, "features": 4, "calibration": recording, "shrink": True}
    whole = api.check(folder / "float.tflite", TARGET, **stream).flash.total
    model = api.shrink(folder / "float.tflite", TARGET, flash=whole - SAVING, **stream)
    assert model.shrunk.mean_bits < 6
    with api.connect("emu", TARGET) as board:
        board.flash(model)
        np.testing.assert_array_equal(board.run(recording[:24])[0], api.run(model, recording[:24])[0])


def test_the_table_of_boards_shows_what_it_could_reach(folder, options):
    model = api.load(folder / "int8.tflite", **options)
    (row,) = survey_with_shrinking(model, [serial_way(as_target(TARGET))], Budget.of(model.options), silent)
    assert row.fits
    assert "with 2 bits a weight" in row.note
