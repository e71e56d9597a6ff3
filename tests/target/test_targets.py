"""The built-in targets, and what a target file may and may not say."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packager.errors import InputError
from packager.files import TARGETS_DIR
from packager.image import schema
from packager.target.catalog import builtin_targets, load_target
from packager.target.cores import CORES
from packager.target.model import Region
from packager.target.sizes import parse_size
from tests.support.command import ROOT
from tests.target.files import extend

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=300)
K = 1024


@pytest.mark.parametrize("name", ["generic-m0plus", "generic-m4", "generic-m55", "generic-rv32"])
def test_generic_targets_have_the_promised_memory(name):
    memory = load_target(name).memory
    assert (memory.ram.size, memory.flash.size) == (1 << 20, 4 << 20)


def test_every_builtin_target_is_complete():
    for target in builtin_targets():
        assert target.description != target.name, f"{target.name}.toml must state its own `description`"
        assert target.tested != "not tested", f"{target.name}.toml must state its own `tested`"
        assert target.name.endswith("-micropython") == (target.micropython is not None) == (target.bare_metal is None)
        if target.bare_metal:
            assert target.memory.loader.size >= 64 * K
        elif target.core.family in ("arm", "riscv", "xtensa") and "OpenMV's firmware" not in target.description:
            twin = target.micropython.bare_metal_target
            assert twin, f"{target.name}.toml must state `micropython.bare_metal_target`"
            assert load_target(twin).core == target.core


def test_the_manual_lists_every_builtin_target():
    page = (ROOT / "docs" / "targets.md").read_text("utf-8")
    boards = {target.name.removesuffix("-micropython") for target in builtin_targets()}
    assert not [board for board in boards if f"`{board}`" not in page], "add it to the table in docs/targets.md"


def test_every_core_has_an_isa_of_the_image_format():
    assert {core.isa.name for core in CORES.values()} == {it.name.lower() for it in schema.ImageCore} - {"portable"}


def test_uneven_sectors():
    memory = load_target("nucleo-f401re").memory
    assert [sector.size // K for sector in memory.flash.sectors_in(memory.flash)] == [16, 16, 16, 16, 64, 128, 128, 128]
    assert memory.flash.sector_at(0x0801FFFF) == Region(0x08010000, 64 * K)
    assert (memory.slot_bytes, memory.both_slots) == (192 * K, Region(0x08010000, 448 * K))


def test_names_ignore_case_and_a_near_miss_gets_a_hint():
    assert load_target("Nucleo_F401RE").name == "nucleo-f401re"
    with pytest.raises(InputError, match="Did you mean generic-m4"):
        load_target("generic_m44")


def test_a_new_builtin_that_extends_a_mistyped_name_gets_a_hint(tmp_path, monkeypatch):
    (tmp_path / "base-board.toml").write_text("")
    (tmp_path / "new-board.toml").write_text('extends = "base-bord"')
    monkeypatch.setattr("packager.target.catalog.TARGETS_DIR", tmp_path)
    with pytest.raises(InputError, match="Did you mean base-board") as refusal:
        load_target("new-board")
    assert str(refusal.value).count("In the target file") == 1


def test_a_micropython_target_names_its_bare_metal_twin():
    with pytest.raises(InputError, match="Use pico,"):
        _ = load_target("pico-micropython").memory


def test_extending_merges_tables_but_inherits_no_claims(tmp_path):
    base = load_target("nucleo-f401re")
    mine = extend(tmp_path, 'ram.size = "64 KB"')
    assert mine.memory.ram == Region(base.memory.ram.start, 64 * K)
    assert (mine.memory.flash, mine.core) == (base.memory.flash, base.core)
    assert (mine.name, mine.tested) == ("mine", "not tested")


def test_a_file_extends_another_beside_it(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "pico"\nalignment = 32')
    assert extend(tmp_path, "", "base.toml").alignment == 32


def test_a_file_from_windows_reads_the_same(tmp_path):
    path = tmp_path / "My Board (v2).toml"
    path.write_bytes(b"\xef\xbb\xbf" + (TARGETS_DIR / "pico.toml").read_text().replace("\n", "\r\n").encode())
    assert (load_target(path).name, load_target(path).memory) == ("My-Board-v2", load_target("pico").memory)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('ram.sise = "1K"', "`ram.sise` is not a known key. Did you mean size?"),
        ('Core = "cortex-m4"', "`Core` is not a known key. Did you mean core?"),
        ("ram.size = true", "`ram.size` must be a whole number"),
        ("ram.size = 1.5", "`ram.size` must be a whole number"),
        ('ram.size = "lots"', "`ram.size` is wrong"),
        ("ram.size = 0", "`ram.size` must be at least 1"),
        ("ram = 5", "`ram` must be a table"),
        ("ram.start = 0xFFFFFFF0", "`ram.size` reaches past"),
        ("ram.start = 0x20000002", "`ram.start` must be a multiple of 8"),
        ("ram.start = 0x08000000", "overlaps `flash`"),
        ('flash.write_once = "yes"', "`flash.write_once` must be true or false"),
        ('flash.size = "1M"', "`flash.sectors` add up to 524288"),
        ('flash.sectors = [{ size = "3K" }]', "`flash.sectors[0].size` must be a power of two"),
        ("flash.sectors = [4096]", "`flash.sectors[0]` must be a table"),
        ('loader.size = "128K"', "overlaps `slots.first`"),
        ('loader.port = "stm32"', "`loader.port` cannot be 'stm32'"),
        ('slots.first.size = "100K"', "`slots.first` (0x08010000 to 0x08029000) is not aligned to erase sectors"),
        ('slots.first.size = "64K"', "`slots.second` must start where `slots.first` ends, at 0x08020000"),
        ('slots.second.size = "384K"', "lies outside `flash`"),
        ('flash.reserved = [{ name = "keys", start = 0x08070000, size = 16 }]', "overlaps the reserved region 'keys'"),
        ('core = "cortex-m9"', "`core` cannot be"),
        ('core = "x64"', "only under MicroPython"),
        ("alignment = 24", "`alignment` must be a power of two"),
        ('usb_ids = ["2E8A"]', "`usb_ids` cannot hold"),
        ('name = "*/ evil"', "`name` cannot be"),
        ('micropython.heap = "1K"', "`ram` is for bare metal"),
        ("clock_mhz = 84_000_000", "`clock_mhz` is faster than any chip"),
        ('clock_mhz = "84M"', "counts megahertz and takes no unit"),
        ('clock_mhz = "84 MHz"', "`clock_mhz` is wrong"),
        ("ram.start = 20000000", "Did you mean 0x20000000?"),
        ('ram.start = "20008000"', "Did you mean 0x20008000?"),
        ('flash.size = "4 Mbit"', "`flash.size` is wrong"),
        ('[RAM]\nsize = "64K"', "`RAM` is not a known key. Did you mean ram?"),
        ('[ram]\nsize = "64K"\nalignment = 32', "`ram.alignment` is not a known key"),
        ("clock-mhz = 48", "Did you mean clock_mhz?"),
        ('loader.port = "generic"', "`loader.port` cannot be 'generic'"),
        ("version = 2", "Upgrade mcupack"),
        ("ram.size = 64K", "not valid TOML"),
        ("#" * 70_000, "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        extend(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        'ram.size = 65536\ncore = "cortex-m4"',
        'ram.size = 0x1_0000\ncore = "Cortex-M4"',
        "ram.size = '64k'\nloader.port = ' STM32F4 '",
        'ram = { size = "64\N{NO-BREAK SPACE}KiB", start = "0X20000000" }',
        '"ram"."size" = " 64 kB "\nram.start = 536870912',
        '\n\n\t[ ram ]  # Größe\n\tsize="64.00K"\t',
    ],
)
def test_other_ways_of_typing_the_same_give_the_same(tmp_path, text):
    assert extend(tmp_path, text) == extend(tmp_path, 'ram.size = "64K"')


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_with_the_remedy(tmp_path, encoding):
    (tmp_path / "mine.toml").write_text('extends = "pico"\ndescription = "Größe"', encoding)
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load_target(tmp_path / "mine.toml")


def test_a_file_can_do_without_the_romfs_of_the_board_that_it_extends(tmp_path):
    assert extend(tmp_path, "", "feather-m4-micropython").micropython.romfs.size == 64 * K
    assert extend(tmp_path, 'micropython.romfs = "none"', "feather-m4-micropython").micropython.romfs is None
    with pytest.raises(InputError, match=r"`micropython\.romfs` cannot be '64k'"):
        extend(tmp_path, 'micropython.romfs = "64K"', "feather-m4-micropython")


def test_a_circle_and_a_wrong_arch_are_refused(tmp_path):
    with pytest.raises(InputError, match="circle"):
        extend(tmp_path, "", "mine.toml")
    with pytest.raises(InputError, match=r"`micropython\.arch` is rv32imc"):
        extend(tmp_path, 'micropython.arch = "rv32imc"', "pico-micropython")


@pytest.mark.slow
@SEEDED
@given(st.sampled_from(["pico2", "nucleo-f401re", "pybd-sf2-micropython"]), st.data())
def test_any_damaged_value_is_read_or_refused(tmp_path_factory, name, data):
    text = (TARGETS_DIR / f"{name}.toml").read_text()
    start, end = data.draw(
        st.sampled_from([match.span() for match in re.finditer(r'"[^"]*"|\b\d\w*|\[[{"].*\]', text)])
    )
    value = data.draw(
        st.sampled_from(['""', '"x"', "-1", "0", "8", "0xFFFFFFFF", "1e9", "[]", "[[]]", "{}", "2020-01-01"])
    )
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_text(text[:start] + value + text[end:])
    try:
        target = load_target(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert target.micropython or target.memory.flash.contains(target.memory.both_slots)


@pytest.mark.parametrize(
    ("text", "size"), [("64K", 65536), ("64 kb", 65536), ("1.5MiB", 3 << 19), ("0x1B", 27), (" 12 B", 12), ("0", 0)]
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "K", "-1", "1.5", "1,024", "1.024K", "64G"])
def test_unclear_sizes_are_refused(text):
    with pytest.raises(InputError, match="not a size"):
        parse_size(text)


@SEEDED
@given(st.integers(0, 4095), st.sampled_from([("", 1), ("K", K), (" kb", K), ("MiB", K * K)]))
def test_sizes_take_their_unit(number, unit):
    assert parse_size(f"{number}{unit[0]}") == number * unit[1]
