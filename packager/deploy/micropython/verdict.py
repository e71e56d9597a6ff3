"""Whether a model fits a MicroPython board, and how its weights are best held there."""

from functools import cache

from packager.deploy.micropython.files import MODULE_PATH, SESSION_BYTES, firmware_of, native_file, page_buffer_bytes
from packager.deploy.micropython.storage import ROMFS_RESERVE, bookkeeping_bytes, formatting_bytes, stored_bytes
from packager.fit.verdict import Budget, Limit, Verdict, Weights
from packager.graph.model import Graph
from packager.image.reader import Image
from packager.image.writer import ImageSize, image_size
from packager.plan.plan import Plan
from packager.plan.planner import SPEED_TOLERANCE, Planner, planner_for
from packager.plan.request import PlanRequest
from packager.target.model import MicroPython, Target
from packager.toolchain.compiler import compiler_name
from packager.toolchain.mpy.native import native_code

_ASKED_ROMFS_BYTES = 4 << 20  # what the unix port is given on request
_PAGE_SIZES = (4096, 1024, 16384, 65536)  # in the order of trying
_MANIFEST_BYTES = 96
# Heap for the Python side, with the holes that loading leaves. The unix port's objects are twice the size, but it keeps
# native code outside its heap, which more than makes up for that.
_MODULE_HEAP_BYTES = 10240
_WORKING_HEAP_BYTES = 5120  # for compiling a short program, or the host's commands
_TENSOR_HEAP_WORDS = 96  # for each input and output


def free_heap(facts: MicroPython, ram: int | None) -> int:
    """--ram states the free heap, so it overrules an estimate, but not a measurement."""
    if ram is None:
        return facts.heap_bytes
    return ram if facts.heap_is_estimate else min(ram, facts.heap_bytes)


def romfs_bytes(target: Target, asked: bool) -> int:
    facts, arch = firmware_of(target)
    return facts.romfs.size if facts.romfs is not None else _ASKED_ROMFS_BYTES if asked and arch == "x64" else 0


def assess(graph: Graph, target: Target, budget: Budget) -> Verdict:
    """The first of in-place, copied and paged that fits; for `optimize="ram"`, the one with the least RAM.

    `budget.romfs` gives the unix port a ROMFS. Where nothing fits, the verdict is for the way that comes nearest.
    """
    ways: list[Weights] = ["in-place", "copied"] if romfs_bytes(target, budget.romfs) else ["copied"]
    resident = planner_for(graph, target.core.isa)
    verdicts = []
    for weights in ways:
        verdicts.append(_best_plan(resident, weights, target, budget))
        if verdicts[-1].fits and (budget.optimize == "speed" or weights == "in-place"):
            return verdicts[-1]
    for page_bytes in _PAGE_SIZES:
        if page_bytes > _PAGE_SIZES[0] and page_bytes // 4 >= verdicts[0].image_bytes:
            break  # the page before held all the weights
        verdicts.append(
            _best_plan(planner_for(graph, target.core.isa, PlanRequest(page_bytes)), "paged", target, budget)
        )
        is_fast = _cost(verdicts[-1]) <= resident.fastest().cost * SPEED_TOLERANCE
        if verdicts[-1].fits and budget.optimize == "speed" and is_fast:
            return verdicts[-1]
    if budget.optimize == "speed" and any(verdict.fits for verdict in verdicts):
        return min((verdict for verdict in verdicts if verdict.fits), key=_cost)
    return min(verdicts, key=lambda verdict: (_shortfall(verdict.limits), verdict.ram_bytes))


def assess_image(image: Image, target: Target, budget: Budget) -> Verdict:
    """The same for a ready image, which can be paged only if it was planned for that."""
    possible: dict[Weights, int] = {
        "in-place": romfs_bytes(target, budget.romfs),
        "copied": 1,
        "paged": image.page_bytes,
    }
    verdicts = [_verdict(image, weights, target, budget) for weights in possible if possible[weights]]
    return min(verdicts, key=lambda each: (_shortfall(each.limits), budget.optimize == "ram" and each.ram_bytes))


