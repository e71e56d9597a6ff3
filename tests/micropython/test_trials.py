"""Running a model, stored or not, leaves every byte of the board's flash as it was."""

import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from packager.deploy.micropython.opening import open_link
from packager.deploy.micropython.verdict import assess_trial
from packager.device.board import PushRequest
from packager.errors import DeviceError, DoesNotFitError
from packager.fit.verdict import Budget
from packager.image.reader import read_image
from packager.progress import silent
from tests.micropython.lines import Cut, port_to
from tests.micropython.models import LARGE, NEW, OLD
from tests.support.micropython import FAT, UNIX, Board, answer, dense_model, links_answer, request_for, unix_with

RELEASED_FILES = zipfile.Path(Path(__file__).parents[1] / "release" / "stored" / "micropython.zip")


def use_in_every_way(link, graph):
    assert links_answer(link) == answer(graph)
    link.reset_state()
    link.run_steps([bytes(12)], 1)
    link.read_arena(0, 16)
    link.target(None)
    link.info()


@pytest.mark.slow
@pytest.mark.parametrize("facts", [{}, FAT], ids=["littlefs", "fat"])
def test_a_trial_on_an_empty_board_and_beside_stored_models(facts):
    with Board(unix_with(romfs_bytes=65536, **facts)) as board:
        board.write_file("boot.py", "try:\n import mcupack\nexcept ImportError:\n pass")
        for weights in (None, "in-place", "paged"):
            stored = request_for(OLD, weights=weights or "copied", labels=tuple("abcd"))
            if weights:
                board.push(stored)
            before = board.flash_contents()
            with board.connect() as link:
                link.try_out(request_for(NEW), silent)
                use_in_every_way(link, NEW)
                for model in link.info().models:
                    link.select(model, stored.image)
                    use_in_every_way(link, OLD)
            assert board.flash_contents() == before


@pytest.mark.slow
def test_a_board_with_the_first_releases_files(tmp_path):
    RELEASED_FILES.root.extractall(tmp_path / "lib" / "mcupack")
    images = [read_image(file.read_bytes()) for file in RELEASED_FILES.iterdir() if file.suffix == ".mpk"]
    with Board(unix_with()) as board:
        board.mpremote("cp", "-r", tmp_path / "lib", ":")
        before = board.flash_contents()
        with board.connect() as link:
            assert len(link.info().models) == 2
            for model in link.info().models:
                link.select(model, next(image for image in images if image.checksum == model.checksum))
                use_in_every_way(link, dense_model())
            link.try_out(request_for(NEW), silent)
            use_in_every_way(link, NEW)
        assert board.flash_contents() == before


@pytest.mark.slow
@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_trial_that_is_cut(failure):
    with Board(unix_with(**FAT)) as board:
        board.push(request_for(OLD))
        before = board.flash_contents()
        for count in (3000, 9000, 15000):
            port = port_to(board, Cut(count, failure))
            with pytest.raises((KeyboardInterrupt, DeviceError)), closing(open_link(port)) as link:
                link.try_out(request_for(NEW), silent)
            assert board.flash_contents() == before


@pytest.mark.slow
@pytest.mark.parametrize("graph", [OLD, LARGE[0]], ids=["small", "large"])
def test_a_trial_that_just_fits_has_room(graph):
    verdict = assess_trial(graph, UNIX, Budget(optimize="ram"))
    with Board(ram=verdict.limits[0].needed) as board, board.connect() as link:
        link.try_out(PushRequest(verdict.deployable.image, "any"), silent)
        use_in_every_way(link, graph)


def test_a_trial_needs_no_room_in_the_filesystem():
    assert assess_trial(LARGE[0], unix_with(16384), Budget()).fits
    assert not assess_trial(LARGE[0], UNIX, Budget(ram=40000)).fits


def test_without_room_a_trial_points_to_flash():
    with Board(unix_with(), ram=40000) as board, board.connect() as link:
        before = board.flash_contents()
        request = request_for(LARGE[0], weights="paged")
        with pytest.raises(DoesNotFitError, match="mcupack flash"):
            link.try_out(replace(request, weights="copied"), silent)
        assert board.flash_contents() == before
        link.push(request, silent)
        assert links_answer(link) == answer(LARGE[0])
