"""The verdict, held against a real heap and a real filesystem."""

from dataclasses import replace

import numpy as np
import pytest

from packager.deploy.micropython import channel
from packager.deploy.micropython.remote import Remote
from packager.deploy.micropython.verdict import assess, assess_image
from packager.deploy.starters import micropython_program
from packager.device.board import PushRequest
from packager.errors import UnsupportedError
from packager.fit.verdict import Budget
from packager.image.deployable import PackedModel
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.progress import silent
from packager.reference.execute import run as run_reference
from packager.simplify.prepare import prepare
from packager.target.catalog import builtin_targets, load_target
from packager.target.instruction_sets import X64
from tests.micropython.heap import COUNT_READS, boundaries, use_in_every_way
from tests.support.graphs.builder import GraphBuilder
from tests.support.graphs.cases import assert_same_outputs
from tests.support.micropython import UNIX, Board, dense_model, infer_all, request_for, unix_with
from tests.support.networks import random_network

DENSE = dense_model(0, (64, 180, 120, 4))
SLOW_ALLOCATION = """
import sys, time, io as real_io
class io:
    def BytesIO(size):
        time.sleep(0.06)
        return real_io.BytesIO(size)
sys.modules['io'] = io
"""


def many_tensors():
    b = GraphBuilder()
    inputs = [b.input((1, 500), "int8", (0.5, 1)) for _ in range(8)]
    return b.graph([b.add("RESHAPE", [each, b.constant([500])]) for each in inputs])


GRAPHS = {"dense": DENSE, "many-tensors": prepare(many_tensors())}
GRAPHS |= {f"random-{seed}": prepare(random_network(seed)[0]) for seed in range(2)}


