"""The report of a model says what the other commands say."""

import re
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest

from packager import api
from packager.formats.tflite.reader import read_tflite
from packager.formats.tflite.writer import write_tflite
from packager.report.wording import time_text
from packager.target.catalog import load_target
from tests.report.browser import collisions, rendered
from tests.support.command import CALIBRATION, KERAS, LABELS, MODEL, TEST, mcupack
from tools.readme_picture import picture

HOSTILE = "<img src=x onerror=alert(1)><script>document.title=7*7<\\script>\"'&amp"


@pytest.fixture(autouse=True)
def few_boards(monkeypatch):
    """Judging every board takes most of a report's time."""
    names = ("nrf52840-dk", "microbit-v1-micropython")
    monkeypatch.setattr("packager.report.page.builtin_targets", lambda: map(load_target, names))


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def mislabelled(tmp_path):
    """Twenty samples, of which three crosses are labelled as squares."""
    with np.load(TEST) as test:
        pictures = test["x"][:20]
        labels = test["y"][:20]
    labels[np.flatnonzero(labels == 3)[:3]] = 1
    np.savez(tmp_path / "mislabelled.npz", x=pictures, y=labels)
    return tmp_path / "mislabelled.npz"


def answers(page):
    """Each section's title, by its question."""
    return dict(re.findall(r'class="question">(.*?)</p><h2>(.*?)</h2>', unescape(page.read_text("utf-8"))))


@pytest.mark.slow
def test_each_section_answers_its_question(page, mislabelled):
    flags = ("--calibration", CALIBRATION, "--labels", LABELS, "--target", "nrf52840-dk")
    done = mcupack("report", KERAS, *flags, "--test", mislabelled, "-o", page)
    fit = mcupack("check", KERAS, *flags, "--json").json
    assert done.err == ""
    found = answers(page)
    assert fit["peak_layer"] in found.pop("What fills RAM, and when?")
    assert f"Code takes {fit['flash']['runtime'] / fit['flash']['total']:.0%}" in found.pop("What fills flash?")
    assert f"an estimated {time_text(fit['milliseconds'])}" in found.pop("Where does the time go?")
    assert "smallest plan" in found.pop("What does less RAM cost?")
    assert "stays at 85%" in found.pop("Where does quantization lose accuracy?")
    assert found.pop("Which classes are confused?").endswith("takes “square” for “cross”")
    assert "1 of the 2 boards" in found.pop("Which boards does it fit?")
    assert not found
    document = page.read_text("utf-8")
    assert f"RAM: {fit['ram']['total']:,} bytes" in document
    assert "counted in an emulator" in document
    assert not re.search(r"\b(src|href)=|url\(|@import|<script", document)
    assert not collisions(page)


def test_model_that_is_quantized_already_gets_a_confusion_matrix(page, mislabelled):
    api.report(MODEL, "generic-m4", page, test=mislabelled, labels=LABELS)
    found = answers(page)
    assert found["Which classes are confused?"].startswith("85% of the answers are right")
    assert "Where does quantization lose accuracy?" not in found
    assert " ms" not in found["Where does the time go?"]  # a generic target has no clock


@pytest.mark.slow
def test_labelled_calibration_samples_are_called_that(page, mislabelled):
    api.report(KERAS, "pico-micropython", page, calibration=mislabelled)
    assert "count 20 calibration samples" in page.read_text("utf-8")


def test_samples_that_can_show_nothing_are_pointed_out(page, tmp_path):
    flags = ("--target", "generic-m4", "-o", page)
    assert "not labelled" in mcupack("report", MODEL, "--test", CALIBRATION, *flags).err
    api.pack(MODEL, "generic-m4", tmp_path / "model.mpk")
    assert "original model" in mcupack("report", tmp_path / "model.mpk", "--test", TEST, *flags, status=2).err


@pytest.mark.slow
def test_names_and_labels_stay_text_in_a_refusal(page, tmp_path, mislabelled):
    graph = read_tflite(MODEL)
    for number, tensor in enumerate(graph.tensors()):
        tensor.name = f"{HOSTILE}{number}"
    model = tmp_path / "<b>model.tflite"
    model.write_bytes(write_tflite(graph))
    labels = [f"<i>{number}" for number in range(4)]
    api.report(model, "generic-m4", page, test=mislabelled, labels=labels, ram="1K")
    document = rendered(page)
    assert not re.search(r"<(img|script|b|i)\b", re.sub(r'="[^"]*"', "", document))
    assert HOSTILE[-40:] in unescape(document)  # the reader keeps only the end of a long name
    assert "<i>3" in unescape(document)
    assert "does not fit" in document


def test_readme_picture_is_an_svg_file_with_the_verdicts_peak():
    root = ElementTree.fromstring(picture())
    assert root.tag == "{http://www.w3.org/2000/svg}svg"
    assert api.check(MODEL, "microbit-v1").peak_layer in root[0].text


@pytest.mark.slow
def test_the_saving_of_the_smallest_plan_is_also_given_as_check_gives_it(page):
    api.report(MODEL, "pico-micropython", page)
    plans = api.check(MODEL, "pico-micropython").plans
    saving = plans["speed"].ram_total - plans["ram"].ram_total
    assert f" saves {saving:,} bytes. That also counts" in page.read_text("utf-8")
    assert "bytes of arena" in answers(page)["What does less RAM cost?"]
