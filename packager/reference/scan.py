"""The loop of a SCAN, which `graph.operators.scan` defines."""

from collections.abc import Callable, Sequence

import numpy as np

from packager.graph.model import Array, Operator, Shape
from packager.graph.operators.scan import ScanParts

# From the values of the step's inputs to those of its outputs.
RunStep = Callable[[list[Array]], list[Array]]


def scan(op: Operator, operands: Sequence[Array], run_step: RunStep, leading: Shape = ()) -> list[Array]:
    """Every array has the axes `leading` in front of its tensor's shape, so that many samples can run at once."""
    parts = ScanParts.of(op)
    steps = op.options["steps"]
    histories = op.options["histories"]
    sequences = [values.reshape(*leading, steps, -1) for values in operands[: len(parts.sequences)]]
    states = list(operands[len(parts.sequences) :])
    kept = [np.empty((*leading, *tensor.shape), tensor.dtype) for tensor in op.outputs[:histories]]
    results: list[Array] = []
    for step in range(steps):
        row = steps - 1 - step if op.options["go_backwards"] else step
        given = zip([*(sequence[..., row, :] for sequence in sequences), *states], parts.step.inputs, strict=True)
        outputs = run_step([values.reshape((*leading, *tensor.shape)) for values, tensor in given])
        results = outputs[len(states) :]
        states = outputs[: len(states)]
        for history, result in zip(kept, results, strict=False):
            history[..., step, :] = result.reshape(*leading, -1)
    return kept + results[histories:]
