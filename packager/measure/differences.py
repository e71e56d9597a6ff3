"""Where a board's results part from the reference's."""

from dataclasses import dataclass

import numpy as np

from packager.graph.model import Array, Tensor
from packager.image.self_test import finishing_layers, inexact_tensors
from packager.measure.session import Session
from packager.plan.plan import Plan
from packager.reference.execute import Reference
from packager.stream.reference import StreamIntake

FLOAT_TOLERANCE = 1e-4  # absolute plus relative
STEPS_AFTER_FLOAT = 2  # an integer that depends on float arithmetic may round the other way


@dataclass(frozen=True)
class Difference:
    against: str  # "reference" or "expected"
    sample: int
    layer: str  # the first that differs; against expected outputs, the output's name
    element: tuple[int, ...]
    actual: float
    wanted: float


@dataclass(frozen=True)
class WrongElement:
    index: tuple[int, ...]
    actual: float
    wanted: float

    def located(self, against: str, sample: int, layer: str) -> Difference:
        return Difference(against, sample, layer, element=self.index, actual=self.actual, wanted=self.wanted)


def allowed_error(tensor: Tensor, wanted: Array, inexact: set[Tensor]) -> float:
    """`inexact` has the tensors that depend on float arithmetic."""
    if tensor.dtype == "float32":
        # A value near zero is often a sum of large terms, and carries their rounding.
        magnitudes = np.abs(wanted[np.isfinite(wanted)], dtype=float)
        return FLOAT_TOLERANCE * float(magnitudes.max(initial=1))
    return STEPS_AFTER_FLOAT if tensor.quantization and tensor in inexact else 0


def first_wrong(got: Array, wanted: Array, allowed: float) -> WrongElement | None:
    relative = FLOAT_TOLERANCE if got.dtype.kind == "f" else 0
    is_close = np.isclose(got.astype(float), wanted.astype(float), rtol=relative, atol=allowed, equal_nan=True)
    if is_close.all():
        return None
    index = tuple(map(int, np.unravel_index(is_close.argmin(), got.shape)))
    return WrongElement(index, actual=got[index].item(), wanted=wanted[index].item())


def first_wrong_layer(session: Session, history: list[list[Array]], sample: int) -> Difference | None:
    """Runs these inputs from fresh state, the last of them step by step, and reads each layer's rows as they come."""
    plan = session.plan
    if plan is None:
        return None
    *earlier_inputs, last_inputs = history
    reference = Reference(plan.graph)
    session.reset()
    for inputs in earlier_inputs:
        reference.invoke(inputs)
        session.infer(inputs)
    return _first_wrong_in_run(session, reference, last_inputs, sample)


def first_wrong_layer_of_stream(session: Session, pushed: Array, sample: int) -> Difference | None:
    """The same for the steps that a stream was given since its reset. The last of them complete a result."""
    plan = session.plan
    if plan is None:
        return None
    stream = plan.graph.meaning.stream
    assert stream is not None, "only a stream is pushed to"
    *earlier_runs, last_run = StreamIntake(plan.graph).inputs(pushed)
    reference = Reference(plan.graph)
    for run_input in earlier_runs:
        reference.invoke_if_due([run_input])
    session.reset()
    session.push(pushed[: -stream.run_steps])
    return _first_wrong_in_run(session, reference, [last_run], sample)


def _first_wrong_in_run(session: Session, reference: Reference, inputs: list[Array], sample: int) -> Difference | None:
    plan = session.plan
    assert plan is not None, "a packed image has no reference"
    values = reference.trace(inputs)
    finishing = set(finishing_layers(plan))  # where several layers write one tensor, only the last can be judged
    inexact = inexact_tensors(plan)

    unsent: list[bytes] | None = [array.tobytes() for array in inputs]
    for step in plan.steps():
        session.link.run_steps(unsent, 1)
        unsent = None
        layer = plan.layers[step.layer].layer
        if step.layer not in finishing:
            continue
        tensor = layer.outputs[0].tensor
        got = _after_step(session, plan, step.layer, step.rows, values[tensor])
        wrong = first_wrong(got, values[tensor], allowed_error(tensor, values[tensor], inexact))
        if wrong:
            return wrong.located("reference", sample, layer.name)
    return None


def _after_step(session: Session, plan: Plan, layer_index: int, step_rows: range, wanted: Array) -> Array:
    """`wanted`, with the rows that the step has completed replaced by the board's."""
    layer = plan.layers[layer_index].layer
    view = layer.outputs[0]
    if layer.rows == view.height:
        completed = step_rows
    elif step_rows.stop == layer.rows:
        # The layer's rows are not its output's, as in a global pool, so that is complete only after the last.
        completed = range(view.height)
    else:
        completed = range(0)
    placement = plan.placements[view.tensor]
    rows_held = placement.ring_rows or view.height
    got = wanted.copy().reshape(view.height, -1)
    for row in completed:
        offset = placement.offset + row % rows_held * view.row_bytes
        got[row] = np.frombuffer(session.link.read_arena(offset, view.row_bytes), got.dtype)
    return got.reshape(wanted.shape)


def where_it_differs(difference: Difference) -> str:
    """Completes a sentence about an input."""
    return (
        f"first differs from the reference in the layer {difference.layer!r}: element {list(difference.element)} is "
        f"{difference.actual:.7g} on the board and {difference.wanted:.7g} in the reference."
    )
