"""Programs that follow the manual of a release keep working. Names that it does not show are free to change."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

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


@pytest.mark.slow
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


@pytest.mark.slow
def test_c_program_with_an_export_and_a_second_model(folder):
    mcupack("export", "kws.tflite", "--target", "nucleo-f401re", "-o", "kws")
    mcupack("pack", "model.keras", "--name", "other", "--target", "nucleo-f401re", "-o", "other.c")
    sources = [path for path in Path("kws").rglob("*.[cS]") if path.parent.name != "example"]
    flags = ["-std=c99", "-Wall", "-Werror", "-Ikws", "-DMCUPACK_ALL_KERNELS=1", "-DMCUPACK_OPTIMIZE=0"]
    command = [require_program("gcc"), *flags, STORED / "export_program.c", "other.c", *sources, "-o", "program"]
    subprocess.run(command, check=True)
    assert subprocess.run("./program").returncode == 0


@pytest.mark.slow
def test_pytest_project(folder):
    shutil.copy(STORED / "pytest_project.py", "test_project.py")
    Path("pytest.ini").write_text("[pytest]\nmcupack_targets = generic-m0plus\n")
    Path("boards").mkdir()
    Path("boards/mine.toml").write_text('extends = "pico"\n')

    def passed(*options):
        environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST")}
        command = [sys.executable, "-m", "pytest", "-v", *options]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        return re.findall(r"::test_(\S+) PASSED", done.stdout)

    assert passed() == ["model[generic-m0plus]", "marked[pico]", "marked[mine.toml]"]
    chosen = passed("-k", "marked", "--mcupack-target", "generic-m4", "--mcupack-target", "pico2")
    assert chosen == ["marked[generic-m4]", "marked[pico2]"]
