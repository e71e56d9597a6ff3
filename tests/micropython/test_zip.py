"""`pack -o NAME.zip`, brought to a board by tools that we did not write."""

import functools
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from packager import api
from packager.deploy.micropython.channel import BoardError
from packager.errors import DoesNotFitError, InputError, UnsupportedError
from packager.target.catalog import load_target
from tests.micropython.models import NEW, OLD
from tests.support import zipped
from tests.support.micropython import PREDICT, UNIX, Board, answer, request_for
from tests.support.outside import require_program

SHAPES = Path(__file__).parents[2] / "examples" / "shapes"
MODEL = SHAPES / "shapes.tflite"


@contextmanager
def on_a_web_server(folder):
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def manifest_in(path, name):
    return zipfile.ZipFile(path).read(f"lib/mcupack/{name}.model").decode().split()


@pytest.mark.parametrize("program", ["micropython", "micropython-1.19.1"])
def test_labels_streams_and_frames_work_on_the_newest_and_the_oldest_release(program, tmp_path):
    zipped.unpack_all(UNIX, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.glob("lib/mcupack/*")}
    code = f"import sys\nsys.path.append({str(tmp_path / 'lib')!r})\n{zipped.PROGRAM}"
    done = subprocess.run([require_program(program), "-c", code], capture_output=True, text=True, timeout=60)
    assert done.stdout.splitlines() == zipped.expected_lines(), done.stderr
    assert {path: path.read_bytes() for path in tmp_path.glob("lib/mcupack/*")} == before


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["cp", "mip from a folder", "mip from a server"])
def test_it_joins_the_models_that_are_there(tool, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    zipped.unpack(NEW, UNIX, "model", tmp_path)
    with Board() as board:
        board.push(request_for(OLD, "pushed"))
        if tool == "cp":
            board.mpremote("cp", "-r", tmp_path / "lib", ":")
        elif tool == "mip from a folder":
            board.mpremote("mip", "install", tmp_path / "package.json")
        else:
            with on_a_web_server(tmp_path) as address:
                board.mpremote("mip", "install", address)
        assert board.evaluate(PREDICT) == answer(NEW)
        assert board.evaluate(PREDICT.replace("'model'", "'pushed'")) == answer(OLD)


@pytest.mark.slow
def test_the_host_serves_and_removes_a_copied_model(tmp_path):
    api.pack(MODEL, UNIX, tmp_path / "any.zip", labels=SHAPES / "labels.txt")
    zipfile.ZipFile(tmp_path / "any.zip").extractall(tmp_path)
    with Board() as board:
        board.mpremote("cp", "-r", tmp_path / "lib", ":")
        assert board.evaluate("mcupack.load('shapes').label(0)") == (SHAPES / "labels.txt").read_text().split()[0]
        with api.connect(board.port_name) as host:
            host.remove("shapes")
        assert board.evaluate("os.listdir('/lib')", "import os") == []


def test_a_zip_for_another_core_says_so(tmp_path):
    zipped.unpack(OLD, load_target("pico-micropython"), "model", tmp_path)
    with Board() as board:
        board.mpremote("cp", "-r", tmp_path / "lib", ":")
        with pytest.raises(BoardError, match="another kind of board"):
            board.evaluate(PREDICT)


@pytest.mark.slow
def test_the_weights_go_to_a_file_even_where_there_is_a_romfs(tmp_path):
    api.pack(MODEL, "pybd-sf2-micropython", tmp_path / "model.zip", name="other")
    assert manifest_in(tmp_path / "model.zip", "other")[2] == "copied"


@pytest.mark.parametrize(
    ("target", "options", "error", "words"),
    [
        ("pico", {}, InputError, "is for MicroPython"),
        ("microbit-v2-micropython", {}, UnsupportedError, "native code"),
        ("pico-micropython", {"ram": 4096}, DoesNotFitError, "does not fit"),
        ("pico-micropython", {"name": "../main"}, InputError, "cannot name a model"),
    ],
)
def test_what_cannot_work_is_refused(target, options, error, words, tmp_path):
    with pytest.raises(error, match=words):
        api.pack(MODEL, target, tmp_path / "model.zip", **options)
    assert not list(tmp_path.iterdir())
