"""Pushes and runs over lines that lose, double and damage bytes."""

import itertools
import time
from types import SimpleNamespace

import numpy as np
import pytest

from packager.errors import DeviceError
from tests.loader.host_board import Cable, HostBoard, SlotGeometry
from tests.loader.models import DEEP, dense, running_sum


def noise(seed, one_in):
    """Drops, doubles, zeroes or replaces single bytes, and adds lines of a log."""
    rng = np.random.default_rng(seed)

    def apply(data):
        data = bytearray(data)
        for at in np.flatnonzero(rng.random(len(data)) < 1 / one_in)[::-1].tolist():
            replacements = [b"", data[at : at + 1] * 2, b"\0", rng.bytes(1)]
            data[at : at + 1] = replacements[rng.integers(len(replacements))]
        log = b"[log] tick\r\n" if data.startswith(b"\0") and rng.random() < 0.2 else b""
        return log + data

    return apply


def twice(data):
    return data + data


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_a_noisy_line(seed):
    board = HostBoard()
    model = dense(1, DEEP)
    link = board.link(Cable(board, noise(seed, 2000), noise(seed + 100, 2000)))
    for pushed in (model, dense(1, DEEP, last_seed=5)):
        assert not pushed.push(link).notes
        pushed.assert_runs(link)
    assert link.bytes_sent > 1.1 * len(model.image.data)


def test_a_repeated_request_runs_a_stateful_model_once():
    board = HostBoard()
    model = running_sum()
    is_lost = itertools.cycle([True, False])
    link = board.link(Cable(board, twice, lambda reply: b"" if next(is_lost) else reply))
    for choose in (model.try_out, model.push):
        choose(link)
        model.assert_runs(link)
        assert link.infer(model.samples[0]) != model.expected[0]
        link.reset_state()
        model.assert_runs(link)


def test_steps_add_up_to_an_inference_even_when_repeated():
    board = HostBoard()
    model = dense(1, DEEP)
    link = board.link(Cable(board, twice))
    model.push(link)
    assert link.run_steps(model.samples[0], 1) == 1 / 1000  # that board's timer ticks whenever it is read
    link.run_steps(None, 1)
    assert model.outputs_in_arena(link) != model.expected[0]
    link.run_steps(None, 1)
    assert model.outputs_in_arena(link) == model.expected[0]


def test_silence_ends_in_an_error_that_names_the_likely_causes():
    board = HostBoard()
    cable = Cable(board)
    link = board.link(cable)
    cable.to_board = lambda data: b""
    with pytest.raises(DeviceError, match=r"stopped answering.*cable.*MSDDisable"):
        dense(1).push(link)


class JLink(Cable):
    """Loses what a packet has beyond 64 bytes. Writes join one packet until the host pauses or waits for a reply."""

    def __init__(self, board):
        super().__init__(board, self._cut)
        self.read = self._read
        self._packet_bytes = 0

    def sleep(self, seconds):
        if seconds > 0.002:
            self._packet_bytes = 0

    def _read(self, size):
        self._packet_bytes = 0
        return self.board.read(size)

    def _cut(self, data):
        room = max(0, 64 - self._packet_bytes)
        self._packet_bytes += len(data)
        return data[:room]


@pytest.mark.slow
@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("unit", [4, 256])
def test_an_adapter_that_damages_long_packets(unit, released, monkeypatch):
    board = HostBoard(SlotGeometry(unit, (4096,) * 2, (4096,) * 2), released=released)
    model = dense(1, (600, 6))
    adapter = JLink(board)
    monkeypatch.setattr("packager.device.port.time", SimpleNamespace(monotonic=time.monotonic, sleep=adapter.sleep))
    link = board.link(adapter)
    (note,) = model.push(link).notes
    assert "MSDDisable" in note
    model.assert_runs(link)
    assert link.bytes_sent < 2 * (len(model.image.data) + 3 * 600)
