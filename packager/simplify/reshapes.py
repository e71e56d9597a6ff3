"""Removes reshapes that undo each other or change nothing.

Converters wrap every 1D layer in a pair of them. A reshape costs no time on the device, but it hides the layers on
its two sides from the passes that join them.
"""

from packager.graph.editing import GraphEditor
from packager.graph.model import Graph, Operator
from packager.graph.operators import has_valid_shapes
from packager.graph.passes import graph_pass


@graph_pass()
def merge_reshapes(graph: Graph) -> None:
    """Readers skip such reshapes, which leaves them dead.

    Going in order, each reshape in a run comes to read the run's first tensor. So one that ends in that tensor's
    shape changes nothing, and all its readers can read that tensor too.
    """
    with GraphEditor(graph) as editor:
        for op in editor.operators():
            if not _can_be_skipped(op):
                continue
            source = op.input(0)
            if source.shape == op.output.shape:
                editor.replace_all_uses(op.output, source)
                continue
            for reader in editor.consumers(op.output):
                if reader.kind == "RESHAPE":
                    editor.replace_use(reader, op.output, source)


def _can_be_skipped(op: Operator) -> bool:
    if op.kind != "RESHAPE" or not has_valid_shapes(op):
        return False
    source = op.input(0)
    # State may change before the reader runs.
    return source.has_encoding_of(op.output) and not source.is_state and not source.is_constant
