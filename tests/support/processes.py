"""Whether a process that a test started indirectly is still there."""

import subprocess
import time

from tests.support.outside import require_program

_PATIENCE_SECONDS = 10


def is_running(pid):
    """A zombie is not."""
    command = [require_program("ps"), "-o", "stat=", "-p", str(pid)]
    state = subprocess.run(command, capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def assert_ends_soon(pid):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while is_running(pid):
        assert time.monotonic() < deadline, f"the process {pid} is still running"
        time.sleep(0.05)
