"""What each layer costs: counted in an emulator, or timed by a real board."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from packager.errors import InputError
from packager.graph.model import Array
from packager.measure.session import Session
from packager.plan.plan import Plan

if TYPE_CHECKING:
    from packager.emulator.counting import Count


@dataclass(frozen=True)
class LayerCost:
    name: str
    kind: str
    macs: int  # after dead channels are dropped
    instructions: int | None  # in an emulator
    cycles: int | None  # an estimate, for the Cortex-M4 and M0+
    seconds: float | None  # on a real board
    share: float
    live_bytes: int | None  # of the arena; unknown for a packed image


@dataclass(frozen=True)
class Profile:
    layers: list[LayerCost]
    instructions: int | None
    cycles: int | None
    seconds: float | None
    seconds_is_estimate: bool  # worked out from the count and the target's clock
    stack_used: int | None


def counted_profile(session: Session, count: "Count", clock_hz: int | None) -> Profile:
    per_layer = count.layer_instructions
    layers = [
        LayerCost(
            *_identity(session, group),
            instructions=sum(per_layer[index] for index in group),
            cycles=sum(count.layer_cycles[index] for index in group) if count.layer_cycles else None,
            seconds=None,
            share=sum(per_layer[index] for index in group) / count.instructions,
            live_bytes=_live_bytes(session.plan, group),
        )
        for group in _groups(session)
    ]
    seconds = (count.cycles or count.instructions) / clock_hz if clock_hz else None
    return Profile(layers, count.instructions, count.cycles, seconds, True, count.stack_used)


def timed_profile(session: Session, inputs: list[Array]) -> Profile:
    plan = session.plan
    if plan is None:
        raise InputError("Timing each layer needs the original model, not a packed image.")
    times = [0.0] * len(plan.layers)
    data: list[bytes] | None = [array.tobytes() for array in inputs]
    for step in plan.steps():
        times[step.layer] += session.link.run_steps(data, 1)
        data = None
    layers = []
    for group in _groups(session):
        seconds = sum(times[index] for index in group)
        share = seconds / (sum(times) or 1)
        layers.append(LayerCost(*_identity(session, group), None, None, seconds, share, _live_bytes(plan, group)))
    return Profile(layers, None, None, sum(times), False, None)


def estimated_layers(plan: Plan) -> list[LayerCost]:
    """By the planner's guess, where nothing can be run."""
    layers = []
    for group in operator_groups(plan):
        cost = sum(plan.layers[index].cost for index in group)
        layers.append(
            LayerCost(*_named(plan, group), round(cost), None, None, cost / plan.cost, _live_bytes(plan, group))
        )
    return layers


def operator_groups(plan: Plan) -> list[list[int]]:
    """The layers that each of the model's own became."""
    indexes = range(len(plan.layers))
    return [
        list(group)
        for _, group in groupby(indexes, lambda at: (plan.layers[at].layer.name, plan.layers[at].layer.kind))
    ]


def _groups(session: Session) -> list[list[int]]:
    return operator_groups(session.plan) if session.plan else [[at] for at in range(len(session.image.layer_layouts))]


def _identity(session: Session, group: Sequence[int]) -> tuple[str, str, int]:
    return (
        _named(session.plan, group) if session.plan else (f"layer {group[0]}", session.image.layer_layouts[group[0]], 0)
    )


def _named(plan: Plan, group: Sequence[int]) -> tuple[str, str, int]:
    layers = [plan.layers[index].layer for index in group]
    return layers[0].name, layers[0].kind, sum(layer.macs for layer in layers)


def _live_bytes(plan: Plan | None, group: Sequence[int]) -> int | None:
    return max(plan.layers[index].live_bytes for index in group) if plan else None
