"""The loader on targets whose region of flash cannot hold every kernel."""

import subprocess
import sys
from dataclasses import replace

import pytest

from packager import api
from packager.deploy.connect import connect
from packager.deploy.emulation import start_emulator
from packager.deploy.loader.firmware_file import firmware_file
from packager.deploy.loader.way import LoaderWay
from packager.device.board import PushRequest
from packager.emulator.board.bare_metal import LoaderEmulator
from packager.errors import DeviceError
from packager.fit.verdict import Budget
from packager.plan.layouts import LAYOUT_IDS
from packager.target.catalog import builtin_targets, load_target
from packager.target.loader_ram import loader_ram
from packager.target.model import Region
from packager.toolchain.elf import read_program
from packager.toolchain.firmware import linked_loader, loader_code_bytes
from packager.toolchain.footprint import stack_bytes
from packager.toolchain.loader_kernels import (
    CAMERA,
    FIRST_LAYOUTS,
    LEAST_NEEDED_FIRST,
    kernels_left_out,
    layouts_of_groups,
)
from tests.frames.models import SCALE, classifier
from tests.loader.models import dense
from tests.support.boards import need_emulator
from tests.support.small_models import image_of
from tools.benchmarks import single_layers

BARE_METAL = [target for target in builtin_targets() if not target.micropython]
WITH_DRIVERS = [target.name for target in BARE_METAL if target.memory.chip]


def with_loader_region(target, size):
    return replace(target, bare_metal=replace(target.memory, loader=Region(target.memory.loader.start, size)))


def usual_loaders_symbols(target, folder):
    path = folder / "loader.elf"
    path.write_bytes(firmware_file(target, ".elf").content)
    return read_program(path).symbols


def test_each_layout_always_stays_or_is_in_one_group():
    grouped = [layout for group in LEAST_NEEDED_FIRST for layout in group.layouts]
    assert sorted([*FIRST_LAYOUTS, *grouped]) == sorted(LAYOUT_IDS)
    assert len(FIRST_LAYOUTS) == 53


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_DRIVERS)
def test_the_firmware_fits_and_lacks_only_what_it_names(name, tmp_path):
    target = load_target(name)
    assert len(firmware_file(target, ".bin").content) <= target.memory.loader.size
    symbols = usual_loaders_symbols(target, tmp_path)
    whole = linked_loader(with_loader_region(target, 1 << 20)).symbols
    lacking = {layout for layout in LAYOUT_IDS if f"mpk_run_{layout}" in whole.keys() - symbols.keys()}
    assert lacking <= layouts_of_groups(kernels_left_out(target))
    assert lacking.isdisjoint(FIRST_LAYOUTS)


@pytest.mark.slow
@pytest.mark.parametrize("name", [target.name for target in BARE_METAL])
def test_every_target_has_room_for_a_loader_and_stack_for_every_kernel(name):
    target = load_target(name)
    assert loader_code_bytes(target, FIRST_LAYOUTS) <= target.memory.loader.size
    whole = linked_loader(with_loader_region(target, 1 << 20))  # which refuses a stack bound above the reserve
    kernels = [layout for layout in LAYOUT_IDS if f"mpk_run_{layout}" in whole.symbols]
    assert stack_bytes(target.core, kernels) < loader_ram(target).stack.size


@pytest.mark.slow
def test_another_process_finds_a_loaders_size_in_the_cache():
    whole_bytes = loader_code_bytes(load_target("microbit-v1"), None)
    script = """
from packager.target.catalog import load_target
from packager.toolchain import firmware
del firmware.link
print(firmware.loader_code_bytes(load_target("microbit-v1"), None))
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) == whole_bytes


@pytest.mark.slow
def test_no_more_is_left_out_than_must_be(tmp_path):
    target = load_target("microbit-v1")
    whole_bytes = loader_code_bytes(target, None)
    assert kernels_left_out(with_loader_region(target, whole_bytes + 64)) == ()
    tight = with_loader_region(target, whole_bytes - 64)
    assert kernels_left_out(tight) == LEAST_NEEDED_FIRST[:1]
    assert CAMERA not in kernels_left_out(tight)
    assert "mpk_frame_probes_hold" in usual_loaders_symbols(tight, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nucleo-f401re", "generic-rv32", "generic-m55"])
def test_the_emulated_board_has_every_kernel_and_the_targets_own_slots(name):
    need_emulator(name)
    target = with_loader_region(load_target(name), 48 * 1024)
    with start_emulator(target) as emulator:
        link = connect(emulator.open_port())
        assert link.layouts >= layouts_of_groups(LEAST_NEEDED_FIRST[:-1])
        assert link.target(None).memory == target.memory
        for seed in (1, 2, 3):
            model = dense(seed, isa=target.core.isa)
            model.push(link)
            model.assert_runs(link)


@pytest.fixture
def cramped():
    """A target with room for the first release's kernels, and few others."""
    return with_loader_region(load_target("nucleo-f401re"), 48 * 1024)


def packed_classifier(folder, target, **options):
    image = image_of(classifier(), target.core.isa, **options)
    path = folder / "model.mpk"
    path.write_bytes(image.data)
    return path, image


@pytest.mark.slow
def test_firmware_says_what_it_leaves_out(cramped, tmp_path):
    said = " ".join(api.firmware(cramped, tmp_path / "loader.bin").notes)
    assert "object detection; camera frames" in said
    assert "--for" in said
    assert "leaves out" not in " ".join(api.firmware("nrf52840-dk", tmp_path / "loader.bin").notes)


def test_check_names_the_remedy_only_for_a_model_that_needs_it(cramped, tmp_path):
    fed, _ = packed_classifier(tmp_path, cramped, image_scale=SCALE, feed_rows=True)
    assert "--for MODEL" in " ".join(api.check(fed, cramped).notes)
    assert "--for MODEL" not in " ".join(api.check(fed, "nrf52840-dk").notes)
    plain, _ = packed_classifier(tmp_path, cramped)
    assert "--for MODEL" not in " ".join(api.check(plain, cramped).notes)


def test_a_model_is_planned_for_the_usual_loader_where_only_its_speed_suffers(cramped):
    graph = single_layers.dense("int16", 64, 16)
    assert LoaderWay(load_target("nrf52840-dk")).assess(graph, Budget()).deployable.layouts == {"int16_convolution"}
    verdict = LoaderWay(cramped).assess(graph, Budget())
    assert verdict.deployable.layouts == {"integer_filter"}
    assert "--for MODEL" in " ".join(verdict.notes)


def test_the_usual_loader_refuses_by_name_what_it_leaves_out(cramped, tmp_path):
    _, image = packed_classifier(tmp_path, cramped, image_scale=SCALE, feed_rows=True)
    kept = LAYOUT_IDS.keys() - layouts_of_groups(kernels_left_out(cramped))
    with LoaderEmulator(cramped, kept) as emulator, pytest.raises(DeviceError, match=r"no kernel for feed.*--for"):
        connect(emulator.open_port()).push(PushRequest(image, "model"))


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, set()),
        ({"image_scale": SCALE}, {"mpk_frame_probes_hold"}),
        ({"image_scale": SCALE, "feed_rows": True}, {"mpk_frame_probes_hold", "mpk_check_feed"}),
    ],
)
def test_a_loader_for_a_model_keeps_its_frames(cramped, tmp_path, options, kept):
    model, _ = packed_classifier(tmp_path, cramped, **options)
    api.firmware(cramped, tmp_path / "loader.elf", models=model)
    assert read_program(tmp_path / "loader.elf").symbols.keys() & {"mpk_frame_probes_hold", "mpk_check_feed"} == kept
