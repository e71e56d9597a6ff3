"""From a model, a target and a budget to a verdict, and from a verdict to an image."""

from dataclasses import replace

from packager.api.arguments import PathLike, Size, as_bytes, as_text
from packager.errors import DoesNotFitError, InputError
from packager.fit.verdict import Budget, Limit, Optimize, Verdict
from packager.graph.model import Graph
from packager.image.containers import check_core
from packager.image.reader import Image
from packager.image.writer import write_image
from packager.model.source import Source
from packager.plan.plan import Plan
from packager.target.catalog import load_target
from packager.target.model import Target

TargetLike = PathLike | Target


def as_target(target: TargetLike) -> Target:
    return target if isinstance(target, Target) else load_target(as_text(target, "the target's name or path"))


def budget_of(ram: Size, flash: Size, optimize: Optimize, replace: bool, romfs: bool = False) -> Budget:
    if optimize not in ("speed", "ram"):
        raise InputError(f"optimize is 'speed' or 'ram', not {optimize!r}.")
    return Budget(as_bytes(ram), as_bytes(flash), optimize, replace, romfs)


def assess(subject: Graph | Image, target: Target, budget: Budget) -> Verdict:
    from packager.deploy.loader import verdict as bare_metal
    from packager.deploy.micropython import verdict as micropython

    kind = micropython if target.micropython else bare_metal
    if isinstance(subject, Image):
        check_core(subject, target)
        return kind.assess_image(subject, target, budget)
    return kind.assess(subject, target, budget)


def refuse_romfs_on_bare_metal(target: Target, romfs: bool) -> None:
    if romfs and target.bare_metal:
        raise InputError(f"--romfs is for MicroPython, and {target.name} runs the loader. Leave it out.")


def fitted(source: Source, target: Target, budget: Budget) -> tuple[Verdict, Image]:
    """The image that `check` speaks of, or its refusal."""
    verdict = assess(source.image or source.graph, target, budget)
    if not verdict.fits:
        raise DoesNotFitError(refusal(source, verdict, target, budget))
    plan = verdict.plan
    return verdict, write_image(plan, target.alignment) if isinstance(plan, Plan) else plan


def int8_estimate(source: Source, target: Target, budget: Budget) -> Verdict | None:
    """What a float model would take once it is quantized."""
    return assess(source.uncalibrated, target, budget) if source.is_float else None


def refusal(source: Source, verdict: Verdict, target: Target, budget: Budget) -> str:
    """By how much it misses, where the peak is, and what would help."""
    broken = [limit for limit in map(verdict.binding, ("ram", "flash")) if limit.margin < 0]
    lines = [f"{source.path.name} does not fit {target.name}."]
    for limit in broken:
        memory = {"ram": "RAM", "flash": "flash"}[limit.memory]
        lines.append(
            f"It needs {limit.needed:,} bytes of {memory}, {-limit.margin:,} over the limit of {limit.name} "
            f"({limit.available:,})."
        )
        lines += _advice(verdict, limit)
    if (estimate := int8_estimate(source, target, budget)) and estimate.fits:
        lines.append(
            f"As int8 it would fit, in about {estimate.ram_bytes:,} bytes of RAM and {estimate.flash_bytes:,} of "
            "flash: give --calibration."
        )
    elif (
        budget.optimize == "ram"
        and assess(source.image or source.graph, target, replace(budget, optimize="speed")).fits
    ):
        lines.append("It fits with --optimize speed.")
    return "\n".join(lines)


def _advice(verdict: Verdict, limit: Limit) -> list[str]:
    lines = []
    if limit.memory == "ram" and isinstance(verdict.plan, Plan):
        lines.append(
            f"That is its smallest plan. The peak is at {verdict.plan.peak_layer!r}: a smaller input, or fewer "
            "channels there, would lower it."
        )
    if limit.remedy:
        return [*lines, limit.remedy]
    if limit.name.startswith("--"):
        unit = f" A plain number is bytes: did you mean {limit.available}K?" * (0 < limit.available < 1024)
        return [*lines, f"Allow {limit.name} {limit.needed} or more.{unit}"]
    return [*lines, "`mcupack check` without --target lists the boards that it fits."]
