"""Imports go one way: nothing imports from a part that stands later in ORDER. A new part needs a place there."""

import ast
import pkgutil
import re
import subprocess
import sys
from collections import defaultdict

import pytest

from packager import api
from tests.support.command import ROOT

ORDER = [
    *("errors", "arguments", "files", "notes", "wording", "sizes", "progress"),
    *("target", "graph", "reference", "formats", "stream", "audio", "samples", "simplify", "quantize", "stages"),
    *("plan", "image", "toolchain", "model", "fit", "device", "emulator", "deploy", "measure", "board"),
    *("gate", "report", "api", "pytest_plugin", "cli", "__main__"),
]
ORACLES = {"tensorflow", "keras", "tf_keras", "tflite_micro", "ai_edge_litert", "torch", "onnxruntime", "sklearn"}
NOT_SHIPPED = {*ORACLES, "tests", "tools"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules():
    for path in sorted((ROOT / "packager").rglob("*.py")):
        part = path.relative_to(ROOT / "packager").parts[0].removesuffix(".py")
        if part != "__init__":
            yield part, path


def test_nothing_imports_from_a_later_part():
    wrong = [
        f"{path.relative_to(ROOT)} imports {name}"
        for part, path in modules()
        for name in imports(path)
        if name.startswith("packager.") and ORDER.index(name.split(".")[1]) > ORDER.index(part)
    ]
    assert not wrong


def test_product_imports_no_oracle():
    assert not [(path, name) for _, path in modules() for name in imports(path) if name.split(".")[0] in NOT_SHIPPED]


def test_architecture_page_lists_the_parts_in_this_order():
    listed = re.findall(r"^\| `packager/(\w+)/`", (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.MULTILINE)
    assert listed == [part for part in ORDER if (ROOT / "packager" / part).is_dir()]


def test_command_line_uses_only_the_public_api():
    # The last four load at once, for --help.
    allowed = ("packager.cli.", "packager.errors.", "packager.files.", "packager.notes.", "packager.progress.")
    public = {"packager.api", *(f"packager.api.{name}" for name in api.__all__)}
    used = {name for part, path in modules() if part == "cli" for name in imports(path) if name.startswith("packager.")}
    assert not {name for name in used - public if not name.startswith(allowed)}


def test_type_checkers_see_the_names_that_the_api_gives():
    declared = {name for name in imports(ROOT / "packager" / "api" / "__init__.py") if name.startswith("packager.")}
    assert sorted(name.rpartition(".")[2] for name in declared) == api.__all__
    for name in declared:
        assert pkgutil.resolve_name(name) is getattr(api, name.rpartition(".")[2])
    assert not hasattr(api, "no_such_name")


@pytest.mark.slow
def test_check_of_a_tflite_file_imports_only_what_it_needs():
    code = "import atexit, sys, packager.cli; atexit.register(lambda: print(*sys.modules)); packager.cli.main()"
    command = [sys.executable, "-c", code, "check", "examples/shapes/shapes.tflite", "--target", "generic-m4"]
    for _ in range(2):  # the first may have to build
        printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    loaded = set(printed.splitlines()[-1].split())
    assert "packager.plan.planner" in loaded
    parts = ["board", "emulator", "gate", "measure", "report"]
    parts += ["deploy.export", "deploy.micropython", "device.port", "quantize.quantizer", "samples.csv_file"]
    libraries = ["capstone", "elftools", "filelock", "h5py", "intelhex"]
    libraries += ["numpy.random", "onnx", "PIL", "serial", "unicorn"]
    assert not loaded & {*libraries, *(f"packager.{part}" for part in parts)}


def test_nothing_imports_a_private_name():
    assert not [
        (path, name) for _, path in modules() for name in imports(path) if re.match(r"packager.*\._[a-z]", name, re.I)
    ]


def test_no_test_file_imports_another():
    tests = sorted((ROOT / "tests").rglob("*.py"))
    assert not [(path.name, name) for path in tests for name in imports(path) if re.match(r"tests\..*\.test_", name)]


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for _, path in modules():
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(str(path.relative_to(ROOT)))
    assert not {name: paths for name, paths in homes.items() if len(paths) > 1}
