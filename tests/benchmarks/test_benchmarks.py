"""The generated models stand for the trained ones, and the gates can fail."""

import json
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from packager.graph.operators import macs
from packager.reference.execute import Reference
from packager.simplify.optimize import optimize
from tests.support import corpus
from tests.support.outside import require_program
from tools.benchmarks import caches, footprint, layers, speed
from tools.benchmarks.architectures import ARCHITECTURES
from tools.benchmarks.cases import GeneratedCases, TrainedCases
from tools.benchmarks.peer import peer_figures
from tools.benchmarks.results import Goals

every_architecture = pytest.mark.parametrize("name", ARCHITECTURES)
ONE_ROW = ["--target", "generic-m4", "--case", "ad01_int8", "--plan", "speed"]

# The multiply-accumulates of the trained models that the peer ran.
TRAINED_MACS = {
    "kws_int8": 2_656_768,
    "vww_int8": 7_489_664,
    "resnet_int8": 12_501_632,
    "ad01_int8": 264_192,
    "wakeword_int8": 826_368,
    "micro_speech": 336_000,
}


@pytest.mark.parametrize("name", TRAINED_MACS)
def test_a_generated_model_does_the_work_that_the_peer_did(name):
    assert sum(map(macs, GeneratedCases().load(name).graph.operators)) == TRAINED_MACS[name]


def outline(graph):
    """Each operator's kind, activation and shapes, and for a filter its strides and its number of scales."""
    lines = []
    for op in graph.operators:
        line = [op.kind, op.activation, op.output.shape, [tensor.shape for tensor in op.variable_operands]]
        if macs(op):
            weights = op.input(1)
            line += [
                weights.shape,
                len(weights.quantization.scales),
                op.options.get("stride_h"),
                op.options.get("padding"),
            ]
        lines.append(line)
    return lines


@every_architecture
def test_a_generated_model_has_the_trained_ones_layers(name):
    trained = TrainedCases(corpus.case_dir(name).parent).load(name).graph
    generated = GeneratedCases().load(name).graph
    assert outline(generated) == outline(trained)
    remaining = [sum(map(macs, optimize(graph).operators)) for graph in (generated, trained)]
    assert remaining[0] == pytest.approx(remaining[1], rel=0.001)


@every_architecture
def test_generated_activations_neither_saturate_nor_vanish(name):
    case = GeneratedCases().load(name)
    values = Reference(case.graph).trace(case.inputs)
    for op in case.graph.operators:
        if op.output.size >= 100:
            steps = values[op.output]
            assert np.mean(steps == 127) < 0.05, op.name
            assert len(np.unique(steps)) > 20, op.name


def test_every_row_has_a_record_and_the_standard_models_run_without_the_corpus():
    generated = json.loads((speed.COUNTS_DIR / "generated.json").read_text("utf-8"))
    trained = json.loads((speed.COUNTS_DIR / "trained.json").read_text("utf-8"))
    for row in speed.ROWS:
        assert row.key in trained[row.target]
        assert (row.key in generated[row.target]) == (row.case in ARCHITECTURES)
        if row.mean == speed.OF_FIVE:
            assert row.case in ARCHITECTURES
        if row.least_ratio:
            assert peer_figures(row.target, row.case)
    assert set(footprint.LIMITS) <= set(ARCHITECTURES)


def exit_code(main, arguments):
    require_program("qemu-system-arm")
    with pytest.raises(SystemExit) as stopped, mock.patch("sys.argv", ["benchmark", *arguments]):
        main()
    return stopped.value.code


def test_the_speed_gate_fails_for_a_count_that_has_grown_or_has_no_record(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(speed, "COUNTS_DIR", tmp_path)
    path = tmp_path / "generated.json"
    path.write_text('{"generic-m4": {"another row": 1}}')
    assert exit_code(speed.main, ONE_ROW) == 1
    assert "has no record" in capsys.readouterr().out

    assert exit_code(speed.main, [*ONE_ROW, "--save"]) == 0
    counts = json.loads(path.read_text())
    assert counts["generic-m4"]["another row"] == 1
    counts["generic-m4"]["ad01_int8 speed"] *= 0.97
    path.write_text(json.dumps(counts))
    assert exit_code(speed.main, ONE_ROW) == 1
    assert "Missed: The count of ad01_int8" in capsys.readouterr().out


def test_the_layer_gate_fails_for_a_layer_over_its_goal(monkeypatch, capsys):
    (row,) = (row for row in layers.ROWS if row.title == "int16 dense, 256 to 32")
    monkeypatch.setattr(layers, "ROWS", [row, replace(row, title="stricter", most=1.0)])
    assert exit_code(layers.main, ["--target", "generic-m4"]) == 1
    (missed,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("Missed"))
    assert "stricter" in missed


def test_the_size_gate_fails_for_an_arena_over_its_limit(monkeypatch, capsys):
    limits = footprint.MostBytes(default_arena=100, smallest_arena=10**6, image=10**6)
    monkeypatch.setitem(footprint.LIMITS, "ad01_int8", limits)
    assert exit_code(footprint.main, ["--case", "ad01_int8"]) == 1
    assert "Missed: ad01_int8's default arena" in capsys.readouterr().out


@pytest.mark.slow
def test_the_cache_gate_fails_for_a_model_that_does_not_fit(monkeypatch, capsys):
    monkeypatch.setattr(caches, "GATED_TARGETS", ("nucleo-f411re",))
    assert exit_code(caches.main, ["--case", "ad01_int8"]) == 1
    assert "Missed: ad01_int8 does not fit" in capsys.readouterr().out


@pytest.mark.parametrize("check", [Goals.at_most, Goals.at_least])
def test_a_figure_that_is_no_number_misses_its_goal(check):
    goals = Goals()
    check(goals, "The SQNR", float("nan"), 20)
    with pytest.raises(SystemExit, match="1"):
        goals.conclude()


@pytest.mark.parametrize("arguments", [["--case", "lstm_int8"], ["no/such/folder"]])
def test_a_run_that_would_measure_nothing_is_an_error(arguments):
    assert exit_code(speed.main, arguments) == 2
