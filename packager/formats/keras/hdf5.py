"""Reads an HDF5 file in a process of its own.

The HDF5 library trusts its input: a few wrong bytes can crash it or send it round a loop for ever, and no `except`
catches either. So it runs in a child, `hdf5_child.py`, which hands back plain data.
"""

import json
import math
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from packager.errors import InputError
from packager.graph.limits import MAX_CONSTANT_BYTES, MIB
from packager.graph.model import Array

_CHILD = Path(__file__).with_name("hdf5_child.py")
_SECONDS = 10  # and one more for each MiB
_PYTHON_EXCEPTION = 1  # the exit status after a traceback; a crash has another


@dataclass(frozen=True)
class Hdf5File:
    """Paths are relative to the root, whose own path is empty. Optimizer state is left out."""

    groups: dict[str, dict[str, list[str]]]  # the attributes of each
    datasets: dict[str, Array | None]  # None where it does not hold numbers

    def text(self, attribute: str) -> str | None:
        """An attribute of the root."""
        texts = self.groups[""].get(attribute)
        return texts[0] if texts else None

    def listed(self, group: str, attribute: str) -> list[str]:
        """Keras splits a list that is too long for one attribute into numbered parts."""
        attributes = self.groups.get(group, {})
        if attribute in attributes:
            return attributes[attribute]
        items = []
        part = 0
        while f"{attribute}{part}" in attributes:
            items += attributes[f"{attribute}{part}"]
            part += 1
        return items


def read_hdf5(content: bytes, path: Path) -> Hdf5File:
    """`path` is only for messages."""
    output = _run_child(content, path)
    position = output.index(b"\n") + 1
    answer = json.loads(output[:position])
    if "refusal" in answer:
        raise InputError(f"{path} {answer['refusal']}")
    datasets: dict[str, Array | None] = dict.fromkeys(answer["datasets"])
    for name, form in answer["datasets"].items():
        if form is not None:
            values = np.frombuffer(output, form["dtype"], count=math.prod(form["shape"]), offset=position)
            position += values.nbytes
            datasets[name] = values.reshape(form["shape"]).copy()
    return Hdf5File(answer["groups"], datasets)


def _run_child(content: bytes, path: Path) -> bytes:
    # -P keeps this folder off the child's import path.
    command = [sys.executable, "-P", str(_CHILD), str(MAX_CONSTANT_BYTES)]
    environment = {
        **os.environ,
        "HDF5_PLUGIN_PRELOAD": "::",  # or a file could make the library load a filter's code
        "OPENBLAS_NUM_THREADS": "1",  # NumPy starts sooner
    }
    seconds = _SECONDS + len(content) // MIB
    try:
        child = subprocess.run(command, input=content, capture_output=True, env=environment, timeout=seconds)
    except subprocess.TimeoutExpired as error:
        raise _damaged(path, f"the HDF5 library did not get through it in {seconds} seconds") from error
    if child.returncode == _PYTHON_EXCEPTION:
        raise RuntimeError(f"The HDF5 reader failed: {child.stderr.decode(errors='replace')}")
    if child.returncode:
        raise _damaged(path, "it crashes the HDF5 library")
    return child.stdout


def _damaged(path: Path, sign: str) -> InputError:
    return InputError(f"{path} is damaged: {sign}. Download or save it again.")
