"""Counting instructions and cycles, in Unicorn and in QEMU."""

import pytest

from packager.emulator.counting import count_call
from packager.errors import DeviceError
from packager.target.instruction_sets import ARMV6M, ARMV7EM, RV32
from tests.support.bare import run_in_qemu, run_in_unicorn
from tests.support.programs import RAM, LoadedProgram, assembly, build
from tests.support.small_models import packed


def count(folder, core, code, *arguments, seconds=20):
    machine = LoadedProgram(core, build(folder, core, assembly(code)))
    machine.enter(*arguments)
    return count_call(machine.cpu, machine.core, 0, RAM + 4096, seconds)


def test_a_loop_longer_than_the_trace(tmp_path):
    counted = count(tmp_path, "cortex-m0plus", "push {r4, lr}; 1: subs r0, #1; bne 1b; pop {r4, pc}", 100_000)
    assert (counted.instructions, counted.stack_used) == (200_002, 8)
    assert counted.cycles == 3 + 100_000 * 3 - 1 + 5


def test_skipped_conditional_instructions_count(tmp_path):
    code = "1: lsrs r1, r0, #1; ite cs; addcs r2, #1; subcc r2, #1; subs r0, #1; it eq; bxeq lr; b 1b"
    assert count(tmp_path, "cortex-m4", code, 1000).instructions == 8 * 1000 - 1


# The first four on the M4 are the examples in its manual.
@pytest.mark.parametrize(
    ("core", "code", "cycles"),
    [
        ("cortex-m4", "ldr r0, [r1]; ldr r1, [r2]", 3),
        ("cortex-m4", "ldr r0, [r1, r3]; str r0, [r2, #20]", 3),
        ("cortex-m4", "ldr r0, [r1, r3]; str r1, [r2, r3]", 3),
        ("cortex-m4", "ldr r0, [r1, r3]; ldr r1, [r2]; ldr r2, [r2, #4]", 4),
        ("cortex-m4", "ldr r0, [r2]; ldr r0, [r2, r0]", 4),
        ("cortex-m4", "adds r1, #4; ldr r0, [r1]", 4),
        ("cortex-m4", "str r0, [r1, r3]; ldr r0, [r1]", 4),
        ("cortex-m4", "ldrd r0, r3, [r1]; ldm r1, {r4-r11}; smlad r0, r1, r2, r0", 13),
        ("cortex-m4", "cmp r0, r0; it eq; moveq r0, r1; udiv r0, r0, r1", 9),
        ("cortex-m4", "vldr s0, [r1]; vmul.f32 s1, s0, s0; vadd.f32 s2, s1, s0; vpush {d8}; vpop {d8}", 11),
        ("cortex-m4", "cmp r0, r0; bne 1f; beq 1f; nop; 1:", 5),
        ("cortex-m0plus", "ldr r0, [r1]; ldr r0, [r2]; str r0, [r1]; muls r0, r1; ldm r1!, {r2, r3}", 10),
        ("cortex-m0", "cmp r0, r0; beq 1f; nop; 1: push {r4}; pop {r4}", 8),
    ],
)
def test_cycles_follow_the_manuals(tmp_path, core, code, cycles):
    returning = {"cortex-m4": 3, "cortex-m0plus": 2, "cortex-m0": 3}[core]
    assert count(tmp_path, core, f"{code}; bx lr", 0, RAM, RAM + 64, 0).cycles == cycles + returning


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m7", "cortex-m33"])
def test_the_fpu_is_on(tmp_path, core):
    machine = LoadedProgram(core, build(tmp_path, core, "void top(float *x) { x[1] = *x * *x; }"))
    machine.cpu.mem_write(RAM, bytes.fromhex("00004040"))
    machine.call(RAM)
    assert machine.cpu.mem_read(RAM + 4, 4) == bytes.fromhex("00001041")


@pytest.mark.parametrize(("code", "message"), [("1: b 1b", "before the counted call"), ("ldr r0, [r0]", "faulted")])
def test_a_hang_or_a_fault_is_an_error(tmp_path, code, message):
    with pytest.raises(DeviceError, match=message):
        count(tmp_path, "cortex-m4", code, 0x50000000, seconds=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("core", "isa"), [("cortex-m0plus", ARMV6M), ("cortex-m4", ARMV7EM), ("rv32imc", RV32)])
@pytest.mark.parametrize("seed", range(3))
def test_qemu_counts_what_unicorn_counts(core, isa, seed):
    image, inputs, outputs = packed(seed, isa)
    ours, theirs = (run(image, core, inputs, True, expected=outputs).count for run in (run_in_unicorn, run_in_qemu))
    assert (ours.instructions, ours.stack_used) == (theirs.instructions, theirs.stack_used)
    assert sum(ours.layer_instructions) == sum(theirs.layer_instructions) == ours.instructions
    # The two share the schedule's own instructions out differently.
    steps = sum(int(loop["layer_count"] * loop["iterations"]) for loop in image.records["loops"])
    assert ours.layer_instructions == pytest.approx(theirs.layer_instructions, abs=100 * steps)
    assert sum(ours.layer_cycles) == ours.cycles > ours.instructions
