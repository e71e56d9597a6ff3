"""The order of operands, between the file and the graph.

In a graph, every operator's first operand is the data that it works on, and weights and bias come second and third.
TFLite orders the operands of two operators otherwise, and only this module knows.
"""

from packager.graph.model import Tensor

Operands = list[Tensor | None]

# For each operand in the graph's order, its position in the file.
_FILE_POSITIONS = {
    "TRANSPOSE_CONV": (2, 1, 3, 0),  # the file has shape, weights, input, bias
    "SPLIT": (1, 0),  # the file has axis, input
}


def in_graph_order(kind: str, stored: Operands) -> Operands:
    """Missing operands become None and surplus ones stay last, so that the operator's rule can refuse them."""
    positions = _FILE_POSITIONS.get(kind, ())
    padded = _padded(stored, len(positions))
    return [padded[position] for position in positions] + padded[len(positions) :]


def in_file_order(kind: str, operands: Operands) -> Operands:
    if kind not in _FILE_POSITIONS:
        return operands
    positions = _FILE_POSITIONS[kind]
    padded = _padded(operands, len(positions))
    stored = list(padded)
    for index, position in enumerate(positions):
        stored[position] = padded[index]
    # Interpreters tell by the number of operands whether there is a bias.
    return stored[:-1] if stored[-1] is None else stored


def _padded(operands: Operands, count: int) -> Operands:
    return operands + [None] * (count - len(operands))
