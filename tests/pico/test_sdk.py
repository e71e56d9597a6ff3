"""An export with the loader, in a project of the Pico SDK, on the ready-made port functions."""

import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from packager.deploy.connect import connect
from packager.deploy.export.contents import ExportedLoader
from packager.deploy.export.drivers import drivers_for
from packager.deploy.loader import channel
from packager.device.board import PushRequest
from packager.device.port import open_port
from packager.target.catalog import load_target
from tests.export.gcc import export_images
from tests.pico.board import Pico, installed
from tests.support.outside import require_program
from tests.support.small_models import packed

pytestmark = pytest.mark.slow
PICO = load_target("pico")


def build(folder):
    """It has the kernels of both models."""
    images = {"net": packed(4, PICO.core.isa)[0], "other": packed(3, PICO.core.isa)[0]}
    loader = ExportedLoader(arena_bytes=12000, layouts=frozenset(), drivers=drivers_for(PICO))
    export_images(images, PICO, folder / "out", loader=loader)
    settings = [f"-DPICO_SDK_PATH={installed('debian/usr/src/pico-sdk')}", "-DPICO_NO_PICOTOOL=1"]
    cmake = require_program("cmake")
    project = Path(__file__).with_name("firmware")
    subprocess.run([cmake, "-S", project, "-Bbuild", *settings, f"-DEXPORT={folder}/out"], cwd=folder, check=True)
    subprocess.run([cmake, "--build", "build"], cwd=folder, check=True)
    return folder / "build" / "firmware.bin"


def assert_runs(board, seed):
    _, inputs, outputs = packed(seed, PICO.core.isa)
    assert board.infer([inputs[0][0].tobytes()]) == [output[0].tobytes() for output in outputs]


def test_it_takes_a_second_model_over_usb_and_keeps_it(tmp_path, monkeypatch):
    monkeypatch.setattr(channel, "_LATENCY_SECONDS", 5)  # the emulator is many times slower than the chip
    monkeypatch.setattr(channel, "_LONGEST_WAIT_SECONDS", 20)
    first, second = (packed(seed, PICO.core.isa)[0] for seed in (4, 3))
    with Pico(build(tmp_path)) as pico:
        with closing(connect(open_port(pico.port_name))) as board:
            board.push(PushRequest(first, "first"))
            assert_runs(board, 4)
            board.push(PushRequest(second, "second"))
        pico.cycle_power()
        with closing(connect(open_port(pico.port_name))) as board:
            stored = {model.name: model for model in board.info().models}
            assert set(stored) == {"first", "second"}
            assert stored["second"].active
            board.select(stored["second"], second)
            assert_runs(board, 3)


@pytest.mark.parametrize("name", ["pico", "pico-w", "pico2", "pico2-w", "pico2-riscv"])
def test_every_pico_gets_them(name):
    assert drivers_for(load_target(name)).sources == ("export/pico_sdk.c",)
