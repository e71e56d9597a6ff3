import importlib.util
import os
import subprocess
import sys

import pytest
from filelock import FileLock

from tests.support.command import ROOT
from tests.support.outside import missing


@pytest.fixture(scope="session")
def results_of(tmp_path_factory):
    """Gives the folder that tests.audio.cases fills for a library, once for all the workers of a run."""
    base = tmp_path_factory.getbasetemp()
    root = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder_for(library):
        if importlib.util.find_spec(library) is None:
            missing(f"needs the Python module {library}")
        folder = root / f"audio_{library}"
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                folder.mkdir()
                command = [sys.executable, "-m", "tests.audio.cases", library, str(folder)]
                done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
                assert done.returncode == 0, done.stderr[-3000:]
        return folder

    return folder_for
