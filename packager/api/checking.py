"""The fit verdict, as users see it."""

from dataclasses import dataclass, replace

from packager.api.arguments import Size
from packager.api.model import ModelLike, source_of
from packager.api.planning import (
    TargetLike,
    as_target,
    assess,
    budget_of,
    int8_estimate,
    refusal,
    refuse_romfs_on_bare_metal,
)
from packager.errors import DoesNotFitError
from packager.fit.verdict import Budget, Optimize, Verdict, Weights
from packager.model.source import Source
from packager.plan.plan import Plan
from packager.target.model import Target


@dataclass(frozen=True)
class RamUse:
    arena: int  # inputs, outputs, scratch, state and the runtime's context
    stack: int
    other: int
    total: int
    budget: int  # the largest total that would fit
    limit: str  # what sets the budget


@dataclass(frozen=True)
class FlashUse:
    image: int
    runtime: int
    other: int
    total: int
    budget: int
    limit: str


@dataclass(frozen=True)
class Alternative:
    fits: bool
    ram_total: int
    flash_total: int
    streamed: bool
    estimated_instructions: int | None  # the planner's guess; `Board.profile` counts


@dataclass(frozen=True, repr=False)
class Fit:
    """True where the model fits."""

    target: str
    fits: bool
    weights: Weights
    ram: RamUse
    flash: FlashUse
    peak_layer: str | None
    compiler: str  # the code size and the stack bound hold for this one
    plans: dict[str, Alternative]  # under "speed" and "ram"
    int8_estimate: Alternative | None  # for a float model, were it quantized
    refusal: str | None
    notes: list[str]

    def __bool__(self) -> bool:
        return self.fits

    def __repr__(self) -> str:
        fitting = f"fits {self.target} in {self.ram.total:,} bytes of RAM and {self.flash.total:,} of flash"
        return f"<Fit: {self.refusal or fitting}>"

    def require(self) -> "Fit":
        """Raises DoesNotFitError unless it fits."""
        if self.refusal:
            raise DoesNotFitError(self.refusal)
        return self


def check(
    model: ModelLike,
    target: TargetLike,
    *,
    ram: Size = None,
    flash: Size = None,
    optimize: Optimize = "speed",
    replace: bool = False,
    romfs: bool = False,
) -> Fit:
    """What `Board.flash` would do with the same arguments. Sizes are bytes, or text such as "64K"."""
    return _fit(source_of(model), as_target(target), budget_of(ram, flash, optimize, replace, romfs))


def _fit(source: Source, target: Target, budget: Budget) -> Fit:
    refuse_romfs_on_bare_metal(target, budget.romfs)
    subject = source.image or source.graph
    goals: tuple[Optimize, ...] = ("speed", "ram")
    verdicts = {goal: assess(subject, target, replace(budget, optimize=goal)) for goal in goals}
    verdict, estimate = verdicts[budget.optimize], int8_estimate(source, target, budget)
    return Fit(
        target=target.name,
        fits=verdict.fits,
        weights=verdict.weights,
        ram=ram_use(verdict),
        flash=flash_use(verdict),
        peak_layer=verdict.plan.peak_layer if isinstance(verdict.plan, Plan) else None,
        compiler=verdict.compiler,
        plans={goal: _alternative(other) for goal, other in verdicts.items()},
        int8_estimate=_alternative(estimate) if estimate else None,
        refusal=None if verdict.fits else refusal(source, verdict, target, budget),
        notes=list(verdict.notes),
    )


def ram_use(verdict: Verdict) -> RamUse:
    total, limit = verdict.ram_bytes, verdict.binding("ram")
    parts = verdict.plan.arena_bytes, verdict.stack_bytes, verdict.other_ram_bytes
    return RamUse(*parts, total, total + limit.margin, limit.name)


def flash_use(verdict: Verdict) -> FlashUse:
    total, limit = verdict.flash_bytes, verdict.binding("flash")
    parts = verdict.image_bytes, verdict.runtime_bytes, verdict.other_flash_bytes
    return FlashUse(*parts, total, total + limit.margin, limit.name)


def _alternative(verdict: Verdict) -> Alternative:
    cost = round(verdict.plan.cost) if isinstance(verdict.plan, Plan) else None
    return Alternative(verdict.fits, verdict.ram_bytes, verdict.flash_bytes, verdict.plan.streamed, cost)
