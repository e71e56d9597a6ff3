"""Pushes and runs over a line that damages bytes, and on a board that restarts."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from packager.deploy.micropython import channel, repl
from packager.deploy.micropython.opening import open_link
from packager.deploy.micropython.remote import Remote
from packager.errors import DeviceError
from packager.progress import silent
from packager.reference.execute import run as run_reference
from packager.simplify.prepare import prepare
from tests.micropython.lines import Cut, Fault, Noise, port_to
from tests.micropython.models import LARGE, NEW, OLD
from tests.support.graphs.cases import assert_same_outputs, random_case
from tests.support.micropython import FAT, PREDICT, Board, answer, infer_all, links_answer, request_for, unix_with

LSTM = random_case("UNIDIRECTIONAL_SEQUENCE_LSTM-int8", 0, samples=12)
WATCHDOG_FIRED = """
import sys
class machine:
    WDT_RESET = 3
    reset_cause = lambda: 3
sys.modules['machine'] = machine
"""


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    """They count only the time in which the board has nothing to do."""
    monkeypatch.setattr("packager.device.port.time", SimpleNamespace(monotonic=lambda: 0, sleep=time.sleep))
    monkeypatch.setattr(repl, "_ANSWER_SECONDS", 0.1)
    monkeypatch.setattr(repl, "_BURST_SECONDS", 0)
    monkeypatch.setattr(channel, "_REPLY_SECONDS", 0.1)


def link_to(board, fault):
    return closing(open_link(port_to(board, fault)))


def assert_keeps_state(link, request):
    """A run that was lost or repeated would show in all later outputs."""
    outputs = infer_all(link, request.image, LSTM.inputs, keep_state=True)
    assert_same_outputs(outputs, run_reference(prepare(LSTM.graph), LSTM.inputs, keep_state=True))


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "weights"), [(0, "copied"), (1, "in-place"), (2, "paged")])
def test_one_bad_byte_in_two_thousand(seed, weights):
    noise = Noise(seed)
    request = request_for(LARGE[0], weights=weights)
    with Board(unix_with(romfs_bytes=65536)) as board:
        board.write_file("mine.txt", "kept")
        with link_to(board, noise) as link:
            link.push(request, silent)
            assert [links_answer(link) for _ in range(100)] == [answer(LARGE[0])] * 100
            recurrent = request_for(prepare(LSTM.graph))
            link.try_out(recurrent, silent)
            assert_keeps_state(link, recurrent)
        assert noise.bad_bytes > 40
        assert board.evaluate(f"({PREDICT}, open('mine.txt').read())") == (answer(LARGE[0]), "kept")
        assert len(board.our_files()) == (3 if weights == "in-place" else 4)


class LostReplies(Fault):
    """Damages every other reply, so that the board has done what the host must ask for again."""

    def __init__(self):
        self.replies = 0

    def to_host(self, data):
        self.replies += data.count(b"<")
        return data.replace(b"<", b"<A") if self.replies % 2 else data


def test_a_repeated_request_is_carried_out_once():
    with Board() as board, port_to(board, fault := LostReplies()) as port:
        remote = Remote(repl.RawRepl(port))
        remote.repl.reach_prompt()
        remote.evaluate("globals().update(calls=[])")
        assert [remote.evaluate("calls.append(0) or len(calls)") for _ in range(5)] == [1, 2, 3, 4, 5]
        assert fault.replies >= 12


class Replacing(Fault):
    """Once armed, puts `byte` in place of the one at `position` among those that follow."""

    def __init__(self):
        self.position = -1
        self.byte = b""

    def to_board(self, data):
        at = self.position
        self.position -= len(data)
        return data[:at] + self.byte + data[at + 1 :] if 0 <= at < len(data) else data


@pytest.mark.slow
@pytest.mark.parametrize("byte", [b"\x02", b"\x03", b"\x04", b"'", b"\n", b""])
def test_no_damaged_command_is_carried_out(byte):
    with Board(unix_with()) as board, port_to(board, fault := Replacing()) as port:
        remote = Remote(repl.RawRepl(port))
        remote.repl.reach_prompt()
        for position in [*range(18), 40, 70]:
            remote.evaluate("0")
            fault.position = position
            fault.byte = byte
            code = f"open('file{position}', 'w').close()"
            remote.despite_restarts(lambda code=code: remote.evaluate(code))
        assert set(remote.list_files("/")) == {f"file{position}" for position in [*range(18), 40, 70]}


class JLink(Fault):
    """Damages every write of more than 64 bytes."""

    def to_board(self, data):
        return data[:64] + data[65:]


@pytest.mark.slow
def test_a_j_link_gets_short_writes_and_is_named():
    with Board() as board, link_to(board, JLink()) as link:
        assert "MSDDisable" in link.push(request_for(NEW), silent).notes[0]
        assert links_answer(link) == answer(NEW)


class ErasingStm32(Fault):
    """Hears nothing for a few hundred bytes at a time."""

    def __init__(self):
        self._count = 0

    def to_board(self, data):
        self._count += len(data)
        return b"" if self._count % 7000 > 6700 and len(data) > 3 else data


@pytest.mark.slow
def test_bytes_that_are_lost_in_bursts():
    with Board(unix_with(**FAT)) as board, link_to(board, ErasingStm32()) as link:
        link.push(request_for(NEW), silent)
        assert links_answer(link) == answer(NEW)


def test_a_hopeless_line_is_an_error(monkeypatch):
    class Hopeless(Fault):
        def to_board(self, data):
            return data.replace(b"(", b"[")

    monkeypatch.setattr(channel, "_ATTEMPTS", 8)
    with Board() as board, port_to(board, Hopeless()) as port, pytest.raises(DeviceError, match="Nothing gets through"):
        open_link(port)


def test_a_timer_that_prints_does_no_harm():
    class Chatter(Fault):
        def to_host(self, data):
            return data.replace(b"\x04", b"tick <1>\r\n\x04")  # before and after each command's output

    with Board() as board, link_to(board, Chatter()) as link:
        link.push(request_for(NEW), silent)
        assert links_answer(link) == answer(NEW)


class Watchdog(Fault):
    """Restarts the board between two commands, whenever `period` more bytes have been sent."""

    def __init__(self, period):
        self.period = period
        self.restarts = 0
        self._count = 0

    def to_board(self, data):
        self._count += len(data)
        if self._count < self.period or not data.startswith(b"\x05"):
            return data
        self._count = 0
        self.restarts += 1
        return b"\x04"


@pytest.mark.slow
@pytest.mark.parametrize("weights", ["copied", "in-place"])
def test_a_push_outlasts_a_watchdog_and_names_it(weights):
    request = request_for(LARGE[0], weights=weights)
    watchdog = Watchdog(len(request.image.data))
    with Board(unix_with(romfs_bytes=131072)) as board:
        board.write_file("boot.py", WATCHDOG_FIRED)
        with link_to(board, watchdog) as link:
            result = link.push(request, silent)
            assert watchdog.restarts >= 2
            assert not result.unchanged
            assert "watchdog" in result.notes[0]
            assert links_answer(link) == answer(LARGE[0])
            watchdog.period = 4000
            with pytest.raises(DeviceError, match="watchdog keeps resetting"):
                link.push(request_for(LARGE[1], weights=weights), silent)
        assert board.evaluate(PREDICT) == answer(LARGE[0])


@pytest.mark.slow
@pytest.mark.parametrize("load", ["push", "try_out"])
def test_a_models_state_outlasts_a_restart(load):
    request = request_for(prepare(LSTM.graph))
    with Board() as board, link_to(board, fault := Replacing()) as link:
        getattr(link, load)(request, silent)
        first = infer_all(link, request.image, [each[:5] for each in LSTM.inputs], keep_state=True)
        fault.position = 0
        fault.byte = b"\x04"  # at an empty prompt, a soft reset
        rest = infer_all(link, request.image, [each[5:] for each in LSTM.inputs], keep_state=True)
        assert link._remote.has_restarted
    expected = run_reference(prepare(LSTM.graph), LSTM.inputs, keep_state=True)
    assert_same_outputs(first, [each[:5] for each in expected])
    assert_same_outputs(rest, [each[5:] for each in expected])


@pytest.mark.slow
def test_a_push_goes_on_where_the_cable_was_pulled():
    request = request_for(LARGE[0])
    with Board(unix_with()) as board:
        board.push(request_for(OLD))
        with link_to(board, Cut(36000, OSError)) as link, pytest.raises(DeviceError, match=r"Lost.*watchdog"):
            link.push(request, silent)
        assert board.evaluate(PREDICT) == answer(OLD)
        with board.connect() as link:
            link.push(request, silent)
            assert link.bytes_sent < len(request.image.data)
        assert board.evaluate(PREDICT) == answer(LARGE[0])
        assert len(board.our_files()) == 4
