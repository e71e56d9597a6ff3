"""A model is planned with the kernels that the board reports."""

from dataclasses import replace

import pytest

from packager import api
from packager.deploy.loader import frames
from packager.deploy.loader.protocol import Greeting
from packager.errors import DeviceError
from packager.formats.tflite.writer import write_tflite
from packager.plan.layouts import LAYOUT_IDS, layout_mask
from tests.answers.boards import LoaderBoard, model_file
from tests.answers.detectors import picture_network
from tests.loader.host_board import Cable
from tests.support.networks import random_network


class TrimmedBoard(LoaderBoard):
    """It reports only these layouts, as a loader does that was built with --for."""

    def __init__(self, layouts):
        super().__init__()
        mask = b"".join(word.to_bytes(4, "little") for word in layout_mask(frozenset(layouts)))

        def rewrite(data):
            frame = frames.decode(data)
            if not frame.answers(frames.HELLO):
                return data
            greeting = Greeting.parse(frame.payload)
            greeting.layouts[:] = mask
            return replace(frame, payload=bytes(greeting)).encode()

        self.line = Cable(self.host, to_host=rewrite)


def layouts_of(path, folder):
    return api.load(api.pack(path, "generic-m4", folder / "planned.mpk").path).subject.layouts


@pytest.mark.slow
def test_other_kernels_stand_in_for_those_that_the_board_lacks(tmp_path):
    path = model_file(tmp_path / "net.tflite")
    lacking = layouts_of(path, tmp_path)
    board = TrimmedBoard(LAYOUT_IDS.keys() - lacking)
    with board.connect() as connection:
        assert "lacks some kernels" in connection.flash(path).notes[0]
        assert connection.validate().passed
        assert connection.use(path).stored_as == "net"
    assert not board.active_image().layouts & lacking


def test_a_board_with_just_the_right_kernels_gets_the_plan_of_check(tmp_path):
    path = model_file(tmp_path / "net.tflite")
    board = TrimmedBoard(layouts_of(path, tmp_path))
    with board.connect() as connection:
        assert not connection.flash(path).notes
    assert board.active_image().data == (tmp_path / "planned.mpk").read_bytes()


@pytest.mark.parametrize("seed", range(1, 5))
def test_the_first_loader_takes_what_needs_nothing_new(seed, tmp_path):
    (tmp_path / "net.tflite").write_bytes(write_tflite(random_network(seed)[0]))
    with LoaderBoard(released=True).connect() as connection:
        connection.flash(tmp_path / "net.tflite")
        assert connection.validate().passed


@pytest.mark.slow
@pytest.mark.parametrize("job", ["flash", "use"])
def test_the_first_loader_refuses_what_needs_a_new_kernel_by_name(job, tmp_path):
    (tmp_path / "net.tflite").write_bytes(write_tflite(picture_network("fomo")))
    board = LoaderBoard(released=True)
    before = board.stored_bytes()
    with board.connect() as connection:
        with pytest.raises(DeviceError, match=r"no kernel for fomo.*Export again"):
            getattr(connection, job)(tmp_path / "net.tflite", decode="fomo")
        assert board.stored_bytes() == before
        connection.flash(tmp_path / "net.tflite", image_scale="-1..1")
