"""Each kind of board behind the public API, with what its own program would see."""

import ctypes
from contextlib import ExitStack, contextmanager

import numpy as np

from packager import api
from packager.board.connection import Connection
from packager.formats.tflite.writer import write_tflite
from packager.image.reader import read_image
from tests.loader.host_board import HostBoard
from tests.support.c_api import CModel
from tests.support.micropython import Board, dense_model, unix_with


def model_file(path, seed=0, sizes=(12, 20, 4)):
    path.write_bytes(write_tflite(dense_model(seed, sizes)))
    return path


class LoaderBoard:
    """The real loader, compiled for this machine."""

    def __init__(self, released=False):
        self.host = HostBoard(released=released, arena_bytes=65536)
        self.line = self.host

    def connect(self):
        link = self.host.link(self.line)
        resources = ExitStack()
        resources.callback(link.close)
        return api.Board(Connection(link, None, None, resources))

    def stored_bytes(self):
        return self.host.save()

    def active_image(self):
        return read_image(self.host.active_image())

    def programs_model(self):
        library = self.host.library
        library.mcupack_loader_model.restype = ctypes.c_void_p
        return CModel(library, library.mcupack_loader_model(None))

    def labels(self, name):
        return self.programs_model().labels()

    def classify(self, name, rows):
        model = self.programs_model()
        answers = []
        for row in rows:
            assert model.set_real(row) == 0
            model.run()
            answers.append(model.top().label)
        return answers


class MicroPythonBoard:
    def __init__(self, board):
        self.board = board

    def connect(self):
        return api.connect(self.board.port_name)

    def stored_bytes(self):
        return self.board.flash_contents()

    def labels(self, name):
        names = self.board.evaluate(f"list(map(mcupack.load({name!r})._name, range(9)))")
        return [each for each in names if isinstance(each, str)]

    def classify(self, name, rows):
        setup = f"import mcupack\nmodel = mcupack.load({name!r})"
        return self.board.evaluate(f"[(model.predict_real(row), model.top())[1][0] for row in {rows.tolist()}]", setup)


@contextmanager
def opened(kind):
    if kind.endswith("loader"):
        yield LoaderBoard(released=kind == "first loader")
        return
    with Board(unix_with(romfs_bytes=65536 if kind == "romfs" else 0)) as board:
        yield MicroPythonBoard(board)


def some_rows(count=3, width=12):
    return np.random.default_rng(0).integers(-128, 128, (count, width), dtype=np.int8)
