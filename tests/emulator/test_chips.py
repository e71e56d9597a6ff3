"""A chip is one folder, and its drivers do what its vendor asks."""

import shutil
from dataclasses import replace

import pytest
from packager.emulator.chips.nrf52 import emulator as nrf52

from packager import api
from packager.deploy.connect import connect
from packager.deploy.loader.firmware_file import firmware_file
from packager.emulator import chips as chip_models
from packager.emulator.board.bare_metal import LoaderEmulator
from packager.errors import InputError, McupackError
from packager.target import chips
from packager.target.catalog import builtin_targets, load_target
from packager.target.loader_ram import arena_capacity
from tests.loader.models import dense


@pytest.mark.slow
def test_a_copied_folder_is_a_new_chip_with_its_own_reserve_and_linker_script(tmp_path, monkeypatch):
    folder = shutil.copytree(chips.CHIPS_DIR, tmp_path / "chips")
    newcomer = shutil.copytree(folder / "nrf51", folder / "newcomer")
    facts = newcomer / "chip.toml"
    facts.write_text(facts.read_text().replace("stack = 1280", "stack = 2304"))
    (newcomer / "loader.ld").write_text((folder / "loader.ld").read_text() + "newcomers_own_symbol = 1;\n")
    monkeypatch.setattr(chips, "CHIPS_DIR", folder)
    monkeypatch.setattr(chips, "_all_chips", chips._all_chips.__wrapped__)
    monkeypatch.setattr(chip_models, "__path__", [str(folder)])
    (tmp_path / "board.toml").write_text('extends = "microbit-v1"\nloader.port = "newcomer"')

    target = load_target(tmp_path / "board.toml")
    assert arena_capacity(target) == arena_capacity(load_target("microbit-v1")) - 1024
    assert b"newcomers_own_symbol" in firmware_file(target, ".elf").content
    with LoaderEmulator(target) as emulator:
        link = connect(emulator.open_port())
        model = dense(1, isa=target.core.isa)
        model.push(link)
        model.assert_runs(link)


def test_every_chip_has_a_built_in_board():
    used = {target.memory.chip for target in builtin_targets() if target.bare_metal}
    assert used - {None} == set(chips.real_chips().values())


@pytest.mark.slow
def test_targets_says_loader_exactly_where_firmware_writes_one():
    def has_firmware(name):
        try:
            firmware_file(load_target(name), ".elf")
        except McupackError:
            return False
        return True

    listed = api.targets()
    with_loader = [each.name for each in listed if each.runtime == "loader"]
    assert "nrf52840-dk" in with_loader
    assert with_loader == [each.name for each in listed if has_firmware(each.name)]


def test_a_name_that_starts_like_a_generic_target_hides_no_note():
    with LoaderEmulator(replace(load_target("pico"), name="generic-sensor")) as emulator:
        assert "no drivers" in emulator.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "change", "need"),
    [
        ("microbit-v1", 'loader.port = "stm32l4"', "a cortex-m4"),
        ("nrf52840-dk", 'loader.port = "stm32f4"', "flash that starts at 0x8000000"),
        ("nucleo-l476rg", "flash.program_unit = 4", "takes 8 bytes at a time"),
        ("nrf52840-dk", 'flash.size = "2M"\nslots.second.size = "1M"', "slots that end by 0x00100000"),
        ("nrf52840-dk", 'flash.sectors = [{ size = "1K" }]', "sectors of 4,096 bytes"),
        ("nucleo-f401re", 'flash.sectors = [{ size = "16K" }]', "sectors of 16,384 bytes, then 65,536 bytes"),
    ],
)
def test_drivers_are_not_built_for_flash_that_they_would_erase_wrongly(tmp_path, base, change, need):
    (tmp_path / "board.toml").write_text(f'extends = "{base}"\n{change}')
    with pytest.raises(InputError, match=f"drivers need .*{need}"):
        firmware_file(load_target(tmp_path / "board.toml"), ".elf")


@pytest.mark.parametrize("owners_choice", [nrf52.UNPROTECTED, 0x00, 0xFFFFFFFF], ids=["open", "protected", "erased"])
def test_a_self_locking_nrf52840_follows_its_owners_choice_of_debug_protection(owners_choice, monkeypatch):
    monkeypatch.setattr(nrf52.MODEL, "owners_protection", owners_choice)
    with LoaderEmulator(load_target("nrf52840-dk")) as emulator:
        peripherals = emulator.board._peripherals
        assert peripherals.values[nrf52.APPROTECT_DISABLE] == owners_choice


def test_an_earlier_nrf52840_is_not_given_a_register_that_it_lacks(monkeypatch):
    monkeypatch.setattr(nrf52.MODEL, "revision", nrf52.FIRST_SELF_LOCKING_REVISION - 1)
    with LoaderEmulator(load_target("nrf52840-dk")) as emulator:
        assert nrf52.APPROTECT_DISABLE not in emulator.board._peripherals.addresses()
        assert connect(emulator.open_port()).info().target_name == "nrf52840-dk"
