"""Which of the built-in boards a model fits."""

from dataclasses import dataclass

from packager.api.arguments import Size
from packager.api.model import ModelLike, source_of
from packager.api.planning import assess, budget_of
from packager.errors import InputError
from packager.fit.verdict import Budget, Optimize
from packager.model.source import Source
from packager.progress import Progress, silent
from packager.target.catalog import builtin_targets
from packager.target.model import Target


@dataclass(frozen=True)
class BoardFit:
    """Totals and margins are None where the board cannot run the model at all. A negative margin is a shortfall."""

    target: str
    fits: bool
    ram_total: int | None
    ram_margin: int | None
    flash_total: int | None
    flash_margin: int | None
    note: str


def check_boards(
    model: ModelLike,
    *,
    ram: Size = None,
    flash: Size = None,
    optimize: Optimize = "speed",
    replace: bool = False,
    romfs: bool = False,
    progress: Progress = silent,
) -> list[BoardFit]:
    """`check` for every built-in target."""
    return survey(source_of(model), budget_of(ram, flash, optimize, replace, romfs), progress)


def survey(source: Source, budget: Budget, progress: Progress) -> list[BoardFit]:
    boards, rows = builtin_targets(), []
    for target in boards:
        rows.append(_row(source, target, budget))
        progress("Checking boards", len(rows), len(boards))
    return rows


def _row(source: Source, target: Target, budget: Budget) -> BoardFit:
    if target.micropython and target.micropython.arch is None:
        return BoardFit(target.name, False, None, None, None, None, "its firmware loads no native code")
    try:
        verdict = assess(source.image or source.graph, target, budget)
    except InputError:
        if source.image is None:
            raise
        return BoardFit(target.name, False, None, None, None, None, "the image is packed for another core")
    ram, flash = verdict.binding("ram"), verdict.binding("flash")
    remarks = [f"over {limit.name}" for limit in (ram, flash) if limit.margin < 0]
    if target.bare_metal and ram.margin >= 0 > flash.margin and flash.remedy:
        remarks.append("fits with --replace")
    if target.micropython:
        remarks += [f"weights {verdict.weights}"] + ["heap estimated"] * ("estimated" in ram.name)
    totals = verdict.ram_bytes, ram.margin, verdict.flash_bytes, flash.margin
    return BoardFit(target.name, verdict.fits, *totals, ", ".join(remarks))
