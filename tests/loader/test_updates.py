"""What a push sends, keeps and refuses, with the real loader compiled for this machine."""

import random
from dataclasses import replace

import numpy as np
import pytest

from packager.deploy.loader import protocol
from packager.deploy.loader.channel import Restarted
from packager.deploy.loader.delta import SUM_BYTES, _sums, plan_pieces
from packager.deploy.loader.protocol import Command, Frame
from packager.device.board import WrongResults
from packager.errors import DeviceError, DoesNotFitError, InputError
from packager.image.slot import slot_contents
from packager.target.catalog import load_target
from packager.toolchain.firmware import arena_capacity
from tests.loader.host_board import SOME_BITS, Cable, Geometry, HostBoard, PowerCut
from tests.loader.models import dense, held, running_sum

DEEP = (64, 128, 128, 10)


def sent_by(link, action):
    before = link.bytes_sent
    action()
    return link.bytes_sent - before


def test_models_take_turns_and_roll_back():
    link = HostBoard().link()
    first, second, third = dense(1), dense(2, DEEP), dense(3, (5, 3))
    for name, model in zip("abc", (first, second, third), strict=True):
        assert not model.push(link, name).unchanged
        model.assert_runs(link)
    assert held(link) == ["c", "b"]
    link.rollback()
    assert held(link) == ["b"]
    again = second.push(link, "renamed")
    assert (again.unchanged, again.name) == (True, "b")
    assert "keeps its name 'b'" in again.notes[0]
    second.assert_runs(link)
    with pytest.raises(DeviceError, match="no previous model"):
        link.rollback()


def test_remove_by_name_or_all():
    board = HostBoard()
    link, long_name = board.link(), "ü" * 30
    assert "44 bytes" in dense(1).push(link, long_name).notes[0]
    dense(2).push(link, "new")
    with pytest.raises(DeviceError, match=r"no model named 'other'\. It has 'new' and 'ü"):
        link.remove("other")
    link.remove(long_name)
    assert held(link) == ["new"]
    dense(1).push(link)
    link.remove(None)
    board.restart()
    assert held(link) == []
    with pytest.raises(DeviceError, match="Flash one first"):
        link.infer([b""])


def test_byte_budgets():
    board, model = HostBoard(), dense(1, DEEP)
    size = len(model.image.data)
    for pushed, most in ((model, 1.1 * size + 1024), (model, 512), (dense(1, DEEP, last_seed=5), size / 5)):
        link = board.link()
        pushed.push(link)
        assert link.bytes_sent <= most
        pushed.assert_runs(link)


def test_blocks_are_found_after_they_have_moved():
    link = HostBoard().link()
    dense(1, DEEP).push(link)
    longer = dense(1, (*DEEP, 7))
    assert longer.image.head_bytes != dense(1, DEEP).image.head_bytes
    assert sent_by(link, lambda: longer.push(link)) < len(longer.image.data) / 5
    longer.assert_runs(link)


