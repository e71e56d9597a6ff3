"""Measures a model's figures, and compares them with a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.deploy.ways import as_target, serial_way
from packager.errors import InputError
from packager.fit.assessment import fitted
from packager.fit.shrinking import shrunk
from packager.gate.baseline import Baseline, read_baseline, write_baseline
from packager.model.model import Model
from packager.target.catalog import builtin_names
from packager.target.model import Target


@dataclass(frozen=True)
class Figure:
    target: str
    figure: str  # "ram", "flash" or "instructions"
    before: int | None
    now: int
    passed: bool

    def change_text(self) -> str:
        return f"{self.now / self.before - 1:+.1%}" if self.before else "new"


@dataclass(frozen=True)
class Comparison:
    passed: bool
    margin: float
    figures: list[Figure]
    failure: str | None

    def markdown(self) -> str:
        """A table for a pull request."""
        lines = ["| Target | Figure | Baseline | Now | Change | |", "|---|---|--:|--:|--:|---|"]
        for it in self.figures:
            before = f"{it.before:,}" if it.before else ""
            verdict = "ok" if it.passed else "**grew**"
            lines.append(f"| `{it.target}` | {it.figure} | {before} | {it.now:,} | {it.change_text()} | {verdict} |")
        return "\n".join([*lines, "", f"RAM and flash are in bytes. The margin is {self.margin:g}%.", ""])


def compare(model: Model, path: Path, targets: Sequence[Target], margin: float) -> Comparison:
    saved = read_baseline(path)
    targets = targets or _default_targets(model, path, saved)
    for target in targets:
        if target.name not in saved:
            raise InputError(f"{path} has no figures for {target.name}. Save them with --update.")
    figures = []
    for target in targets:
        for name, now in _measure(model, target).items():
            before = saved[target.name].get(name)
            if before is None:
                raise InputError(f"{path} lacks the {name} figure of {target.name}. Save it again with --update.")
            figures.append(Figure(target.name, name, before, now, passed=now * 100 <= before * (100 + margin)))
    failure = _failure(figures, margin)
    return Comparison(failure is None, margin, figures, failure)


def update(model: Model, path: Path, targets: Sequence[Target], margin: float) -> Comparison:
    """Saves today's figures. Those of other targets stay."""
    saved = read_baseline(path) if path.exists() else {}
    measured = {target.name: _measure(model, target) for target in targets or _default_targets(model, path, saved)}
    write_baseline(path, saved | measured)
    figures = [
        Figure(target, name, saved.get(target, {}).get(name), now, passed=True)
        for target, values in measured.items()
        for name, now in values.items()
    ]
    return Comparison(True, margin, figures, None)


def _default_targets(model: Model, path: Path, saved: Baseline) -> list[Target]:
    """Those in the baseline or, for a new one, the recipe's."""
    known = {}
    if model.target:
        own = as_target(model.target)
        known[own.name] = own
    if not saved and not known:
        raise InputError("Say with --target which boards to save figures for.")
    for name in saved:
        if name not in known and name not in builtin_names():
            raise InputError(
                f"{path} has figures for {name}, which is no built-in target. Give each target with --target."
            )
    return [known.get(name) or as_target(name) for name in saved or known]


def _measure(model: Model, target: Target) -> dict[str, int]:
    from packager.board.profiling import count_in_emulator  # slow to import, and `check` does without the emulator

    way = serial_way(target)
    model = shrunk(model, way)
    verdict = fitted(model, way)
    figures = {"ram": verdict.ram_bytes, "flash": verdict.flash_bytes}
    counted = count_in_emulator(model, target)
    if counted and counted.instructions is not None:
        figures["instructions"] = counted.instructions
    return figures


def _failure(figures: list[Figure], margin: float) -> str | None:
    lines = [
        f"On {it.target}, {it.figure} grew from {it.before:,} to {it.now:,} ({it.change_text()})."
        for it in figures
        if not it.passed
    ]
    if not lines:
        return None
    lines.append(f"The margin is {margin:g}%. If the growth is intended, save the new figures with --update.")
    return "\n".join(lines)
