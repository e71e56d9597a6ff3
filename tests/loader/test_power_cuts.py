"""Cuts the power in every flash operation, in every way, and again while the update recovers."""

import itertools
from dataclasses import replace

import pytest

from packager.errors import DeviceError
from packager.image.slot import slot_contents
from packager.target.catalog import load_target
from tests.loader.host_board import TEARS, HostBoard, SlotGeometry, SourceEdit
from tests.loader.models import dense

pytestmark = pytest.mark.slow

# Scaled so that a slot's label, seal and image take three sectors.
GEOMETRIES = {
    "even, as on nRF and H7": SlotGeometry(32, (256,) * 3, (256,) * 3),
    "uneven, as on STM32F4": SlotGeometry(32, (128, 128, 512), (384, 256, 512)),
    "write-once with ECC, as on STM32L4": SlotGeometry(32, (256,) * 3, (256,) * 3, has_ecc=True),
    "units larger than the label, as on RP2040": SlotGeometry(128, (384,) * 3, (384,) * 3),
    "a label and a seal of several words": SlotGeometry(4, (256,) * 3, (256,) * 3),
    "a label of several units with ECC": SlotGeometry(8, (256,) * 3, (256,) * 3, has_ecc=True),
}
every_geometry = pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)

# Seals first, and takes that back where the self-test fails. Without a power cut nobody could tell.
COMMIT_FIRST = SourceEdit(
    "update.c",
    """    uint32_t status = mpk_test_slot(slots, slot, &upload->label, detail);
    if (status == MCUPACK_OK && !seal_last(slots, slot, scratch)) status = MPK_FLASH_FAILED;""",
    """    seal_last(slots, slot, scratch);
    uint32_t status = mpk_test_slot(slots, slot, &upload->label, detail);
    if (status != MCUPACK_OK) mpk_discard(slots, slot);""",
)


def small(seed):
    return dense(seed, (16, 8))


def sweep(board, action, allowed, final, twice=True):
    """`action` must lead to `final` from wherever a cut leaves the board, and only `allowed` may start meanwhile."""

    def check_and_finish():
        assert board.active_image() in allowed, "the board started a model that it must not"
        action()
        board.restart()
        assert board.active_image() == final

    tears_in_turn = itertools.cycle(TEARS)
    count = 0
    for flash in board.each_power_cut(action):
        count += 1
        check_and_finish()
        if twice:
            board.load(flash)
            for _ in board.each_power_cut(action, lambda operation: [next(tears_in_turn)]):
                check_and_finish()
    assert count >= len(TEARS)


def sweep_update(board, link, geometry, old, new):
    allowed = [old.image.data if old else None, new.image.data]
    sweep(board, lambda: new.push(link), allowed, new.image.data, twice=geometry.unit > 8 and old is not None)


@every_geometry
@pytest.mark.parametrize("earlier", [0, 1, 2])
def test_an_update_leaves_the_old_model_or_the_new(geometry, earlier):
    board = HostBoard(geometry)
    link = board.link()
    for seed in range(earlier):
        small(seed).push(link)
    assert sum(geometry.first[:2]) < 2 * max(64, geometry.unit) + len(small(9).image.data) <= sum(geometry.first)
    sweep_update(board, link, geometry, small(earlier - 1) if earlier else None, small(9))


@every_geometry
def test_an_update_after_a_programmer_never_brings_back_a_stale_model(geometry):
    board = HostBoard(geometry)
    link = board.link()
    for seed in range(2):
        small(seed).push(link)
    target = load_target("generic-m4")
    flash = replace(target.memory.flash, program_unit=geometry.unit)
    contents = slot_contents(small(5).image, replace(target, bare_metal=replace(target.memory, flash=flash)))
    board.load(contents.ljust(sum(geometry.first), b"\xff") + board.save()[sum(geometry.first) :])
    sweep_update(board, link, geometry, small(5), small(9))


@pytest.mark.parametrize(
    "geometry",
    [*GEOMETRIES.values(), SlotGeometry(32, (256,) * 7, (256,) * 3)],
    ids=[*GEOMETRIES, "a first slot that holds it alone"],
)
@pytest.mark.parametrize("earlier", [2, 3])
def test_replacing_both_slots_never_brings_back_the_previous_model(geometry, earlier):
    board = HostBoard(geometry)
    large = dense(9, (48, 16))
    link = board.link()
    for seed in range(earlier):
        small(seed).push(link)
    allowed = [small(earlier - 1).image.data, None, large.image.data]
    sweep(board, lambda: large.push(link, replace=True), allowed, large.image.data, twice=False)


@every_geometry
@pytest.mark.parametrize("earlier", [2, 3])
def test_rollback_and_remove(geometry, earlier):
    board = HostBoard(geometry)
    link = board.link()
    for seed in range(earlier):
        small(seed).push(link)
    before = board.save()
    previous = small(earlier - 2).image.data
    active = small(earlier - 1).image.data

    def roll_back_once():
        if board.active_image() != previous:
            link.rollback()

    sweep(board, roll_back_once, [active, previous], previous)
    board.load(before)
    sweep(board, lambda: link.remove(None), [active, None], None)


def sweep_a_model_that_fails_its_self_test(board):
    link = board.link()
    small(0).push(link)
    bad = small(7).with_wrong_self_test()

    def attempt():
        with pytest.raises(DeviceError, match="self-test"):
            bad.push(link)

    sweep(board, attempt, [small(0).image.data], small(0).image.data, twice=False)


@every_geometry
def test_a_model_that_fails_its_self_test_never_starts(geometry):
    sweep_a_model_that_fails_its_self_test(HostBoard(geometry))


def test_the_sweep_fails_where_the_commit_does_not_come_last():
    with pytest.raises(AssertionError, match="started a model"):
        sweep_a_model_that_fails_its_self_test(HostBoard(next(iter(GEOMETRIES.values())), edit=COMMIT_FIRST))
