"""The loader on an emulated Xtensa core: its counts, its restarts and its faults."""

from dataclasses import replace

import pytest

from packager.deploy.connect import connect
from packager.deploy.emulation import start_emulator
from packager.errors import DeviceError
from packager.target.catalog import load_target
from packager.target.cores import CORES
from packager.toolchain import xtensa
from packager.toolchain.footprint import stack_bytes
from packager.toolchain.xtensa_sections import read_sections
from tests.loader.models import SampledModel
from tests.support.bare import run_in_qemu
from tests.support.networks import random_network
from tests.support.outside import require_program

ILLEGAL_INSTRUCTION = bytes(3)


@pytest.fixture(autouse=True)
def qemu():
    require_program("qemu-system-xtensa")


@pytest.mark.slow
@pytest.mark.parametrize("core", ["xtensa", "xtensa-mac16"])
def test_it_keeps_a_model_and_counts_as_the_bare_driver_does(core):
    target = replace(load_target("esp32"), core=CORES[core])
    graph, inputs = random_network(3)
    model = SampledModel(graph, inputs, target.core.isa)
    with start_emulator(target) as emulator:
        link = connect(emulator.open_port())
        model.push(link)
        emulator.board.restart()
        link = connect(emulator.open_port())
        assert model.push(link).unchanged
        model.assert_runs(link)
        outputs, count = emulator.measure(link, model.samples[0])
        assert outputs == model.expected[0]
        assert emulator.measure(link, model.samples[0])[1] == count
    bare = run_in_qemu(model.image, core, inputs, count=True).count
    assert count.instructions == pytest.approx(bare.instructions, rel=0.01)
    assert 0 < count.stack_used <= stack_bytes(target.core, model.image.layouts)


def test_a_fault_is_named_with_its_function(monkeypatch):
    target = load_target("esp32")
    sections = read_sections(target.core.name)
    step = sections["mpk_run_layout"]
    after_entry = step.start + 3
    content = step.content[:after_entry] + ILLEGAL_INSTRUCTION + step.content[after_entry + 3 :]
    broken = sections | {"mpk_run_layout": replace(step, content=content)}
    monkeypatch.setattr(xtensa, "read_sections", lambda name: broken)
    with (
        start_emulator(target) as emulator,
        pytest.raises(DeviceError, match="undefined instruction, in mpk_run_layout"),
    ):
        SampledModel(*random_network(3), target.core.isa).push(connect(emulator.open_port()))
