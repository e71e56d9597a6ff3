"""Which of many boards a model fits."""

from collections.abc import Sequence
from dataclasses import dataclass

from packager.fit.verdict import Budget, Judge, fitting_way
from packager.graph.model import Graph
from packager.image.reader import Image
from packager.progress import Progress


@dataclass(frozen=True)
class BoardFit:
    """Totals and margins are None where the board cannot run the model at all. A negative margin is a shortfall."""

    target: str
    fits: bool
    ram_total: int | None = None
    ram_margin: int | None = None
    flash_total: int | None = None
    flash_margin: int | None = None
    note: str = ""


def survey(subject: Graph | Image, judges: Sequence[Judge], budget: Budget, progress: Progress) -> list[BoardFit]:
    rows = []
    for judge in judges:
        rows.append(_row(subject, judge, budget))
        progress("Checking boards", len(rows), len(judges))
    return rows


def _row(subject: Graph | Image, judge: Judge, budget: Budget) -> BoardFit:
    if obstacle := judge.obstacle(subject):
        return BoardFit(judge.target.name, fits=False, note=", ".join([obstacle, *_other_way(subject, judge, budget)]))
    verdict = judge.assess(subject, budget)
    ram = verdict.binding("ram")
    flash = verdict.binding("flash")
    broken = [f"over {limit.name}" for limit in (ram, flash) if limit.margin < 0]
    other_way = [] if verdict.fits else _other_way(subject, judge, budget)
    return BoardFit(
        judge.target.name,
        fits=verdict.fits,
        ram_total=verdict.ram_bytes,
        ram_margin=ram.margin,
        flash_total=verdict.flash_bytes,
        flash_margin=flash.margin,
        note=", ".join([*broken, *verdict.remarks, *other_way]),
    )


def _other_way(subject: Graph | Image, judge: Judge, budget: Budget) -> list[str]:
    way = fitting_way(judge, subject, budget)
    return [way.remark] if way else []
