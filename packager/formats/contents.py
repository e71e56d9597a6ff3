"""What a model file holds, in the terms of its own format, whether it can run or not."""

from dataclasses import dataclass, field

from packager.graph.model import Array, Graph, Operator, Shape, Tensor


@dataclass(frozen=True)
class ListedLayer:
    """One row of `inspect`: what the file's author would call a layer."""

    name: str  # the graph's operators for it have this name, or this name and a suffix after "/" or ":"
    kind: str
    output_shape: Shape | None
    weights: list[Tensor] = field(default_factory=list)
    output_name: str | None = None  # the graph's tensor whose shape, once inferred, overrules `output_shape`


@dataclass(frozen=True)
class Contents:
    inputs: list[Tensor]
    outputs: list[Tensor]
    layers: list[ListedLayer]
    weight_bytes: int
    graph: Graph | None  # None where the file gives none: a layer is refused, or the model is packed already
    constants: dict[str, Array] = field(default_factory=dict)  # by the names that `inspect --tensor` takes
    refusals: list[str] = field(default_factory=list)  # for each layer that could not become operators, why
    notes: list[str] = field(default_factory=list)  # besides the graph's own


def contents_of(graph: Graph) -> Contents:
    """Lists each operator as a layer."""
    read = {*graph.outputs, *(tensor for op in graph.operators for tensor in op.operands)}
    layers = [_listed(op, read) for op in graph.operators]
    weights = {weight for layer in layers for weight in layer.weights}
    return Contents(
        inputs=graph.inputs,
        outputs=graph.outputs,
        layers=layers,
        weight_bytes=sum(weight.nbytes for weight in weights),
        graph=graph,
        constants={tensor.name: tensor.data for tensor in graph.tensors() if tensor.data is not None},
    )


def _listed(op: Operator, read: set[Tensor]) -> ListedLayer:
    in_subgraphs = [tensor for subgraph in op.subgraphs for tensor in subgraph.tensors()]
    # A loop's operands only start its variables, and the single numbers in its body count steps or scale a gate.
    candidates = [tensor for tensor in in_subgraphs if tensor.size > 1] if op.subgraphs else op.operands
    weights = [tensor for tensor in dict.fromkeys(candidates) if _is_weight(tensor)]
    if not op.outputs:
        return ListedLayer(op.name, op.kind, output_shape=None, weights=weights)
    # Of a loop's variables, most are of no use afterwards.
    output = next((tensor for tensor in op.outputs if tensor in read), op.output) if op.subgraphs else op.output
    return ListedLayer(op.name, op.kind, output.shape, weights, output_name=output.name)


def _is_weight(tensor: Tensor) -> bool:
    """Shapes and axes are constants too, but they are plain integers."""
    is_plain_integer = tensor.dtype in ("int32", "int64") and tensor.quantization is None
    return tensor.is_constant and not is_plain_integer
