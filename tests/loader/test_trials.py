"""Selecting and trying models leaves what a board stores as it was, on today's loader and on the first release's."""

import itertools
from dataclasses import dataclass

import pytest

from packager.deploy.loader.channel import Restarted
from packager.deploy.loader.link import LoaderLink
from packager.device.board import WrongResults
from packager.emulator.board.bare_metal import LoaderEmulator
from packager.errors import DeviceError, DoesNotFitError
from packager.image.slot import slot_contents
from packager.target.catalog import load_target
from packager.target.instruction_sets import X64
from tests.loader.host_board import SOME_BITS, Cable, HostBoard, PowerCut, RecordingCable, SlotGeometry, SourceEdit
from tests.loader.models import DEEP, SampledModel, dense, float_tanh, held, running_sum
from tests.support.networks import random_network

ACTIVE = dense(1, (16, 8))
PREVIOUS = dense(2, (16, 8))
TRIED = dense(3, (24, 16, 4))
SMALL_SECTORS = SlotGeometry(32, (256,) * 24, (256,) * 24, has_ecc=True)
TIGHT_ARENA = 400  # the models run in it, and no image fits beside them


@dataclass(frozen=True)
class Situation:
    """What a board holds and offers."""

    models: tuple[SampledModel, ...]  # in the order of their pushes
    arena_bytes: int = TIGHT_ARENA
    released: bool = False
    geometry: SlotGeometry = SMALL_SECTORS

    def board(self, edit=None):
        board = HostBoard(self.geometry, self.arena_bytes, edit, self.released)
        link = board.link()
        for index, model in enumerate(self.models):
            model.push(link, f"model {index}", replace=True)
        link.close()
        return board

    def assert_intact(self, board, flash_before):
        """Every byte that held something is unchanged, and the board starts and rolls back as it would have."""
        flash = board.save()
        assert all(now == before for now, before in zip(flash, flash_before, strict=True) if before != 0xFF)
        board.assert_program_runs(self.models[-1])
        board.restart()
        board.assert_program_runs(self.models[-1])
        assert held(board.link()) == [f"model {index}" for index in reversed(range(len(self.models)))]


SITUATIONS = {
    "in spare RAM": Situation((PREVIOUS, ACTIVE), arena_bytes=4096),
    "in an empty slot": Situation((ACTIVE,)),
    "behind two models": Situation((PREVIOUS, ACTIVE)),
    "behind a model that takes both slots": Situation((dense(4, (100, 64)),)),
    "in an empty slot of the first release": Situation((ACTIVE,), released=True),
}
every_situation = pytest.mark.parametrize("situation", SITUATIONS.values(), ids=SITUATIONS)
both_loaders = pytest.mark.parametrize("released", [False, True], ids=["today", "first release"])


def try_and_run(link):
    TRIED.try_out(link)
    TRIED.assert_runs(link)


@pytest.mark.slow
@every_situation
def test_a_trial_leaves_every_byte_of_the_flash_as_it_was(situation):
    board = situation.board()
    before = board.save()
    operations = board.operations
    link = board.link()
    models = link.info().models
    try_and_run(link)
    assert (board.operations == operations) == (situation.arena_bytes > TIGHT_ARENA)
    assert board.active_image() is None
    assert link.info().models == models
    TRIED.assert_runs(link)
    link.close()
    assert board.save() == before
    situation.assert_intact(board, before)


def cables_that_fail(situation, fail):
    """Yields a link for each request of a whole trial. `fail` strikes once the board has served that request."""
    board = situation.board()
    before = board.save()
    cable = RecordingCable(board)
    link = board.link(cable)
    cable.requests.clear()
    try_and_run(link)
    assert len(cable.requests) > 10
    for moment in range(len(cable.requests)):
        board.load(before)
        cable = Cable(board)
        link = board.link(cable)
        served = itertools.count()

        def to_host(reply, cable=cable, served=served, moment=moment):
            return fail(cable) if next(served) == moment else reply

        cable.to_host = to_host
        yield board, link
        situation.assert_intact(board, before)


@every_situation
def test_ctrl_c_at_any_request_of_a_trial(situation):
    def interrupt(cable):
        raise KeyboardInterrupt

    for board, link in cables_that_fail(situation, interrupt):
        before = board.save()
        with pytest.raises(KeyboardInterrupt):
            try_and_run(link)
        link.close()
        assert board.save() == before


@every_situation
def test_a_cable_that_is_pulled_at_any_request_of_a_trial(situation):
    def unplugged(data):
        raise OSError("unplugged")

    def pull(cable):
        cable.to_board = unplugged
        return b""

    for board, link in cables_that_fail(situation, pull):
        with pytest.raises(DeviceError, match="Lost the connection"):
            try_and_run(link)
        link.close()
        board.wait_out_the_lease()