@pytest.mark.parametrize("seed", range(30))
def test_pieces_rebuild_any_edit(seed):
    rng = random.Random(seed)
    unit, old = rng.choice((4, 8, 64, 256)), rng.randbytes(3000) + bytes(1000) + rng.randbytes(2000)
    cuts = [4 * rng.randrange(len(old) // 4) for _ in range(6)]
    new = old[:1024] + b"".join(old[at : at + 1200] + rng.randbytes(4 * rng.randrange(20)) for at in cuts)
    new += bytes(-len(new) % unit)
    pieces = plan_pieces(new, [_sums(old, at) for at in range(0, len(old) - SUM_BYTES + 1, SUM_BYTES)], unit)
    parts = [new[p.start : p.end] if p.source is None else old[p.source :][: p.end - p.start] for p in pieces]
    assert b"".join(parts) == new
    assert all(len(part) % unit == 0 for part in parts)
    assert pieces[0].source == 0


def test_a_block_with_only_the_same_crc_is_not_copied():
    old = random.Random(0).randbytes(SUM_BYTES)
    twin = (int.from_bytes(old, "little") ^ 0x1DB710641).to_bytes(SUM_BYTES, "little")  # plus the CRC's polynomial
    assert _sums(twin, 0)[0] == _sums(old, 0)[0]
    assert [piece.source for piece in plan_pieces(twin, [_sums(old, 0)], 4)] == [None]


@pytest.mark.parametrize("torn", [False, True])
def test_an_interrupted_push_resumes(torn):
    board, model = HostBoard(), dense(1, DEEP)
    size = len(model.image.data)
    board.cut_power(size * 3 // 16, SOME_BITS if torn else 0)
    with pytest.raises(PowerCut):
        model.push(board.link())
    link = board.link()
    model.push(link)
    assert link.bytes_sent < 0.3 * size + 4400 * torn
    model.assert_runs(link)


@pytest.mark.parametrize("after_serving", [False, True])
def test_a_reset_at_any_request_is_survived(after_serving):
    old, model = dense(1, (32, 16, 4)), dense(1, (32, 16, 4), last_seed=2)
    for moment in range(8):
        board, requests = HostBoard(), iter(range(1000))

        def reset(data, board=board, requests=requests, moment=moment):
            if next(requests) != moment:
                return data
            board.restart()
            return b"booting...\r\n"

        cable = Cable(board)
        link = board.link(cable)
        old.push(link)
        setattr(cable, "to_host" if after_serving else "to_board", reset)
        assert not model.push(link).unchanged
        assert board.active_image() == model.image.data


def damage(seed, one_in):
    rng = np.random.default_rng(seed)

    def apply(data):
        data = bytearray(data)
        for at in np.flatnonzero(rng.random(len(data)) < 1 / one_in)[::-1].tolist():
            data[at : at + 1] = [b"", data[at : at + 1] * 2, b"\0", rng.bytes(1)][rng.integers(4)]
        return b"[log] tick\r\n" * int(rng.random() < 0.2) + data

    return apply


@pytest.mark.parametrize("seed", range(10))
def test_a_noisy_link(seed):
    board, model = HostBoard(), dense(1, DEEP)
    link = board.link(Cable(board, damage(seed, 2000), damage(seed + 100, 2000)))
    for pushed in (model, dense(1, DEEP, last_seed=5)):
        pushed.push(link)
        pushed.assert_runs(link)
    assert link.bytes_sent > 1.1 * len(model.image.data)


def test_a_repeated_request_runs_a_stateful_model_once():
    model, board, replies = running_sum(), HostBoard(), iter(range(10**6))
    link = board.link(Cable(board, lambda data: data * 2, lambda data: data * (next(replies) % 2)))
    model.push(link)
    model.assert_runs(link)
    assert link.infer(model.samples[0]) != model.expected[0]
    link.reset_state()
    model.assert_runs(link)


def test_steps_add_up_to_an_inference_even_when_repeated():
    board, model = HostBoard(), dense(1, DEEP)
    link = board.link(Cable(board, lambda data: data * 2))
    model.push(link)
    assert link.run_steps(model.samples[0], 1) == 1 / 1000  # that board's timer ticks whenever it is read
    link.run_steps(None, 1)
    assert link.read_outputs() != model.expected[0]
    link.run_steps(None, 1)
    assert link.read_outputs() == model.expected[0]
    with pytest.raises(InputError, match="not inside the arena"):
        link.read_arena(model.image.arena_bytes, 1)
    with pytest.raises(InputError, match=r"inputs of \[64\] bytes"):
        link.infer([b"short"])


def test_a_reset_during_an_inference_is_an_error():
    board, model = HostBoard(), dense(1)
    link = board.link()
    model.push(link)
    link.write_inputs(model.samples[0])
    board.restart()
    with pytest.raises(Restarted):
        link.run()
    model.assert_runs(link)


def test_the_application_and_the_host_never_share_the_arena():
    board, model = HostBoard(), dense(1)
    link = board.link()
    model.push(link)
    assert board.active_image() == model.image.data
    link.write_inputs(model.samples[0])
    assert board.active_image() is None
    board.ticks += 6000
    assert board.active_image() == model.image.data
    with pytest.raises(Restarted, match="took the model back"):
        link.run()
    model.assert_runs(link)
    link.close()
    assert board.active_image() == model.image.data


def test_replace_spans_both_slots_and_says_so():
    board, large = HostBoard(Geometry(8, (1024,) * 16, (1024,) * 16)), dense(1, DEEP)
    link = board.link()
    dense(2).push(link, "small")
    with pytest.raises(DoesNotFitError, match="--replace"):
        large.push(link)
    assert "no previous model" in large.push(link, "large", replace=True).notes[0]
    board.restart()
    assert held(link) == ["large"]
    large.assert_runs(link)
    with pytest.raises(DoesNotFitError, match="takes both slots"):
        dense(2).push(link)
    dense(2).push(link, "small", replace=True)
    assert not dense(3).push(link, "safe", replace=True).notes
    assert held(link) == ["safe", "small"]


def test_what_cannot_fit_is_refused_before_any_erase():
    board = HostBoard(Geometry(4, (1024,), (1024,)), arena_bytes=400)
    link, operations = board.link(), board.operations
    with pytest.raises(DoesNotFitError, match="the board has 400"):
        dense(1, (600, 1)).push(link, replace=True)
    with pytest.raises(DoesNotFitError, match="room for 1,920"):
        dense(1, (40, 60)).push(link, replace=True)
    assert board.operations == operations
    assert arena_capacity(link.target(None)) == arena_capacity(link.target(load_target("nrf52840-dk"))) == 400


@pytest.mark.parametrize(("word", "message"), [(0, "protocol 2.*Upgrade mcupack"), (1, "images of version 2")])
def test_other_versions_are_refused_before_any_erase(word, message):
    def newer(data):
        frame = protocol.decode(data.strip(b"\0"))
        if not frame.answers(protocol.HELLO):
            return data
        return replace(frame, payload=frame.payload[: 4 * word] + b"\2" + frame.payload[4 * word + 1 :]).encode()

    board = HostBoard()
    operations = board.operations
    with pytest.raises(DeviceError, match=message):
        dense(1).push(board.link(Cable(board, to_host=newer)))
    assert board.operations == operations


def test_worn_flash_is_reported_and_loses_nothing():
    board = HostBoard()
    link = board.link()
    dense(1).push(link)
    board.worn_at = board.size // 2 + 128
    with pytest.raises(DeviceError, match="worn out"):
        dense(2).push(link)
    board.restart()
    assert board.active_image() == dense(1).image.data


def test_a_programmed_model_wins_each_time_that_it_is_programmed():
    board, target = HostBoard(), load_target("generic-m4")
    link = board.link()

    def program(model):
        board.load(slot_contents(model.image, target, "factory").ljust(4096, b"\xff") + board.save()[4096:])

    for _ in range(2):
        program(dense(1))
        assert held(link)[0] == "factory"
        dense(2).push(link, "pushed")
        board.restart()
        assert held(link) == ["pushed", "factory"]
    program(dense(1).with_wrong_self_test())
    assert held(link) == ["pushed"]


def test_silence_ends_in_an_error():
    board = HostBoard()
    cable = Cable(board)
    link = board.link(cable)
    cable.to_board = lambda data: b""
    with pytest.raises(DeviceError, match="stopped answering"):
        dense(1).push(link)


def test_an_echo_of_its_own_reply_leaves_the_loader_silent():
    board = HostBoard()
    board.write(Frame(Command.MODELS | protocol.REPLY, 0, 1, b"").encode())
    assert not board.in_waiting


def test_examining_a_refused_model_leaves_the_active_one_as_it_was():
    link, active, refused = HostBoard().link(), dense(0), dense(1).with_wrong_self_test()
    active.push(link, "active")
    with pytest.raises(WrongResults):
        refused.push(link)
    refused.assert_runs(link)
    assert held(link) == ["active"]
    assert active.push(link).unchanged
    active.assert_runs(link)
