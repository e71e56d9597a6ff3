"""Removes the transposes between a network's layers, which is what makes a channels-first model cost nothing extra.

    orders.py     how the values of a tensor may lie in memory
    wishes.py     backwards: the orders in which each tensor will be asked for
    sinking.py    forwards: runs each operator in the order that its operands have, and transposes only on demand
    dense.py      takes an order into the weights of a dense operator

No value changes, though a float sum may add its terms in another order. Inputs and outputs keep their shapes, so a
channels-first picture with several channels leaves one TRANSPOSE at the edge. That one runs in place.

A stage that makes a model's input channels-last can simply TRANSPOSE it to the model's shape and call
`remove_transposes` on the whole graph. The pair cancels, also with scalings, padding or a QUANTIZE between the two.
"""

from packager.graph.model import Graph
from packager.simplify.transposes.dense import fold_into_dense
from packager.simplify.transposes.sinking import sink_transposes


def remove_transposes(graph: Graph) -> None:
    """Edits a graph in which every operator is supported."""
    if any(op.kind == "TRANSPOSE" for op in graph.operators):
        sink_transposes(graph)
        fold_into_dense(graph)
