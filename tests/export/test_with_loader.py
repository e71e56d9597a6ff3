"""A user's firmware for the micro:bit, made by gcc from an export with the loader and from our nRF51 port."""

import re
import subprocess
from contextlib import closing

import pytest

from packager.deploy.connect import connect
from packager.deploy.export.folder import export_folder
from packager.device.board import PushRequest
from packager.device.port import open_port
from packager.files import FIRMWARE_DIR
from packager.target.catalog import load_target
from packager.target.instruction_sets import ARMV6M
from tests.export.gcc import call, compile_sources, sources_of
from tests.support.outside import require_program
from tests.toolchain.programs import packed

TARGET = load_target("microbit-v1")
SCRIPT = """
SECTIONS {{
    .text 0 : {{ KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) . += {padding}; }}
    .ARM.exidx : {{ *(.ARM.exidx*) }}
    .data : {{ *(.data .data.*) }}
    .bss 0x20000000 (NOLOAD) : {{ *(.bss .bss.*) }}
}}
mpk_stack_top = 0x20004000;
INCLUDE out/mcupack_slots.ld
"""


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firmware")
    sources = sources_of(export_folder(packed(4, ARMV6M)[0], TARGET, "net", folder / "out", with_loader=True))
    for level in ("-O0", "-O2"):
        compile_sources([path for path in sources if "runtime" not in path.parts], TARGET.core, level, folder)
    sources += [FIRMWARE_DIR / "chips" / name for name in ("start.c", "nrf51/drivers.c")]
    objects = compile_sources(
        sources,
        TARGET.core,
        "-Os",
        folder,
        "-Iout",
        f"-I{FIRMWARE_DIR / 'chips'}",
        "-DMCUPACK_LOADER_ARENA_BYTES=12000",
    )

    def link_with(padding):
        (folder / "firmware.ld").write_text(SCRIPT.format(padding=padding))
        options = ("-mcpu=cortex-m0", "-nostartfiles", "-Tfirmware.ld", "-Wl,--gc-sections,-empk_reset")
        call("arm-none-eabi-gcc", *options, *objects, "-ofirmware.elf", folder=folder)
        return folder / "firmware.elf"

    return link_with


def test_it_takes_another_model_over_its_serial_line(link):
    image, inputs, outputs = packed(3, ARMV6M)
    command = [
        require_program("qemu-system-arm"),
        "-M",
        "microbit",
        "-display",
        "none",
        "-serial",
        "pty",
        "-kernel",
        link(0),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as qemu:
        try:
            with closing(connect(open_port(re.search(r"/dev/\S+", qemu.stdout.readline())[0]))) as board:
                assert (board.info().target_name, board.info().details["arena_bytes"]) == ("microbit-v1", 12000)
                board.push(PushRequest(image, "other"))
                assert board.infer([inputs[0][0].tobytes()]) == [output[0].tobytes() for output in outputs]
        finally:
            qemu.kill()


def test_firmware_that_reaches_into_the_slots_does_not_link(link):
    with pytest.raises(AssertionError, match="reaches into the model slots"):
        link(TARGET.memory.loader.size)
