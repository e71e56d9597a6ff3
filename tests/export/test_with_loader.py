"""A user's firmware, made by gcc from an export with the loader, on each chip that has ready-made drivers."""

import functools
import os
import re
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import pytest

from packager.deploy.connect import connect
from packager.deploy.export.contents import ExportedLoader
from packager.deploy.export.drivers import drivers_for
from packager.deploy.loader.channel import LoaderChannel
from packager.deploy.loader.protocol import Command
from packager.device.board import PushRequest
from packager.device.port import open_port
from packager.emulator.board.bare_metal import LoaderEmulator
from packager.target.catalog import load_target
from packager.toolchain.elf import read_program
from tests.export.gcc import WARNINGS, call, compile_sources, export_images, sources_of
from tests.support.outside import require_program
from tests.support.small_models import packed
from tools.sdks.gcc import COMPILERS, SdkFailure

HERE = Path(__file__).parent
MICROBIT = load_target("microbit-v1")
SCRIPT = """
ENTRY(reset)
SECTIONS {{
    .text {flash} : {{ KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) . += {padding}; }}
    .ARM.exidx : {{ *(.ARM.exidx*) }}
    .data : {{ *(.data .data.*) }}
    .bss 0x20000000 (NOLOAD) : {{ bss_start = .; *(.bss .bss.*) . = ALIGN(4); bss_end = .; }}
}}
stack_top = 0x20004000;
INCLUDE out/mcupack_slots.ld
"""
pytestmark = pytest.mark.slow


def export_with_loader(target, folder):
    """It has the kernels of the model that the tests push, and other weights."""
    images = {"net": packed(4, target.core.isa)[0], "pushed": packed(3, target.core.isa)[0]}
    loader = ExportedLoader(arena_bytes=12000, layouts=frozenset(), drivers=drivers_for(target))
    return sources_of(export_images(images, target, folder / "out", loader=loader))


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    @functools.cache
    def runtime_for(core):
        folder = tmp_path_factory.mktemp("runtime")
        sources = export_with_loader(load_target(core.isa.generic_target), folder)
        return compile_sources([path for path in sources if path.parent.name == "runtime"], core, folder, "-Os")

    def link_firmware(target, *more, padding=0):
        folder = tmp_path_factory.mktemp("firmware")
        own = [path for path in export_with_loader(target, folder) if path.parent.name != "runtime"]
        (folder / "firmware.ld").write_text(SCRIPT.format(flash=target.memory.flash.start, padding=padding))
        flags = [*COMPILERS[target.core.name].flags, *WARNINGS, "-ffunction-sections", "-fdata-sections", "-Iout"]
        linking = ["-nostartfiles", "-Tfirmware.ld", "-Wl,--gc-sections,--nmagic", "-ofirmware.elf"]
        sources = [HERE / "firmware.c", *own, *runtime_for(target.core), *more]
        call("arm-none-eabi-gcc", *flags, *linking, *sources, folder=folder)
        return folder / "firmware.elf"

    return link_firmware


def assert_takes_a_model(port, target):
    image, inputs, outputs = packed(3, target.core.isa)
    with closing(connect(port)) as board:
        assert (board.info().target_name, board.info().details["arena_bytes"]) == (target.name, 12000)
        board.push(PushRequest(image, "other"))
        assert board.infer([inputs[0][0].tobytes()]) == [output[0].tobytes() for output in outputs]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("microbit-v1", []),
        ("nrf52840-dk", []),
        ("nucleo-f411re", []),
        ("nucleo-f411re", ["-DCORE_HZ=96000000"]),
        ("nucleo-l476rg", []),
    ],
)
def test_the_ready_made_drivers_take_a_model_and_keep_it(link, name, flags):
    """The models of the registers refuse a wrong baud rate, and a device without its clock."""
    target = load_target(name)
    firmware = read_program(link(target, *flags))
    with mock.patch("packager.emulator.board.in_unicorn.linked_loader", return_value=firmware):
        emulator = LoaderEmulator(target)
    with emulator:
        assert_takes_a_model(emulator.open_port(), target)
        emulator.board.restart()
        with closing(connect(emulator.open_port())) as board:
            assert [model.name for model in board.info().models] == ["other"]


