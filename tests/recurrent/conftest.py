import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.outside import missing


def written_by_tensorflow(tmp_path_factory, module):
    """The folder that a module of this package fills, once for all the workers of a run."""
    for name in ("tensorflow", "keras", "tf_keras"):
        if importlib.util.find_spec(name) is None:
            missing(f"needs the Python module {name}")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"recurrent_{module}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            folder.mkdir(exist_ok=True)
            command = [sys.executable, "-m", f"tests.recurrent.{module}", str(folder)]
            done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=900)
            assert done.returncode == 0, done.stderr[-3000:]
            (folder / "done").touch()
    return folder


@pytest.fixture(scope="session")
def converted(tmp_path_factory):
    return written_by_tensorflow(tmp_path_factory, "converted")


@pytest.fixture(scope="session")
def keras_models(tmp_path_factory):
    return written_by_tensorflow(tmp_path_factory, "keras_models")