def _cost(verdict: Verdict) -> float:
    assert isinstance(verdict.plan, Plan)
    return verdict.plan.cost


def _shortfall(limits: tuple[Limit, ...]) -> int:
    return -sum(min(limit.margin, 0) for limit in limits)


def _best_plan(planner: Planner, weights: Weights, target: Target, budget: Budget) -> Verdict:
    @cache
    def judge(plan: Plan) -> Verdict:
        return _verdict(plan, weights, target, budget)

    return judge(planner.choose(budget.optimize, lambda plan: judge(plan).ram_bytes, lambda plan: judge(plan).fits))


def _notes(target: Target, budget: Budget) -> tuple[str, ...]:
    if firmware_of(target)[0].heap_is_estimate and budget.ram is None:
        return (f"The free heap of {target.name} is an estimate. `flash` measures it on the board.",)
    return ()


def _verdict(plan: Plan | Image, weights: Weights, target: Target, budget: Budget) -> Verdict:
    facts, arch = firmware_of(target)
    if isinstance(plan, Plan):
        size, inputs, outputs = image_size(plan, target.alignment), plan.graph.inputs, plan.graph.outputs
    else:
        size, inputs, outputs = ImageSize(len(plan.data), plan.head_bytes), plan.inputs, plan.outputs
    native = native_code(target.core, plan.layouts)
    held = {"in-place": 0, "copied": size.total, "paged": size.head + page_buffer_bytes(plan.page_bytes)}
    other_ram = held[weights] + native.size + SESSION_BYTES + _MODULE_HEAP_BYTES + _WORKING_HEAP_BYTES
    other_ram += _TENSOR_HEAP_WORDS * (8 if arch == "x64" else 4) * (len(inputs) + len(outputs))
    other_ram += sum(output.nbytes for output in outputs)  # what predict() returns
    files = [len(native_file(target, plan.layouts)[1]), MODULE_PATH.stat().st_size]
    other_flash = sum(files) - native.size + _MANIFEST_BYTES
    limits = [
        _heap_limit(facts, budget, plan.arena_bytes + native.stack_bytes + other_ram),
        _filesystem_limit(facts, files if weights == "in-place" else [*files, size.total]),
    ]
    if weights == "in-place":
        limits.append(Limit("the ROMFS", "flash", size.total, romfs_bytes(target, budget.romfs) - ROMFS_RESERVE))
    if budget.flash is not None:
        limits.append(Limit("--flash", "flash", size.total + native.size + other_flash, budget.flash))
    compiler = "clang 22, prebuilt" if target.core.family == "xtensa" else compiler_name()
    sizes = native.stack_bytes, other_ram, size.total, native.size, other_flash
    return Verdict(plan, weights, compiler, *sizes, tuple(limits), _notes(target, budget))


def _heap_limit(facts: MicroPython, budget: Budget, needed: int) -> Limit:
    heap = free_heap(facts, budget.ram)
    if heap == budget.ram:
        return Limit("--ram", "ram", needed, heap)
    other = facts.bare_metal_target
    remedy = f"The bare-metal loader (--target {other}) leaves a model nearly all of the RAM." if other else ""
    return Limit("the estimated free heap" if facts.heap_is_estimate else "the free heap", "ram", needed, heap, remedy)


def _filesystem_limit(facts: MicroPython, sizes: list[int]) -> Limit:
    needed = stored_bytes(sizes, facts.block_bytes) + bookkeeping_bytes(facts.block_bytes)
    available = facts.filesystem_bytes - formatting_bytes(facts.filesystem_bytes, facts.block_bytes)
    remedy = "" if facts.heap_is_estimate else "Deleting files from the board makes more room."
    return Limit("the filesystem", "flash", needed, max(available, 0), remedy)