@every_situation
def test_a_reset_at_any_request_of_a_trial_never_gives_another_models_results(situation):
    def reset(cable):
        cable.board.restart()
        return b""

    for board, link in cables_that_fail(situation, reset):
        before = board.save()
        TRIED.try_out(link)  # which starts again
        try:
            TRIED.assert_runs(link)
        except Restarted:
            with pytest.raises(DeviceError, match="No model is selected"):
                link.infer(TRIED.samples[0])
        link.close()
        assert board.save() == before


def cut_the_power_throughout_a_trial(situation, edit=None):
    board = situation.board(edit)
    before = board.save()

    def session():
        link = board.link()
        try_and_run(link)
        link.close()

    cuts = 0
    for _ in board.each_power_cut(session):
        cuts += 1
        situation.assert_intact(board, before)
        TRIED.push(board.link(), replace=True)  # what the trial left is in nobody's way
        board.restart()
        board.assert_program_runs(TRIED)
    return cuts


@pytest.mark.slow
@every_situation
def test_a_power_cut_in_any_flash_operation_of_a_trial(situation):
    cuts = cut_the_power_throughout_a_trial(situation)
    if situation.arena_bytes == TIGHT_ARENA:
        assert cuts > 100
    else:
        assert cuts == 0


@pytest.mark.slow
def test_the_sweep_fails_where_a_trial_shares_a_sector_with_a_model():
    edit = SourceEdit("trial.c", "return sector.start + sector.bytes;", "return sector.start;")
    with pytest.raises(AssertionError):
        cut_the_power_throughout_a_trial(SITUATIONS["behind two models"], edit)


@pytest.mark.parametrize("name", ["behind two models", "in an empty slot of the first release"])
def test_the_boards_own_program_runs_on_while_a_trial_is_written_to_flash(name):
    board = SITUATIONS[name].board()
    turns = []

    def take_a_turn(activity, done, total):
        if activity != "Self-testing":
            board.assert_program_runs(ACTIVE)
            turns.append(activity)

    link = board.link()
    TRIED.try_out(link, take_a_turn)
    TRIED.assert_runs(link)
    assert set(turns) == {"Erasing", "Writing"}


def test_a_trial_in_ram_starts_again_where_the_program_took_the_arena_back():
    board = SITUATIONS["in spare RAM"].board()
    stalls = [True]

    def stall_once(activity, done, total):
        if activity == "Writing" and stalls and stalls.pop():
            board.wait_out_the_lease()
            board.assert_program_runs(ACTIVE)

    link = board.link()
    TRIED.try_out(link, stall_once)
    TRIED.assert_runs(link)
    assert not stalls


@pytest.mark.parametrize(
    "situation",
    [
        Situation((PREVIOUS, ACTIVE), geometry=SlotGeometry(4, (4096,), (4096,))),
        Situation((PREVIOUS, ACTIVE), arena_bytes=4096, released=True),
        Situation((dense(4, (100, 64)),), released=True),
    ],
    ids=["no free sector", "two models on the first release", "a spanning model on the first release"],
)
def test_without_room_a_trial_points_to_flash_and_changes_nothing(situation):
    board = situation.board()
    operations = board.operations
    link = board.link()
    with pytest.raises(DoesNotFitError, match="mcupack flash"):
        TRIED.try_out(link)
    link.close()
    assert board.operations == operations
    board.assert_program_runs(situation.models[-1])


@both_loaders
def test_an_empty_board_tries_a_model_that_needs_both_slots_and_stays_empty(released):
    board = HostBoard(SlotGeometry(8, (1024,) * 16, (1024,) * 20), released=released)
    link = board.link()
    dense(1, DEEP).try_out(link)
    dense(1, DEEP).assert_runs(link)
    link.close()
    assert set(board.save()) == {0xFF}


def test_on_the_first_release_a_slot_of_one_sector_keeps_only_a_label_that_counts_for_nothing():
    situation = Situation((ACTIVE,), released=True, geometry=SlotGeometry(4, (4096,), (4096,)))
    board = situation.board()
    before = board.save()
    link = board.link()
    try_and_run(link)
    link.close()
    assert set(board.save()[4096 + 64 :]) == {0xFF}
    situation.assert_intact(board, before)
    TRIED.push(board.link())
    board.assert_program_runs(TRIED)


def test_a_model_that_this_firmware_cannot_run_is_kept_too():
    wide = dense(5, (600, 2))
    flash = Situation((wide, ACTIVE), arena_bytes=4096).board().save()
    board = HostBoard(SMALL_SECTORS, TIGHT_ARENA)
    board.load(flash)
    link = board.link()
    assert held(link) == ["model 1"]
    try_and_run(link)
    link.close()
    assert board.save() == flash


