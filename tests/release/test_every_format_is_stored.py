"""Each part of a format has a stored example, so that a later change which breaks it fails a test."""

import json
import re
import shutil
import tomllib
from dataclasses import fields

import pytest

from packager.audio.settings import LogMel
from packager.deploy.loader.protocol import Command
from packager.gate.baseline import FIGURES
from packager.graph.microfrontend import Microfrontend
from packager.image.optional import OPTIONAL_FIELDS
from packager.image.schema import ImageFeature
from packager.model.options import Options
from packager.plan.layouts import LAYOUT_IDS
from packager.target.instruction_sets import INSTRUCTION_SETS
from tests.release import conversation, store
from tests.release.store import STORED, every_stored_image
from tests.support.command import ROOT

ADD_AN_IMAGE = "run `python -m tests.release.store`, and teach it to make the image if it adds none"
IMAGES = every_stored_image()


def keys_in(paths):
    """Those of TOML files, such as "core" and "flash.size"."""
    keys = set()
    for path in paths:
        for key, value in tomllib.loads(path.read_text("utf-8")).items():
            keys.add(key)
            if isinstance(value, dict):
                keys.update(f"{key}.{inner}" for inner in value)
    return keys


def test_every_layout():
    assert {layout for image in IMAGES for layout in image.layouts} == set(LAYOUT_IDS), ADD_AN_IMAGE


def test_every_instruction_set():
    assert {image.isa for image in IMAGES} >= set(INSTRUCTION_SETS) - {"portable"}, ADD_AN_IMAGE


def test_every_feature_of_an_image():
    for feature in ImageFeature:
        assert any(image.header["features"] >> feature & 1 for image in IMAGES), feature.name


def test_every_optional_field_of_an_image():
    for optional in OPTIONAL_FIELDS:
        assert any(len(image.records[optional.field.name.lower()]) for image in IMAGES), optional.field.name


def test_every_key_of_a_recipe():
    settings = {f"front_end.{field.name}" for kind in (LogMel, Microfrontend) for field in fields(kind)}
    settings.remove("front_end.library")  # the preset says that
    lacking = (set(Options.__annotations__) | settings) - keys_in(STORED.glob("recipes/*.toml"))
    assert not lacking, "use it in a new file in tests/release/stored/recipes/"


def test_every_key_of_a_target_file():
    first_cells = re.findall(r"^\| (`[^|]+)", (ROOT / "docs" / "target-files.md").read_text("utf-8"), re.MULTILINE)
    documented = set(re.findall(r"`([a-z]\w*(?:\.\w+)?)`", " ".join(first_cells)))
    assert {"core", "flash.size", "micropython.heap"} <= documented
    lacking = documented - keys_in([*STORED.glob("*.toml"), *STORED.glob("targets/*.toml")])
    assert not lacking, "use it in a new file in tests/release/stored/targets/"


def test_every_figure_of_a_baseline():
    baselines = [json.loads(path.read_bytes())["targets"] for path in STORED.glob("baseline*.json")]
    assert {figure for targets in baselines for figures in targets.values() for figure in figures} == set(FIGURES)


def test_every_command_of_the_protocol():
    exchanges = [pair for path in STORED.glob("conversation*.json") for pair in conversation.exchanges(path)]
    assert {request.command for request, _ in exchanges} == set(Command)


@pytest.mark.slow
def test_the_script_adds_what_is_missing_and_changes_nothing_else(tmp_path, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}

    copy = shutil.copytree(STORED, tmp_path / "stored")
    missing = copy / "images" / "streamed+cortex-m4.npz"
    missing.unlink()
    before = contents()
    monkeypatch.setattr(store, "STORED", copy)
    store.main()
    after = contents()
    assert after.pop(missing)
    assert after == before
