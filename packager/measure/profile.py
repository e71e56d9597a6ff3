"""What each layer costs: counted in an emulator, timed by a real board, or estimated by the planner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

from packager.errors import InputError
from packager.graph.model import Array
from packager.image.deployable import Deployable
from packager.measure.session import Session

if TYPE_CHECKING:
    from packager.emulator.counting import Count


@dataclass(frozen=True, kw_only=True)
class LayerCost:
    """One of the model's own layers, which may have become several in the image."""

    name: str
    kind: str
    macs: int  # after dead channels are dropped
    instructions: int | None = None  # in an emulator
    cycles: int | None = None  # an estimate, for the Cortex-M4 and M0+
    seconds: float | None = None  # on a real board
    estimated_instructions: int | None = None  # the planner's guess, where the board's code cannot be run
    share: float
    live_bytes: int | None  # of the arena; unknown for a packed image


@dataclass(frozen=True, kw_only=True)
class Profile:
    layers: list[LayerCost]
    instructions: int | None = None
    cycles: int | None = None
    estimated_instructions: int | None = None
    seconds: float | None
    seconds_is_estimate: bool  # worked out from the target's clock
    stack_used: int | None = None


def counted_profile(model: Deployable, count: "Count", clock_hz: int | None) -> Profile:
    layers = []
    for group in _groups(model):
        instructions = _sum_of(count.layer_instructions, group)
        cycles = round(_sum_of(count.layer_cycles, group)) if count.layer_cycles else None
        row = _row(model, group, share=instructions / count.instructions)
        layers.append(replace(row, instructions=round(instructions), cycles=cycles))
    return Profile(
        layers=layers,
        instructions=count.instructions,
        cycles=count.cycles,
        seconds=(count.cycles or count.instructions) / clock_hz if clock_hz else None,
        seconds_is_estimate=True,
        stack_used=count.stack_used,
    )


def timed_profile(session: Session, inputs: list[Array]) -> Profile:
    """Runs one inference a step at a time, and asks the board's own timer about each."""
    if session.plan is None:
        raise InputError("Timing each layer needs the original model, not a packed image.")
    times = [0.0] * len(session.plan.layers)
    unsent: list[bytes] | None = [array.tobytes() for array in inputs]
    for step in session.plan.steps():
        times[step.layer] += session.link.run_steps(unsent, 1) * session.plan.runs_per_result[step.layer]
        unsent = None
    total = sum(times)
    layers = []
    for group in _groups(session.deployable):
        seconds = _sum_of(times, group)
        row = _row(session.deployable, group, share=seconds / total if total else 0)
        layers.append(replace(row, seconds=seconds))
    return Profile(layers=layers, seconds=total, seconds_is_estimate=False)


def estimated_profile(model: Deployable, clock_hz: int | None) -> Profile:
    """By the planner's guess, where the board's own code cannot be run."""
    if model.cost is None:
        raise InputError("Estimating each layer's cost needs the original model, not a packed image.")
    costs = [layer.cost or 0 for layer in model.layers]
    layers = []
    for group in _groups(model):
        cost = _sum_of(costs, group)
        row = _row(model, group, share=cost / model.cost)
        layers.append(replace(row, estimated_instructions=round(cost)))
    return Profile(
        layers=layers,
        estimated_instructions=round(model.cost),
        seconds=model.cost / clock_hz if clock_hz else None,
        seconds_is_estimate=True,
    )


def _groups(model: Deployable) -> list[list[int]]:
    """The indexes of the image's layers that each of the model's own became."""
    origins = [(layer.name, layer.kind) for layer in model.layers]
    return [list(group) for _, group in groupby(range(len(origins)), key=origins.__getitem__)]


def _sum_of(values: Sequence[float], group: list[int]) -> float:
    return sum(values[index] for index in group)


def _row(model: Deployable, group: list[int], share: float) -> LayerCost:
    layers = [model.layers[index] for index in group]
    known_live_bytes = [layer.live_bytes for layer in layers if layer.live_bytes is not None]
    return LayerCost(
        name=layers[0].name,
        kind=layers[0].kind,
        macs=sum(layer.macs for layer in layers),
        share=share,
        live_bytes=max(known_live_bytes, default=None),
    )
