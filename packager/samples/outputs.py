"""What a model shows of the meaning of its outputs."""

from collections.abc import Sequence

from packager.graph.model import Graph, Tensor
from packager.graph.operators import traits


def is_row(tensor: Tensor) -> bool:
    """Whether it has at most one axis longer than 1, as the scores of classes do."""
    return tensor.size == max(tensor.shape, default=1)


def is_class_number(tensor: Tensor) -> bool:
    """Whether it is one plain integer, such as ARG_MAX gives."""
    return tensor.size == 1 and tensor.dtype != "float32" and tensor.quantization is None


def class_count(output: Tensor) -> int | None:
    """How many classes a row tells apart. A single score tells two apart, and a class number any."""
    return None if is_class_number(output) else max(output.size, 2)


def probabilities(graph: Graph) -> set[Tensor]:
    """The tensors whose values come from a softmax or a sigmoid."""
    if not graph.operators:
        # A packed image has no operators. TFLite fixes this encoding for the results of both.
        return {it for it in graph.outputs if it.dtype == "int8" and (it.scale, it.zero_point) == (1 / 256, -128)}
    found: set[Tensor] = set()
    for op in graph.operators:
        sources = op.variable_operands
        keeps = traits(op).keeps_range and bool(sources) and found.issuperset(sources)
        if keeps or traits(op).squashes:
            found.update(op.outputs)
    return found


def likeliest_outputs(graph: Graph, outputs: Sequence[Tensor]) -> list[Tensor]:
    """Those among `outputs` that most plainly give a class: class numbers, else probabilities, else all."""
    class_numbers = [tensor for tensor in outputs if is_class_number(tensor)]
    squashed = probabilities(graph)
    return class_numbers or [tensor for tensor in outputs if tensor in squashed] or list(outputs)