@contextmanager
def running(*command, **streams):
    with subprocess.Popen(command, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def test_it_takes_a_model_on_qemus_microbit(link):
    command = [require_program("qemu-system-arm"), *["-M", "microbit", "-display", "none", "-serial", "pty", "-kernel"]]
    with running(*command, link(MICROBIT), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as qemu:
        assert_takes_a_model(open_port(re.search(r"/dev/\S+", qemu.stdout.readline())[0]), MICROBIT)


def test_a_users_own_functions_take_the_place_of_ours(link, tmp_path):
    (tmp_path / "own.c").write_text("""
        #include "mcupack_loader.h"
        uint32_t mcupack_port_read(uint8_t *data, uint32_t capacity) { return data && !capacity; }
        void mcupack_port_write(const uint8_t *data, uint32_t bytes) { (void)data, (void)bytes; }
        void mcupack_port_erase(const uint8_t *sector) { (void)sector; }
        void mcupack_port_program(const uint8_t *at, const void *data, uint32_t n) { (void)at, (void)data, (void)n; }
        uint32_t mcupack_port_ticks(void) { return 0; }
    """)
    assert "mpk_chip_" not in call("arm-none-eabi-nm", link(MICROBIT, tmp_path / "own.c"), folder=tmp_path)
    with pytest.raises(SdkFailure, match=r"undefined reference to .mcupack_port_read"):
        link(MICROBIT, "-DMCUPACK_LOADER_DRIVERS=0")


def test_a_build_for_a_pc_leaves_the_drivers_out(tmp_path):
    drivers = [path for path in export_with_loader(MICROBIT, tmp_path) if path.name.startswith("mpk_chips")]
    call("gcc", *WARNINGS, "-r", *drivers, "-odrivers.o", folder=tmp_path)
    assert drivers
    assert "mcupack_port" not in call("readelf", "--symbols", "drivers.o", folder=tmp_path)


def test_firmware_that_reaches_into_the_slots_does_not_link(link):
    with pytest.raises(SdkFailure, match="reaches into the model slots"):
        link(MICROBIT, padding=MICROBIT.memory.loader.size)


def test_a_program_that_is_busy_between_polls_still_hears_the_host(tmp_path):
    """Every request that comes while it is busy is lost, so without listening it would hear none."""
    import pty

    export_with_loader(MICROBIT, tmp_path)
    names = ["loader/mpk_chips_in_firmware.c", "loader/mpk_loader_frames.c", "loader/mpk_loader_bytes.c"]
    sources = [tmp_path / "out" / name for name in (*names, "runtime/mpk_crc32.c")]
    (tmp_path / "loader.h").write_text('#include "out/loader/mpk_loader_loader.h"\n')
    flags = [*WARNINGS, "-DMCUPACK_LOADER_DRIVERS=1", "-I.", "-ffunction-sections", "-Wl,--gc-sections"]
    call("gcc", *flags, HERE / "busy_program.c", *sources, "-oprogram", folder=tmp_path)

    board_end, host_end = pty.openpty()
    requests = [bytes([number]) * 512 for number in range(30)]
    with (
        closing(open_port(os.ttyname(host_end))) as port,
        running(tmp_path / "program", stdin=board_end, stdout=board_end),
    ):
        channel = LoaderChannel(port)
        with mock.patch.object(port, "write", wraps=port.write) as write:
            assert [channel.request(Command.WRITE, request, reply_bytes=512) for request in requests] == requests
    os.close(board_end)
    os.close(host_end)
    whole_requests = [each for each in write.call_args_list if len(each.args[0]) > 512]
    assert len(whole_requests) < 1.8 * len(requests), "most requests are heard the first time"
