"""The C and the manual follow from protocol.py, and what it says of version 1 never changes."""

from dataclasses import replace

import pytest

from packager.deploy.loader import frames
from packager.deploy.loader.frames import HELLO, SerialFrame
from packager.deploy.loader.protocol import REPLY, Ability, Command, Greeting
from packager.errors import DeviceError
from packager.image.schema import ImageFeature
from tests.loader.host_board import Cable, HostBoard
from tests.loader.models import dense, held, running_sum


def test_the_first_release_takes_todays_pushes_and_todays_loader_starts_from_its_flash():
    old = HostBoard(released=True)
    link = old.link()
    first, retrained = dense(1, (64, 32, 4)), dense(1, (64, 32, 4), last_seed=2)
    for name, model in (("first", first), ("retrained", retrained)):
        model.push(link, name)
        model.assert_runs(link)
    new = HostBoard()
    new.load(old.save())
    assert held(new.link()) == ["retrained", "first"]
    link.rollback()
    link.close()
    old.assert_program_runs(first)


def test_the_greeting_reports_what_each_loader_can_do():
    old = HostBoard(released=True).link().identity
    new = HostBoard().link().identity
    assert not old.abilities
    assert old.features == {ImageFeature.STREAMING, ImageFeature.STATE, ImageFeature.PAGING}
    assert new.abilities == Ability.TRIALS | Ability.PUSH | Ability.EXCERPTS
    assert new.features == set(ImageFeature)
    assert dense(1).image.layouts <= old.layouts <= new.layouts


def cable_with_greeting(board, extra=b"", **changes):
    def rewrite(data):
        frame = frames.decode(data)
        if not frame.answers(HELLO):
            return data
        greeting = Greeting.parse(frame.payload)
        for field, value in changes.items():
            setattr(greeting, field, value)
        return replace(frame, payload=bytes(greeting) + extra).encode()

    return Cable(board, to_host=rewrite)


def test_what_a_newer_loader_adds_to_its_greeting_is_ignored():
    board = HostBoard()
    link = board.link(cable_with_greeting(board, extra=b"\xff" * 16, abilities=0xFF, features=0xFFFF))
    assert link.identity.features == set(ImageFeature)
    dense(1).try_out(link)
    dense(1).assert_runs(link)


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("protocol_version", "protocol 99.*Upgrade mcupack"),
        ("image_version", "images of version 99"),
        ("core", "core 99.*Upgrade mcupack"),
    ],
)
def test_other_versions_are_refused_before_any_erase(field, message):
    board = HostBoard()
    operations = board.operations
    with pytest.raises(DeviceError, match=message):
        dense(1).push(board.link(cable_with_greeting(board, **{field: 99})))
    assert board.operations == operations


def test_a_feature_that_the_loader_lacks_is_named_before_any_erase():
    board = HostBoard()
    link = board.link(cable_with_greeting(board, features=1 << ImageFeature.STREAMING))
    operations = board.operations
    for send in (running_sum().push, running_sum().try_out):
        with pytest.raises(DeviceError, match=r"lacks a feature.*: state"):
            send(link)
    assert board.operations == operations


def test_an_echo_of_its_own_reply_leaves_the_loader_silent():
    board = HostBoard()
    board.write(SerialFrame(Command.MODELS | REPLY, sequence=1).encode())
    assert not board.in_waiting
