"""Lowers the operators of a stream. Each is one layer that runs whole, and whose output is its state."""

from packager.graph.model import Operator
from packager.graph.stream import Stream
from packager.plan.layer import Layer, Variant, View
from packager.plan.layouts.definition import Layout
from packager.plan.layouts.stream import GateLayout, IntakeLayout, SlideLayout
from packager.target.instruction_sets import InstructionSet

_COUNTING_COST = 20
_SLIDE_COST = 110
_COST_PER_BYTE_IN_WORDS = 0.7
_COST_PER_LOOSE_BYTE = 1.5


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind == "SLIDE":
        window = op.input(0)
        shift_bytes = op.options["shift"] * window.itemsize
        cost_per_byte = _COST_PER_LOOSE_BYTE if shift_bytes % 4 else _COST_PER_BYTE_IN_WORDS
        return [_layer(op, SlideLayout(shift_bytes=shift_bytes), _SLIDE_COST + cost_per_byte * window.nbytes)]
    if op.kind == "GATE":
        return [_layer(op, GateLayout(period=op.options["period"]), _COUNTING_COST)]
    if op.kind == "INTAKE":
        return [_layer(op, _intake_params(Stream(**op.options)), _COUNTING_COST)]
    return None


def _intake_params(stream: Stream) -> IntakeLayout:
    return IntakeLayout(
        run_values=stream.run_steps * stream.step_values,
        head_start=stream.head_start * stream.step_values,
        step_values=stream.step_values,
        window_steps=stream.window_steps,
        hop_steps=stream.hop_steps,
        is_audio=stream.is_audio,
    )


def _layer(op: Operator, params: Layout, cost: float) -> Layer:
    state, *inputs = map(View.flat, op.operands)
    variant = Variant(params, cost=lambda rows: cost)
    return Layer(op.name, op.kind, outputs=(state,), inputs=tuple(inputs), variants=(variant,))
