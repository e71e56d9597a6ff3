"""The real firmware on emulated boards, through the client that users get."""

import os
import queue
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from packager.deploy.connect import connect
from packager.deploy.emulation import start_emulator
from packager.deploy.loader.frames import HELLO, SerialFrame
from packager.deploy.loader.protocol import BeginRequest, Command
from packager.device.port import open_port
from packager.emulator.board import diagnosis
from packager.emulator.board.bare_metal import LoaderEmulator
from packager.emulator.board.flash import Misuse, StrictFlash
from packager.emulator.serve import serve_line, serve_on_socket
from packager.errors import DeviceError
from packager.formats.tflite.reader import read_tflite
from packager.image.slot import slot_capacity, slot_contents
from packager.target.catalog import builtin_targets, load_target
from packager.target.instruction_sets import ARMV7EM, RV32
from packager.target.loader_ram import arena_capacity
from packager.toolchain import firmware
from packager.toolchain.footprint import stack_bytes
from tests.loader.models import SampledModel, as_bytes, dense, held
from tests.support import corpus
from tests.support.boards import need_emulator
from tests.support.broken_runtime import editable_runtime
from tests.support.networks import random_network
from tests.support.processes import assert_ends_soon

# One board for each chip, so that a new chip is tested with no edit here.
_BOARD_BY_CHIP = {each.memory.chip: each.name for each in builtin_targets() if each.bare_metal and each.memory.chip}
WITH_DRIVERS = list(_BOARD_BY_CHIP.values())
GENERIC = ["generic-m0plus", "generic-m4", "generic-rv32", "generic-m55"]
DEEP = (64, 96, 32, 10)

# The width of a layer's output picks what goes wrong after it.
SABOTAGE = """
#undef mpk_run_layout
void mpk_run_layout(const mpk_step *step);
static __attribute__((noinline)) uint32_t dig(volatile uint32_t depth) { return depth ? dig(depth - 1) ^ depth : 0; }
void mpk_run_layout(const mpk_step *step) {
    sound_run_layout(step);
    volatile uint8_t *row = mpk_row(step, 0, 0);
    switch (step->operands->channels) {
    case 21: *row ^= 1; break;
    case 22: for (;;) *row += 1;
    case 23: *(volatile uint32_t *)0x5FFFFFF0 = 1; break;
    case 24: *row = (uint8_t)dig(1000); break;
    case 25: __builtin_trap();
    }
}
"""


