"""Programs that follow the manual of a release keep working. Names that it does not show are free to change."""

import json
import runpy
import subprocess
import tomllib

import pytest

from packager import api
from packager.files import FIRMWARE_DIR
from tests.release.store import STORED
from tests.support.boards import served
from tests.support.command import mcupack
from tests.support.manual import copy_files_of_the_manual
from tests.support.outside import require_program

MANUAL = tomllib.loads((STORED / "manual_commands.toml").read_text("utf-8"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    copy_files_of_the_manual(tmp_path)
    monkeypatch.chdir(tmp_path)


def keys_of(value, path=""):
    """Such as "ram.total" and "layers[].name"."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}".lstrip(".")
            yield from keys_of(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys_of(item, f"{path}[]")


@pytest.mark.slow
@pytest.mark.parametrize("command", MANUAL["commands"], ids=lambda command: command["line"].split(" --")[0])
def test_shell_script(command, folder):
    answer = mcupack(*command["line"].split(), "--json").json
    assert set(command["keys"]) <= set(keys_of(answer))


def test_script_that_serves_a_board():
    with served("generic-m4", "--json") as (_, line):
        assert {"port", "notes"} <= json.loads(line).keys()


def test_target_names():
    assert set(MANUAL["targets"]) <= {target.name for target in api.targets()}


@pytest.mark.slow
def test_python_program(folder):
    assert runpy.run_path(str(STORED / "manual_program.py"))["validation"].passed


def test_c_program(tmp_path):
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{FIRMWARE_DIR / 'runtime'}", f"-I{FIRMWARE_DIR / 'loader'}"]
    command = [require_program("gcc"), *flags, "-c", STORED / "device_api.c", "-o", tmp_path / "api.o"]
    assert subprocess.run(command).returncode == 0
