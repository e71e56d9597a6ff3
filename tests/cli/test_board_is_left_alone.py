"""Only flash, remove and rollback change a board. Each test compares all that it stores, byte for byte."""

import threading
from contextlib import contextmanager
from pathlib import Path
from queue import Queue

import numpy as np
import pytest

from packager import api
from packager.deploy.emulation import start_emulator
from packager.deploy.micropython.emulated import EmulatedMicroPython
from packager.formats.tflite.writer import write_tflite
from packager.target.catalog import load_target
from tests.support.boards import need_emulator
from tests.support.command import CALIBRATION, KERAS, LABELS, MODEL, SAMPLES, mcupack
from tests.support.micropython import dense_model

pytestmark = pytest.mark.slow

JOBS = [("run", "--input", SAMPLES), ("validate", "--input", SAMPLES), ("profile",)]


@contextmanager
def loader_board(target):
    ports, stop = Queue(), threading.Event()
    with start_emulator(load_target(target)) as emulator:
        server = threading.Thread(target=emulator.serve, args=(ports.put, stop))
        server.start()
        try:
            yield ports.get(timeout=60), emulator.board.save_flash
        finally:
            stop.set()
            server.join()


@contextmanager
def micropython_board(target):
    need_emulator(target)
    with EmulatedMicroPython(load_target(target)) as board:
        yield board.port_name, lambda: [Path(file).read_bytes() for file in board.flash_files]


BOARDS = {"nrf52840-dk": loader_board, "pico2-micropython": micropython_board}


@pytest.fixture(params=BOARDS)
def board(request):
    with BOARDS[request.param](request.param) as (port, stored_bytes):
        yield port, stored_bytes


def write_model(path, sizes=(12, 20, 4), seed=0):
    path.write_bytes(write_tflite(dense_model(seed, sizes)))
    return path


def test_the_boards_copy_is_used_whatever_flags_planned_it(board):
    port, stored_bytes = board
    mcupack("flash", MODEL, "--port", port, "--optimize", "ram", "--keep-input", "--labels", LABELS, "--name", "mine")
    before = stored_bytes()
    for command, *flags in JOBS:
        assert "own copy, 'mine'" in mcupack(command, MODEL, *flags, "--port", port, "-v").err
        assert stored_bytes() == before


def test_another_model_is_tried_beside_the_stored_ones(board, tmp_path):
    port, stored_bytes = board
    for seed in range(2):
        mcupack("flash", write_model(tmp_path / f"model{seed}.tflite", seed=seed), "--port", port)
    before = stored_bytes()
    for command, *flags in JOBS:
        assert "without being stored" in mcupack(command, MODEL, *flags, "--port", port).err
        assert stored_bytes() == before
    with api.connect(port) as connection:
        assert connection.use(MODEL).stored_as is None
        np.testing.assert_array_equal(connection.run(SAMPLES), api.run(MODEL, SAMPLES))


def test_a_warning_names_only_the_older_copy_that_programs_get(tmp_path):
    """The loader cuts a name of more than 44 bytes."""
    model = tmp_path / "model.tflite"
    name = "long" * 12
    with api.connect("emu") as connection:
        connection.flash(write_model(model, seed=0), name=name)
        assert "differs from this one" in connection.use(write_model(model, seed=1), name=name).notes[-1]
        connection.flash(write_model(tmp_path / "other.tflite", seed=2))
        assert "differs from this one" not in connection.use(model, name=name).notes[-1]


def test_a_profile_is_for_the_weights_where_they_lie(tmp_path):
    need_emulator("pico2-micropython")
    model = write_model(tmp_path / "model.tflite", (12, 250, 250))
    with api.connect("emu", "pico2-micropython") as connection:
        copied = api.check(model, "pico2-micropython")
        paged = api.check(model, "pico2-micropython", optimize="ram")
        assert (copied.weights, paged.weights) == ("copied", "paged")
        connection.flash(model, optimize="ram")
        assert connection.profile().cycles == paged.estimated_cycles
        connection.use(model)
        assert connection.profile().cycles == paged.estimated_cycles


def test_a_float_model_does_not_replace_its_int8_form(board):
    port, stored_bytes = board
    mcupack("flash", KERAS, "--calibration", CALIBRATION, "--port", port)
    before = stored_bytes()
    assert "without being stored" in mcupack("run", KERAS, "--input", SAMPLES, "--port", port).err
    quantized = mcupack("run", KERAS, "--calibration", CALIBRATION, "--input", SAMPLES, "--port", port, "-v")
    assert "own copy" in quantized.err
    assert stored_bytes() == before


@pytest.mark.parametrize(
    ("target", "make_board"), [("microbit-v1", loader_board), ("pico-w-micropython", micropython_board)]
)
def test_without_room_it_refuses_and_points_to_flash(target, make_board, tmp_path):
    sizes = (12, 250, 250) if make_board is loader_board else (12, 500, 500)
    with make_board(target) as (port, stored_bytes):
        for seed in (1, 2):  # on the loader, this nearly fills both slots
            mcupack("flash", write_model(tmp_path / "stored.tflite", (12, 250, 250), seed), "--port", port)
        before = stored_bytes()
        large = write_model(tmp_path / "large.tflite", sizes)
        assert "mcupack flash" in mcupack("profile", large, "--port", port, status=1).err
        assert stored_bytes() == before