def target_named(name):
    need_emulator(name)
    return load_target(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", GENERIC + WITH_DRIVERS)
def test_one_emulator_takes_unrelated_models_in_turn(name):
    target = target_named(name)
    threads = threading.active_count()
    network = SampledModel(*random_network(3), target.core.isa)
    other = dense(1, DEEP, target.core.isa)
    with start_emulator(target) as emulator:
        link = connect(emulator.open_port())
        assert (link.target(None), emulator.notes) == (target, ())
        details = link.info().details
        assert details["arena_bytes"] == arena_capacity(target)
        assert (details["slot_bytes"], details["both_slots_bytes"]) == (
            slot_capacity(target),
            slot_capacity(target, True),
        )
        for label, model in (("a", network), ("b", other), ("c", dense(1, DEEP, target.core.isa, last_seed=2))):
            model.push(link, label)
            model.assert_runs(link)
        emulator.board.restart()
        link.rollback()
        assert other.push(link).unchanged
        assert 0 < link.run_steps(other.samples[0], 100) < 60
        outputs, count = emulator.measure(link, other.samples[1])
        assert outputs == other.expected[1]
        assert emulator.measure(link, other.samples[1])[1] == count
    assert sum(count.layer_instructions) == count.instructions
    assert count.layer_instructions[0] > count.layer_instructions[2] > 32 * 10 / 16
    assert 0 <= stack_bytes(target.core, other.image.layouts) - count.stack_used <= 128
    assert threading.active_count() == threads


def boards_without_drivers():
    """One for each core and flash geometry."""
    boards = [
        each for each in builtin_targets() if each.bare_metal and not each.memory.chip and each.name not in GENERIC
    ]
    kinds = {
        (each.core.name, each.memory.flash.program_unit, len(each.memory.flash.sector_runs)): each for each in boards
    }
    return [each.name for each in kinds.values() if each.core.name not in ("cortex-m7", "cortex-m33")]


@pytest.mark.slow
@pytest.mark.parametrize("name", boards_without_drivers())
def test_a_board_without_drivers_runs_on_generic_drivers_and_says_so(name):
    target = target_named(name)
    with start_emulator(target) as emulator:
        link = connect(emulator.open_port())
        for model in (dense(1, DEEP, target.core.isa), dense(1, DEEP, target.core.isa, last_seed=2)):
            model.push(link)
            model.assert_runs(link)
        assert link.target(None) == target
        assert "generic" in emulator.notes[0]


def test_the_board_describes_a_users_own_target(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'extends = "generic-m4"\nalignment = 256\ndescription = "Größe ??/ \\"*/\\" \\\\"\n[ram]\nsize = "40K"', "utf-8"
    )
    target = load_target(path)
    with start_emulator(target) as emulator:
        link = connect(emulator.open_port())
        assert link.target(None) == target
        for stated, message in (("generic-rv32", "has a rv32imc"), ("pico-micropython", "runs MicroPython")):
            with pytest.raises(DeviceError, match=message):
                link.target(load_target(stated))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nucleo-l476rg", "generic-m55"])
def test_flash_can_be_programmed_saved_and_loaded(name):
    target = target_named(name)
    with start_emulator(target) as emulator:
        emulator.board.load_flash(slot_contents(dense(1, isa=target.core.isa).image, target, "factory"))
        dense(2, isa=target.core.isa).push(connect(emulator.open_port()), "pushed")
        saved = emulator.board.save_flash()
    with start_emulator(target) as emulator:
        emulator.board.load_flash(saved)
        assert held(connect(emulator.open_port())) == ["pushed", "factory"]


def test_another_core_and_a_missing_kernel_are_refused_before_any_erase():
    kept = dense(1, isa=ARMV7EM)
    with LoaderEmulator(load_target("generic-m4"), kept.image.layouts) as emulator:
        link = connect(emulator.open_port())
        for seed in (1, 2):
            dense(seed, isa=ARMV7EM).push(link)
        before = emulator.board.save_flash()
        with pytest.raises(DeviceError, match="another core"):
            dense(1, isa=RV32).push(link)
        with pytest.raises(DeviceError, match="no kernel for"):
            SampledModel(*random_network(3), ARMV7EM).push(link)
        assert emulator.board.save_flash() == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["generic-m4", "generic-m55"])
