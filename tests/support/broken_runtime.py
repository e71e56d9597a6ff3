"""A runtime with a fault, to show that faults are found."""

import os
import shutil

from packager.toolchain import build


def editable_runtime(tmp_path, monkeypatch):
    """A copy of the runtime's sources, from which this process and the Pythons that it starts build their firmware."""
    runtime = shutil.copytree(build.RUNTIME_DIR, tmp_path / "runtime")
    monkeypatch.setattr(build, "RUNTIME_DIR", runtime)
    hooks = tmp_path / "start-up"
    hooks.mkdir()
    (hooks / "sitecustomize.py").write_text(
        f"import pathlib, packager.toolchain.build as build\nbuild.RUNTIME_DIR = pathlib.Path({str(runtime)!r})\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(hooks), prepend=os.pathsep)
    return runtime


def break_pooling(tmp_path, monkeypatch, condition):
    pool = editable_runtime(tmp_path, monkeypatch) / "kernels/int8/pool.c"
    line = "int32_t value = totals[channel];"
    assert line in pool.read_text()
    pool.write_text(pool.read_text().replace(line, f"{line} if (channel >= 5 && {condition}) value += 900000;"))
