"""The verdict for a board that runs the loader, or the user's own firmware."""

from packager.fit.verdict import Budget, Limit, Verdict
from packager.graph.model import Graph
from packager.image.reader import Image
from packager.image.slot import slot_capacity
from packager.image.writer import image_size
from packager.plan.plan import Plan
from packager.plan.planner import planner_for
from packager.target.model import Target
from packager.toolchain.compiler import compiler_name
from packager.toolchain.firmware import arena_capacity
from packager.toolchain.footprint import runtime_bytes, stack_bytes


def assess(graph: Graph, target: Target, budget: Budget) -> Verdict:
    planner = planner_for(graph, target.core.isa)

    def ram_bytes(plan: Plan) -> int:
        return plan.arena_bytes + stack_bytes(target.core, plan.layouts)

    def fits_ram(plan: Plan) -> bool:
        return all(limit.margin >= 0 for limit in _ram_limits(plan, target, budget))

    def verdict(plan: Plan) -> Verdict:
        return _verdict(plan, image_size(plan, target.alignment).total, target, budget)

    first = verdict(planner.choose(budget.optimize, ram_bytes, fits_ram))
    if first.fits or first.binding("ram").margin < 0:
        return first
    # Plans differ a little in flash too, through their kernels. That is seldom worth the builds that it takes.
    second = verdict(planner.choose(budget.optimize, ram_bytes, lambda plan: fits_ram(plan) and verdict(plan).fits))
    return second if second.fits else first


def assess_image(image: Image, target: Target, budget: Budget) -> Verdict:
    return _verdict(image, len(image.data), target, budget)


def _verdict(plan: Plan | Image, image_bytes: int, target: Target, budget: Budget) -> Verdict:
    code = runtime_bytes(target.core, plan.layouts)
    limits = _ram_limits(plan, target, budget)
    if budget.flash is not None:
        limits.append(Limit("--flash", "flash", image_bytes + code, budget.flash))
    remedy = ""
    if not budget.replace and image_bytes <= slot_capacity(target, replace=True):
        remedy = "With --replace it takes both slots, and the board then has no earlier model to fall back on."
    slots = "both flash slots" if budget.replace else "a flash slot"
    limits.append(Limit(slots, "flash", image_bytes, slot_capacity(target, budget.replace), remedy))
    stack = stack_bytes(target.core, plan.layouts)
    return Verdict(plan, "in-place", compiler_name(), stack, 0, image_bytes, code, 0, tuple(limits))


def _ram_limits(plan: Plan | Image, target: Target, budget: Budget) -> list[Limit]:
    # The loader's own stack has room for any kernel, so the board limits only the arena.
    limits = [Limit("the RAM that the loader leaves", "ram", plan.arena_bytes, arena_capacity(target))]
    if budget.ram is not None:
        limits.insert(0, Limit("--ram", "ram", plan.arena_bytes + stack_bytes(target.core, plan.layouts), budget.ram))
    return limits