@pytest.mark.parametrize(
    ("width", "message"),
    [
        (21, "failed its self-test"),
        (22, r"hung, in mpk_run_layout .* layer 1 \("),
        (23, r"(wrote 0x5ffffff0|touched memory).*, in mpk_run_layout .* layer 1 \("),
        (24, r"overflowed its stack.* layer 1 \("),
        (25, r"(exception|undefined instruction).*, in mpk_run_layout .* layer 1 \("),
    ],
)
def test_a_broken_kernel_is_named_and_never_becomes_active(name, width, message, tmp_path, monkeypatch):
    dispatch = editable_runtime(tmp_path, monkeypatch) / "dispatch.c"
    dispatch.write_text(f"#define mpk_run_layout sound_run_layout\n{dispatch.read_text()}{SABOTAGE}")
    monkeypatch.setattr(firmware, "_check_room", lambda *_: None)  # it would refuse the recursion
    monkeypatch.setattr(diagnosis, "PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(diagnosis, "_CYCLES_PER_SECOND", 1e8)
    target = target_named(name)
    with LoaderEmulator(target) as emulator:
        link = connect(emulator.open_port())
        sound = dense(1, isa=target.core.isa)
        sound.push(link, "sound")
        broken = dense(1, (8, 8, width, 4), target.core.isa)
        for send in (broken.push, broken.try_out):  # into flash, and into RAM
            with pytest.raises(DeviceError, match=message):
                send(link)
            emulator.board.restart()
            assert held(link) == ["sound"]


@pytest.mark.parametrize("name", WITH_DRIVERS)
def test_bytes_sent_during_an_erase_overrun_the_uart_and_the_loader_goes_on(name):
    target = load_target(name)
    model = dense(1, isa=target.core.isa)
    with LoaderEmulator(target) as emulator:
        port = emulator.open_port()
        link = connect(port)
        port.write(SerialFrame(Command.BEGIN, payload=bytes(BeginRequest(image_bytes=500))).encode())
        port.drain(0)
        port.write(SerialFrame(Command.ERASE).encode() + HELLO.encode() * 8)
        replies = [frame for frame in port.read_some(0).split(b"\0") if frame]
        assert 1 <= len(replies) <= 2, "all but the last greeting are lost"
        model.push(link)
        model.assert_runs(link)


def test_the_flash_is_strict():
    memory = load_target("nucleo-l476rg").memory
    flash = StrictFlash(memory, memoryview(bytearray(memory.flash.size)))
    start = memory.slots[0].start
    flash.program(start, b"\xff" * 8)
    for action, message in (
        (lambda: flash.program(start, bytes(8)), "again"),
        (lambda: flash.program(start + 12, bytes(8)), "whole units"),
        (lambda: flash.program(start - 8, bytes(8)), "outside the slots"),
        (lambda: flash.erase(start + 8), "no sector starts"),
        (lambda: flash.erase(memory.loader.start), "outside the slots"),
    ):
        with pytest.raises(Misuse, match=message):
            action()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "serve"), [("generic-m4", serve_line), ("generic-m4", serve_on_socket), ("generic-m55", serve_line)]
)
def test_a_served_board_keeps_its_model_between_clients(name, serve):
    target = target_named(name)
    names = queue.Queue()
    stop = threading.Event()
    model = dense(1, DEEP, target.core.isa)
    with LoaderEmulator(target) as emulator:
        server = threading.Thread(target=serve, args=(emulator.board, names.put, stop))
        server.start()
        try:
            url = names.get(timeout=60)
            for unchanged in (False, True):
                with open_port(url) as port:
                    link = connect(port)
                    assert model.push(link).unchanged == unchanged
                    model.assert_runs(link)
        finally:
            stop.set()
            server.join()


@pytest.mark.slow
def test_qemu_does_not_outlive_a_python_that_is_killed():
    need_emulator("generic-m55")
    script = (
        "from packager.deploy.emulation import start_emulator; from packager.target.catalog import load_target\n"
        "import os; emulator = start_emulator(load_target('generic-m55'))\n"
        "print(emulator.board._qemu._process.pid, flush=True); os._exit(0)"
    )
    pid = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.strip()
    assert_ends_soon(pid)


def test_a_missing_qemu_is_explained(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(DeviceError, match="apt install qemu-system-arm"):
        start_emulator(load_target("generic-m55"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["generic-m4", "nucleo-f401re"])
def test_retraining_the_last_layer_of_kws_sends_under_a_fifth(name):
    target = load_target(name)
    graph = read_tflite(corpus.model_path("kws_int8"))
    inputs, outputs = ([array[:2] for array in arrays] for arrays in corpus.vectors("kws_int8"))
    model = SampledModel(graph, inputs, target.core.isa)
    assert model.expected == as_bytes(model.image.outputs, outputs)
    last = [op for op in graph.operators if op.kind == "FULLY_CONNECTED"][-1]
    last.inputs[1:] = [replace(each, data=np.random.default_rng(0).permuted(each.data)) for each in last.inputs[1:]]
    retrained = SampledModel(graph, inputs, target.core.isa)
    size = len(model.image.data)
    with start_emulator(target) as emulator:
        for pushed, most in ((model, 1.1 * size + 1024), (model, 512), (retrained, size / 5)):
            link = connect(emulator.open_port())
            result = pushed.push(link)
            assert link.bytes_sent <= most
            pushed.assert_runs(link)
    assert not result.unchanged