@pytest.mark.slow
@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("romfs", [False, True], ids=["filesystem", "romfs"])
def test_a_model_that_just_fits_never_runs_out_of_memory(name, romfs):
    least = list(boundaries(GRAPHS[name], romfs))
    for ram in {least[0], least[len(least) // 2], least[-1], least[-1] + 300}:
        use_in_every_way(GRAPHS[name], ram, romfs)


@pytest.mark.parametrize("ram", [20000, 49152, 300000])
def test_the_emulator_has_that_heap_and_no_more(ram):
    with Board(ram=ram) as board:
        assert ram - 1024 < board.evaluate("(gc.collect(), gc.mem_free())[1]", "import gc") <= ram


def test_the_module_takes_no_more_heap_than_the_verdict_was_sized_for():
    """On this 64-bit build. If it grows, measure a 32-bit one and raise the verdict's share for the module."""
    with Board() as board:
        board.push(request_for(dense_model()))
        setup = "import gc\ngc.collect()\nbefore = gc.mem_free()\nimport mcupack\ngc.collect()"
        assert board.evaluate("before - gc.mem_free()", setup) <= 11840


def test_a_heap_too_small_for_the_repl_still_gets_a_verdict():
    with Board(ram=100) as board, board.connect() as link:
        assert assess(DENSE, link.target(None), Budget()).binding("ram").available == 100


@pytest.mark.slow
def test_measuring_a_heap_may_take_longer_than_the_wait_for_a_reply(monkeypatch):
    """As it does in the megabytes of a board with PSRAM."""
    with Board() as board:
        board.write_file("boot.py", SLOW_ALLOCATION)
        monkeypatch.setattr(channel, "_REPLY_SECONDS", 0.2)
        with board.connect() as link:
            assert link.info().details["free_heap"] == UNIX.micropython.heap_bytes


@pytest.mark.slow
def test_the_heap_is_free_again_after_a_push():
    with Board(ram=assess(DENSE, UNIX, Budget()).ram_bytes) as board:
        request = request_for(DENSE)
        board.push(request)
        snippet = micropython_program(request.image, "model")
        assert board.mpremote("resume", "exec", snippet).startswith("[")


def test_the_best_way_that_fits_is_chosen():
    copied = assess(DENSE, UNIX, Budget())
    assert copied.weights == "copied"
    assert assess(DENSE, UNIX, Budget(ram=copied.ram_bytes - 1)).weights == "paged"
    assert assess(DENSE, UNIX, Budget(optimize="ram")).weights == "paged"
    in_place = assess(DENSE, UNIX, Budget(romfs=True))
    assert (in_place.weights, in_place.ram_bytes) == ("in-place", copied.ram_bytes - copied.image_bytes)
    assert assess(DENSE, unix_with(romfs_bytes=16384), Budget()).weights == "copied"
    assert in_place.other_ram_bytes > in_place.runtime_bytes


@pytest.mark.parametrize(
    ("target", "budget", "memory", "name"),
    [
        (UNIX, Budget(ram=9000), "ram", "--ram"),
        (unix_with(heap_bytes=9000), Budget(ram=1 << 20), "ram", "the free heap"),
        (unix_with(heap_bytes=9000, heap_is_estimate=True), Budget(), "ram", "the estimated free heap"),
        (UNIX, Budget(flash=9000), "flash", "--flash"),
        (unix_with(40960), Budget(), "flash", "the filesystem"),
        (unix_with(53248, romfs_bytes=40960), Budget(), "flash", "the ROMFS"),
    ],
)
def test_the_limit_that_binds_is_named(target, budget, memory, name):
    verdict = assess(DENSE, target, budget)
    assert (verdict.fits, verdict.binding(memory).name) == (False, name)
    if name.startswith("--"):
        assert verdict.binding(memory).needed == getattr(verdict, f"{memory}_bytes")


def test_ram_overrules_an_estimate():
    assert assess(DENSE, unix_with(heap_bytes=9000, heap_is_estimate=True), Budget(ram=1 << 20)).fits


def test_a_ready_image_gets_the_verdict_of_its_plan():
    for budget in (Budget(), Budget(ram=40000)):
        verdict = assess(DENSE, UNIX, budget)
        ready = assess_image(PackedModel(verdict.deployable.image), UNIX, budget)
        assert (ready.weights, ready.limits) == (verdict.weights, verdict.limits)


@pytest.mark.slow
@pytest.mark.parametrize("block_bytes", [512, 4096])
def test_the_smallest_filesystem_that_is_accepted_takes_the_model(block_bytes):
    size = assess(DENSE, unix_with(block_bytes=block_bytes), Budget()).binding("flash").needed
    while not assess(DENSE, target := unix_with(size, block_bytes=block_bytes), Budget()).fits:
        size += block_bytes * 2
    with Board(target) as board:
        for _ in range(2):
            with board.connect() as link:
                verdict = assess(DENSE, link.target(target), Budget())
                assert verdict.fits
                link.push(PushRequest(verdict.deployable.image, "model", weights=verdict.weights), silent)


@pytest.mark.slow
def test_every_boards_emulator_has_its_limits():
    usable = [each for each in builtin_targets() if each.micropython and each.micropython.arch]
    storages = {(each.micropython.filesystem_bytes, each.micropython.block_bytes): each for each in usable}
    for target in storages.values():
        with Board(target) as board, board.connect() as link:
            stated, probed = target.micropython, link.target(None)
            assert (probed.name, probed.core) == (target.name, target.core)
            assert probed.micropython.romfs.size == (stated.romfs.size if stated.romfs else 0)
            assert probed.micropython == replace(stated, heap_is_estimate=False, romfs=probed.micropython.romfs)


@pytest.mark.parametrize(
    ("board", "command"), [("microbit-v1", "firmware"), ("microbit-v2", "export"), ("xiao-samd21", "export")]
)
def test_firmware_without_native_code_points_to_a_way_that_the_board_has(board, command):
    with pytest.raises(UnsupportedError, match=f"mcupack {command} --target {board}"):
        assess(DENSE, load_target(f"{board}-micropython"), Budget())


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_paging_matches_the_reference_and_reads_each_byte_once(seed):
    graph, inputs = random_network(seed)
    graph = prepare(graph)
    planner = Planner(graph, X64, PlanRequest(page_bytes=256 << seed % 3))
    plan = planner.smallest() if seed % 2 else planner.fastest()
    image, expected = write_image(plan), run_reference(graph, inputs)
    with Board() as board:
        with board.connect() as link:
            link.push(PushRequest(image, "model", weights="paged"), silent)
            assert_same_outputs(infer_all(link, image, inputs), expected)
            steps = len(list(plan.steps()))
            seconds = link.run_steps([each[0].tobytes() for each in inputs], 1) + link.run_steps(None, steps - 1)
            assert 0 <= seconds < 5
            for record, output in zip(image.records["outputs"], expected, strict=True):
                assert link.read_arena(int(record["offset"]), int(record["bytes"])) == output[0].tobytes()
        with board.program() as run:
            assert int(run(COUNT_READS)) <= len(image.data) - image.head_bytes


def test_an_input_goes_in_smaller_pieces_where_the_heap_has_no_room_for_one(monkeypatch):
    graph = dense_model(0, (600, 4))
    inputs = [np.random.default_rng(0).integers(-128, 128, (2, 600), np.int8)]
    most_bytes = 100
    call = Remote.call

    def call_in_a_split_heap(remote, name, *arguments, data=None, **options):
        if name == "write_input" and len(data) > most_bytes:
            raise channel.BoardError("MemoryError: memory allocation failed, allocating 1024 bytes")
        return call(remote, name, *arguments, data=data, **options)

    monkeypatch.setattr(Remote, "call", call_in_a_split_heap)
    with Board() as board, board.connect() as link:
        request = request_for(graph)
        link.push(request, silent)
        np.testing.assert_array_equal(infer_all(link, request.image, inputs)[0], run_reference(graph, inputs)[0])
        most_bytes = 0
        with pytest.raises(channel.BoardError, match="MemoryError"):
            infer_all(link, request.image, inputs)
