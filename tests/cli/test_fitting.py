"""check, pack, firmware and gate."""

import json

import numpy as np
import pytest

from packager import api
from packager.target.catalog import builtin_names
from tests.support import corpus
from tests.support.command import CALIBRATION, KERAS, MODEL, SAMPLES, mcupack
from tests.support.oracles import run_in_tflite_micro

M4 = ("--target", "generic-m4")


def verdict(*flags, model=MODEL, status=0):
    return mcupack("check", model, *M4, "--json", *flags, status=status).json


def test_totals_add_up_and_match_the_packed_file(tmp_path):
    found = verdict()
    ram, flash = found["ram"], found["flash"]
    assert ram["total"] == ram["arena"] + ram["stack"] + ram["other"] <= ram["budget"]
    assert flash["total"] == flash["image"] + flash["runtime"] + flash["other"] <= flash["budget"]
    mcupack("pack", MODEL, *M4, "-o", tmp_path / "model.mpk")
    assert (tmp_path / "model.mpk").stat().st_size == flash["image"]
    of_image = verdict(model=tmp_path / "model.mpk")
    assert (of_image["ram"], of_image["flash"]) == (ram, flash)


def test_one_byte_less_gets_a_smaller_plan_or_a_refusal():
    smallest, total = verdict("--optimize", "ram")["ram"]["total"], verdict()["ram"]["total"]
    while total > smallest:
        assert verdict("--ram", total)["ram"]["total"] <= total
        found = verdict("--ram", total - 1)["ram"]
        assert found["total"] <= found["budget"] == total - 1
        total = found["total"]
    refused = mcupack("check", MODEL, *M4, "--ram", smallest - 1, status=1)
    assert "1 over the limit of --ram" in refused.err
    assert "peak is at" in refused.err
    assert f"--ram {smallest}" in refused.err


def test_flash_limit_is_exact():
    total = verdict()["flash"]["total"]
    assert verdict("--flash", total)["fits"]
    assert verdict("--flash", 1000, status=1)["flash"]["limit"] == "--flash"


def test_stack_bound_is_close_above_measured_use():
    used = mcupack("run", MODEL, *M4, "--port", "emu", "--input", SAMPLES, "--json").json["stack_used"]
    assert 0 <= verdict()["ram"]["stack"] - used <= 128


@pytest.mark.slow
def test_float_model_has_its_own_verdict_and_an_estimate():
    quantized = verdict("--calibration", CALIBRATION, model=KERAS)
    budget = quantized["ram"]["total"] + 600
    found = verdict("--ram", budget, model=KERAS, status=1)
    assert found["int8_estimate"]["fits"]
    assert found["int8_estimate"]["flash_total"] == pytest.approx(quantized["flash"]["total"], rel=0.1)
    assert "--calibration" in found["refusal"]
    assert quantized["int8_estimate"] is None


@pytest.mark.slow
def test_every_board_gets_a_row():
    rows = {row["target"]: row for row in mcupack("check", MODEL, "--json").json["boards"]}
    assert sorted(rows) == builtin_names()
    single = verdict()
    assert rows["generic-m4"]["ram_margin"] == single["ram"]["budget"] - single["ram"]["total"]
    assert rows["microbit-v1"]["fits"]
    assert "no native code" in rows["microbit-v1-micropython"]["note"]


@pytest.mark.parametrize("suffix", ["mpk", "bin", "hex", "c"])
def test_same_input_gives_same_bytes(tmp_path, suffix):
    files = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for file in files:
        mcupack("pack", MODEL, *M4, "-o", file)
    assert files[0].read_bytes() == files[1].read_bytes()


def test_failed_pack_leaves_the_old_file(tmp_path):
    output = tmp_path / "model.hex"
    output.write_text("old")
    mcupack("pack", MODEL, *M4, "--ram", "1K", "-o", output, status=1)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(output, "old")]


def test_planned_tflite_gives_the_same_outputs(tmp_path):
    mcupack("pack", MODEL, "-o", tmp_path / "planned.tflite")
    content, inputs = (tmp_path / "planned.tflite").read_bytes(), [np.load(SAMPLES)["x"].view(np.int8)]
    assert b"OfflineMemoryAllocation" in content
    np.testing.assert_array_equal(run_in_tflite_micro(content, inputs)[0], api.run(MODEL, inputs)[0])


@pytest.mark.slow
def test_trimmed_firmware_is_smaller(tmp_path):
    flags = ("firmware", "--target", "microbit-v1", "--json", "-o", tmp_path / "loader.bin")
    assert mcupack(*flags, "--for", MODEL, MODEL).json["bytes"] < mcupack(*flags).json["bytes"]
    assert "export" in mcupack("firmware", "--target", "pico", "-o", tmp_path / "pico.uf2", status=2).err


def test_gate_fails_past_its_margin(tmp_path):
    baseline, summary = tmp_path / "figures.json", tmp_path / "summary.md"
    assert "--update" in mcupack("gate", MODEL, "--baseline", baseline, status=2).err
    mcupack("gate", MODEL, "--baseline", baseline, *M4, "--update")
    mcupack("gate", MODEL, "--baseline", baseline, "--margin", 0)
    saved = json.loads(baseline.read_text())
    figures = saved["targets"]["generic-m4"]
    figures["instructions"] = int(figures["instructions"] / 1.05)
    baseline.write_text(json.dumps(saved))
    assert "instructions grew" in mcupack("gate", MODEL, "--baseline", baseline, "--markdown", summary, status=1).err
    assert "+5.0% | **grew**" in summary.read_text()
    mcupack("gate", MODEL, "--baseline", baseline, "--margin", 6)
    with pytest.raises(api.MismatchError):
        api.gate(MODEL, baseline)
    assert "no figures for pico" in mcupack("gate", MODEL, "--baseline", baseline, "--target", "pico", status=2).err


@pytest.mark.slow
@pytest.mark.parametrize("case", corpus.cases())
def test_inspect_describes_every_corpus_case(case):
    found = mcupack("inspect", corpus.model_path(case), "--json").json
    assert found["layers"]
    assert bool(found["unsupported"]) == (case == "person_detect_vela")
    assert found["layers"][0]["name"] in mcupack("inspect", corpus.model_path(case)).out


def test_a_verdict_for_a_loader_that_is_not_ready_made_says_so():
    assert "check with --via export" in mcupack("check", MODEL, "--target", "nano-33-ble").err
    assert mcupack("check", MODEL, "--target", "nano-33-ble", "--via", "export").err == ""
    assert mcupack("check", MODEL, "--target", "nrf52840-dk").err == ""
    assert mcupack("check", MODEL, *M4).err == ""
