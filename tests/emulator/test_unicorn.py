"""What we do about Unicorn's quirks."""

import faulthandler
import sys
from unittest import mock

import pytest
from unicorn import arm_const

from packager.emulator.board.bare_metal import LoaderEmulator
from packager.emulator.cpu import make_cpu, run_cpu
from packager.target.catalog import load_target
from packager.target.cores import CORES

# cmp r0, r0; itt eq; streq r0, [r1]; moveq r3, #1; cmp r1, #0; b 1f; 1: movs r2, #7; nop; nop
CODE = bytes.fromhex("8042 04bf 0860 0123 0029 ffe7 0722 00bf 00bf")


@pytest.mark.parametrize("memory", ["ram", "flash"])
def test_a_store_that_calls_back_leaves_the_code_after_its_it_block_unconditional(memory, monkeypatch):
    target = load_target("generic-m4")
    board = LoaderEmulator(target).board
    monkeypatch.setattr(board._peripherals, "store", lambda address, data: None)
    start = target.memory.both_slots.start
    region = getattr(target.memory, memory)
    board._flash.install(start, CODE)
    board._cpu.reg_write(arm_const.UC_ARM_REG_R1, region.start + region.size // 2)
    board._cpu.reg_write(arm_const.UC_ARM_REG_R2, 0)
    run_cpu(board._cpu, target.core, start, start + len(CODE) - 2)
    assert board._cpu.reg_read(arm_const.UC_ARM_REG_R2) == 7


@pytest.mark.parametrize(("platform", "is_turned_off"), [("win32", True), ("linux", False), ("darwin", False)])
def test_faulthandler_is_turned_off_only_where_unicorn_faults_on_purpose(platform, is_turned_off):
    with mock.patch.object(sys, "platform", platform), mock.patch.object(faulthandler, "disable") as disable:
        make_cpu(CORES["cortex-m4"])
    assert disable.called == is_turned_off