@both_loaders
def test_a_model_from_a_programmer_is_left_unsealed(released):
    board = HostBoard(arena_bytes=TIGHT_ARENA, released=released)
    flash = slot_contents(ACTIVE.image, load_target("generic-m4")).ljust(board.size, b"\xff")
    board.load(flash)
    link = board.link()
    try_and_run(link)
    link.close()
    assert board.save() == flash


def test_a_push_that_was_interrupted_does_not_resume_from_a_trials_bytes():
    board = Situation((ACTIVE,)).board()
    pushed = dense(6, (64, 32))
    board.cut_power(40, SOME_BITS)
    with pytest.raises(PowerCut):
        pushed.push(board.link())
    try_and_run(board.link())
    pushed.push(board.link())
    board.assert_program_runs(pushed)


@every_situation
def test_a_trial_that_fails_its_self_test_can_be_examined(situation):
    board = situation.board()
    before = board.save()
    link = board.link()
    with pytest.raises(WrongResults, match="self-test"):
        TRIED.with_wrong_self_test().try_out(link)
    TRIED.assert_runs(link)
    link.close()
    assert board.save() == before
    situation.assert_intact(board, before)


@pytest.mark.parametrize("seed", range(8))
def test_the_hosts_self_test_agrees_with_the_runtimes(seed):
    link = HostBoard(arena_bytes=1 << 16, released=True).link()
    for optimize in ("speed", "ram"):
        model = SampledModel(*random_network(seed), X64, optimize=optimize)
        model.try_out(link)
        model.assert_runs(link)
        with pytest.raises(WrongResults):
            model.with_wrong_self_test().try_out(link)


@pytest.mark.slow
@both_loaders
def test_a_float_model_is_judged_by_its_probes(released):
    link = HostBoard(released=released).link()
    float_tanh().try_out(link)
    with pytest.raises(WrongResults):
        float_tanh().with_wrong_probe().try_out(link)


@both_loaders
def test_a_trial_starts_with_fresh_state(released):
    link = HostBoard(released=released).link()
    running_sum().try_out(link)
    running_sum().assert_runs(link)


@both_loaders
def test_a_trial_copies_what_the_active_model_shares_with_it(released):
    board = HostBoard(released=released)
    dense(1, DEEP).push(board.link())
    retrained = dense(1, DEEP, last_seed=5)
    link = board.link()
    retrained.try_out(link)
    assert link.bytes_sent < len(retrained.image.data) / 5
    retrained.assert_runs(link)


@both_loaders
def test_either_stored_model_is_selected_without_a_write(released):
    situation = Situation((PREVIOUS, ACTIVE), released=released)
    board = situation.board()
    operations = board.operations
    link = board.link()
    active, previous = link.info().models
    for stored, model in ((previous, PREVIOUS), (active, ACTIVE), (previous, PREVIOUS)):
        link.select(stored, model.image)
        assert link.info().models == (active, previous)
        model.assert_runs(link)
    with pytest.raises(DeviceError, match="does not hold this image"):
        link.select(active, TRIED.image)
    PREVIOUS.try_out(link)
    PREVIOUS.assert_runs(link)
    link.close()
    assert board.operations == operations
    board.assert_program_runs(ACTIVE)


@every_situation
def test_a_push_after_a_trial_on_one_link(situation):
    board = situation.board()
    link = board.link()
    try_and_run(link)
    assert not TRIED.push(link, "kept", replace=True).unchanged
    TRIED.assert_runs(link)
    link.close()
    board.restart()
    board.assert_program_runs(TRIED)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "widths", "in_ram"),
    [
        ("microbit-v1", (64, 32, 4), True),
        ("microbit-v1", DEEP, False),
        ("nucleo-l476rg", DEEP, True),
        ("nucleo-f401re", (512, 200), False),  # into a sector of 128K
        ("generic-rv32", DEEP, True),
    ],
)
def test_the_real_firmware_tries_a_model_beside_two_others(name, widths, in_ram):
    target = load_target(name)
    tried = dense(3, widths, target.core.isa)
    with LoaderEmulator(target) as emulator:
        link = LoaderLink(emulator.open_port())
        for seed in (1, 2):
            dense(seed, isa=target.core.isa).push(link, f"model {seed}")
        before = emulator.board.save_flash()
        tried.try_out(link)
        assert (emulator.board.save_flash() == before) == in_ram
        outputs, count = emulator.measure(link, tried.samples[0])
        assert outputs == tried.expected[0]
        assert len(count.layer_instructions) == len(widths) - 1
        link.close()
        assert emulator.board.save_flash() == before
        emulator.board.restart()
        assert held(LoaderLink(emulator.open_port())) == ["model 2", "model 1"]
