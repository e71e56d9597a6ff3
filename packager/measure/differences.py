"""Where a board's results part from the reference's."""

from dataclasses import dataclass

import numpy as np

from packager.graph.model import Array, Tensor
from packager.image.self_test import finishing_layers, inexact_tensors
from packager.measure.session import Session
from packager.reference.execute import Reference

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


def allowed_error(tensor: Tensor, wanted: Array, inexact: set[Tensor]) -> float:
    if tensor.dtype == "float32":
        # A value near zero is often a sum of large terms, and carries their rounding.
        return FLOAT_TOLERANCE * float(np.abs(wanted[np.isfinite(wanted)], dtype=float).max(initial=1))
    return STEPS_AFTER_FLOAT if tensor.quantization and tensor in inexact else 0


def first_wrong(got: Array, wanted: Array, allowed: float) -> tuple[tuple[int, ...], float, float] | None:
    """An element's index and its two values."""
    relative = FLOAT_TOLERANCE if got.dtype.kind == "f" else 0
    wrong = ~np.isclose(got.astype(float), wanted.astype(float), relative, allowed, equal_nan=True)
    if not wrong.any():
        return None
    element = tuple(map(int, np.unravel_index(wrong.argmax(), got.shape)))
    return element, got[element].item(), wanted[element].item()


def first_wrong_layer(session: Session, history: list[list[Array]], sample: int) -> Difference | None:
    """Runs these inputs from fresh state, the last of them step by step, and reads each layer's rows as they come."""
    plan, link = session.plan, session.link
    if plan is None:
        return None
    reference = Reference(plan.graph)
    session.reset()
    for earlier in history[:-1]:
        reference.invoke(earlier)
        session.infer(earlier)
    values, finishing, inexact = reference.trace(history[-1]), set(finishing_layers(plan)), inexact_tensors(plan)
    inputs: list[bytes] | None = [array.tobytes() for array in history[-1]]
    for step in plan.steps():
        link.run_steps(inputs, 1)
        inputs, layer = None, plan.layers[step.layer].layer
        view = layer.outputs[0]
        by_rows = layer.rows == view.height
        if step.layer not in finishing or not (by_rows or step.rows.stop == layer.rows):
            continue
        place, wanted = plan.placements[view.tensor], values[view.tensor]
        got = wanted.copy().reshape(view.height, -1)
        for row in step.rows if by_rows else range(view.height):
            offset = place.offset + row % (place.ring_rows or view.height) * view.row_bytes
            got[row] = np.frombuffer(link.read_arena(offset, view.row_bytes), got.dtype)
        if wrong := first_wrong(got.reshape(wanted.shape), wanted, allowed_error(view.tensor, wanted, inexact)):
            return Difference("reference", sample, layer.name, *wrong)
    return None


def departure(difference: Difference) -> str:
    """Completes a sentence about an input."""
    return (
        f"first differs from the reference in the layer {difference.layer!r}: element {list(difference.element)} is "
        f"{difference.actual:.7g} on the board and {difference.wanted:.7g} in the reference."
    )
