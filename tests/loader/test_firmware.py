"""The files that `mcupack firmware` writes, in an emulator that we did not write."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest

from packager.deploy.connect import connect
from packager.deploy.loader.firmware_file import firmware_file
from packager.device.port import open_port
from packager.errors import DoesNotFitError, InputError, UnsupportedError
from packager.formats.tflite.reader import read_tflite
from packager.image.slot import slot_contents
from packager.target.catalog import load_target
from packager.target.instruction_sets import ARMV6M, ARMV7EM
from packager.target.loader_ram import arena_capacity
from packager.target.model import Region
from packager.toolchain.compiler import BuildError
from packager.toolchain.firmware import link_loader, loader_code_bytes
from tests.loader.models import SampledModel, as_bytes, dense, held
from tests.support import corpus
from tests.support.networks import random_network
from tests.support.outside import require_program


@contextmanager
def qemu_link(machine, target, folder, *options):
    path = folder / "loader.hex"
    path.write_bytes(firmware_file(target, ".hex").content)
    command = [require_program("qemu-system-arm"), "-M", machine, "-nodefaults", "-display", "none"]
    command += ["-device", f"loader,file={path}", *options, "-serial", "pty"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as qemu:
        try:
            said = qemu.stdout.readline()
            assert "redirected" in said
            with open_port(re.search(r"/dev/\S+", said)[0]) as port:
                yield connect(port)
        finally:
            qemu.kill()


@pytest.mark.slow
def test_generated_models_on_qemus_microbit(tmp_path):
    first = SampledModel(*random_network(3), ARMV6M)
    second = dense(1, (64, 32, 4), ARMV6M)
    with qemu_link("microbit", load_target("microbit-v1"), tmp_path) as link:
        for name, model in (("first", first), ("second", second), ("third", dense(2, isa=ARMV6M))):
            model.push(link, name)
            model.assert_runs(link)
        link.rollback()
        assert held(link) == ["second"]
        assert second.push(link).unchanged
        assert link.run_steps(second.samples[0], 2) > 0


@pytest.mark.slow
def test_kws_on_qemus_microbit_matches_its_vectors(tmp_path):
    inputs, outputs = corpus.vectors("kws_int8")
    model = SampledModel(read_tflite(corpus.model_path("kws_int8")), inputs, ARMV6M)
    assert model.expected == as_bytes(model.image.outputs, outputs)
    with qemu_link("microbit", load_target("microbit-v1"), tmp_path) as link:
        model.push(link)
        model.assert_runs(link)


@pytest.mark.slow
def test_the_stm32f4_uart_and_timer_on_qemus_netduino(tmp_path):
    """That machine has no flash controller, so the model is put there as by a debugger."""
    target = load_target("nucleo-f401re")
    model = dense(1, (64, 32, 4), ARMV7EM)
    (tmp_path / "slot.bin").write_bytes(slot_contents(model.image, target))
    slot = f"loader,file={tmp_path / 'slot.bin'},addr={target.memory.slots[0].start},force-raw=on"
    with qemu_link("netduinoplus2", target, tmp_path, "-device", slot, "-serial", "null") as link:
        assert model.push(link).unchanged
        model.assert_runs(link)
        assert link.run_steps(model.samples[0], 2) > 0


def test_the_microbit_has_room_for_a_keyword_model():
    assert arena_capacity(load_target("microbit-v1")) >= 10_000


def test_trimming_keeps_less():
    target = load_target("microbit-v1")
    assert loader_code_bytes(target, dense(1, isa=ARMV6M).image.layouts) < len(firmware_file(target, ".bin").content)


def test_a_board_without_drivers_is_pointed_elsewhere():
    with pytest.raises(UnsupportedError, match=r"mcupack export.*MicroPython"):
        firmware_file(load_target("pico"), ".elf")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"loader": Region(0, 1024)}, "--for"),
        ({"ram": Region(0x20000000, 1024)}, "Give `ram` more"),
    ],
)
def test_a_target_that_cannot_hold_the_loader_is_refused(change, message):
    target = load_target("microbit-v1")
    with pytest.raises(InputError, match=message):
        firmware_file(replace(target, bare_metal=replace(target.memory, **change)), ".elf")


@pytest.mark.parametrize("reserve", ["stack_bytes", "variables_bytes"])
def test_the_build_proves_that_the_reserves_suffice(reserve):
    target = load_target("microbit-v1")
    stingy = replace(target.memory.chip, **{reserve: 256})
    with pytest.raises(BuildError, match="set aside"):
        firmware_file(replace(target, bare_metal=replace(target.memory, chip=stingy)), ".elf")


@pytest.mark.slow
def test_a_zeroed_block_in_the_cache_does_not_reach_the_firmware(tmp_path, monkeypatch):
    microbit = load_target("microbit-v1")
    roomy = replace(microbit.memory, loader=Region(0, 1 << 20))  # so that its usual loader has every kernel
    target = replace(microbit, bare_metal=roomy)
    sound = firmware_file(target, ".elf").content
    program = link_loader(target)
    own_cache = tmp_path / "cache"  # so that no other process meets the damage
    (own_cache / "programs").mkdir(parents=True)
    shutil.copy(f"{program}.seal", own_cache / "programs")
    (own_cache / "programs" / program.name).write_bytes(sound[:4096] + bytes(4096) + sound[8192:])
    monkeypatch.setenv("MCUPACK_CACHE", str(own_cache))
    assert firmware_file(target, ".elf").content == sound


def test_an_image_larger_than_both_slots_gets_no_file():
    target = load_target("microbit-v1")
    tiny = replace(target.memory, slots=(Region(0x14000, 1024), Region(0x14400, 1024)))
    with pytest.raises(DoesNotFitError, match="both slots"):
        slot_contents(dense(1, (64, 32, 4), ARMV6M).image, replace(target, bare_metal=tiny))
