"""Images in .hex, .uf2 and C files, read back by tools that we did not write."""

import struct
import subprocess
from dataclasses import replace

import pytest

from packager.errors import DoesNotFitError, InputError
from packager.image.containers import flash_file, image_file
from packager.image.containers_c import c_identifier
from packager.image.reader import read_image
from packager.image.slot import slot_contents
from packager.target.catalog import builtin_targets, load_target
from packager.target.instruction_sets import ARMV6M, ARMV7EM
from tests.support.outside import require_program
from tests.support.small_models import packed

UF2_TARGETS = [target.name for target in builtin_targets() if target.bare_metal and target.memory.uf2_family]


def written(folder, name, suffix):
    """The file, and what the first slot must hold."""
    target = load_target(name)
    image = packed(1, target.core.isa)[0]
    path = folder / f"model{suffix}"
    path.write_bytes(image_file(image, target, suffix))
    return path, target.memory.slots[0].start, slot_contents(image, target)


def assert_padded(content, slot):
    assert content[: len(slot)] == slot and set(content[len(slot) :]) <= {0xFF} and len(content) < len(slot) + 256


@pytest.mark.parametrize("name", ["microbit-v1", "nucleo-l476rg", "pico", "openmv-ae3"])
def test_other_tools_read_hex_back(tmp_path, name):
    path, address, slot = written(tmp_path, name, ".HEX")
    content = subprocess.check_output(
        [require_program("srec_cat"), path, "-intel", "-offset", f"-{address}", "-o", "-", "-binary"]
    )
    assert_padded(content, slot)
    subprocess.run([require_program("arm-none-eabi-objcopy"), "-Iihex", "-Obinary", path, tmp_path / "out"], check=True)
    assert (tmp_path / "out").read_bytes() == content == written(tmp_path, name, ".bin")[0].read_bytes()


@pytest.mark.parametrize("name", ["pico", "pico2", "xiao-samd21"])
def test_microsofts_converter_reads_uf2_back(tmp_path, name):
    path, address, slot = written(tmp_path, name, ".uf2")
    report = subprocess.check_output([require_program("uf2conv"), "-c", path, "-o", tmp_path / "out"], text=True)
    assert_padded((tmp_path / "out").read_bytes(), slot)
    assert f"{address:#010x}" in report and f"{load_target(name).memory.uf2_family:#010x}" in report


@pytest.mark.parametrize("name", UF2_TARGETS)
def test_uf2_keeps_the_bootloaders_rules(name):
    target = load_target(name)
    start = target.memory.slots[0].start
    blocks = list(struct.iter_unpack("<8I256s220sI", flash_file(b"x" * 9000, start, target, ".uf2")))
    for number, (*words, _, padding, end) in enumerate(blocks):
        family = target.memory.uf2_family
        assert words == [0x0A324655, 0x9E5D5157, 0x2000, start + 256 * number, 256, number, 36, family]
        assert (padding, end) == (bytes(220), 0x0AB16F30)
    assert len(blocks) == 36 and start % 4096 == 0


def test_an_rp2350_gets_absolute_blocks_whatever_its_target_says():
    target = load_target("pico2")
    target = replace(target, bare_metal=replace(target.memory, uf2_family=0xE48BFF59))
    assert flash_file(b"x", 0x10080000, target, ".uf2")[28:32] == (0xE48BFF57).to_bytes(4, "little")


@pytest.mark.parametrize(
    ("name", "address", "suffix", "error", "message"),
    [
        ("xiao-samd21", 0x1F00, ".uf2", InputError, "would erase UF2 bootloader"),
        ("microbit-v2", 0x76FFF, ".hex", InputError, "would erase bootloader"),
        ("pico2", 0x103FF000, ".uf2", InputError, "RP2350-E10"),
        ("pico", 0x10080100, ".uf2", InputError, "multiple of 4096"),
        ("microbit-v1", 0x3FFFF, ".bin", DoesNotFitError, "flash of microbit-v1"),
        ("nucleo-f401re", 0x08010000, ".uf2", InputError, "no UF2 bootloader"),
        ("pico", 0x10080000, ".elf", InputError, "cannot write a '.elf' file"),
    ],
)
def test_a_file_is_never_aimed_wrongly(name, address, suffix, error, message):
    with pytest.raises(error, match=message):
        flash_file(b"xx", address, load_target(name), suffix)


def test_the_image_must_suit_the_target():
    image = packed(1, ARMV6M)[0]
    assert read_image(image_file(image, load_target("pico-micropython"), ".mpk")).data == image.data
    with pytest.raises(InputError, match="runs MicroPython"):
        image_file(image, load_target("pico-micropython"), ".hex")
    with pytest.raises(InputError, match="packed for the core armv6m"):
        image_file(image, load_target("generic-m4"), ".mpk")


@pytest.mark.parametrize("language", ["c", "c++"])
def test_a_compiler_reads_the_c_array_back(tmp_path, language):
    image = packed(1, ARMV7EM)[0]
    target = replace(load_target("generic-m4"), alignment=64)
    (tmp_path / "model.c").write_bytes(image_file(image, target, ".c", "2 Words.v1"))

    def tool(name, *arguments):
        return subprocess.check_output([require_program(f"arm-none-eabi-{name}"), *arguments], cwd=tmp_path, text=True)

    tool("gcc", "-x", language, "-Wall", "-Wextra", "-Werror", "-fdata-sections", "-c", "model.c")
    tool("objcopy", "-Obinary", "-j.rodata.model_2_words_v1_image", "model.o", "out")
    assert (tmp_path / "out").read_bytes() == image.data
    assert "2**6" in tool("objdump", "-h", "model.o") and "R model_2_words_v1_image\n" in tool("nm", "model.o")


@pytest.mark.parametrize(("name", "prefix"), [("KWS-int8", "kws_int8"), ("模型", "model"), ("../a*/b", "a_b")])
def test_any_name_gives_an_identifier(name, prefix):
    assert c_identifier(name) == prefix
