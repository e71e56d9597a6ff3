"""Which nodes of a graph count, and in which order they can run."""

from collections.abc import Iterable, Iterator, Sequence

from onnx import GraphProto, NodeProto

from packager.formats.onnx.messages import damaged, text


def names(listed: Iterable[str]) -> list[str]:
    """A node's inputs or outputs. An empty name stands for one that is left out."""
    return [text(name) for name in listed]


def names_read(node: NodeProto) -> Iterator[str]:
    """Its inputs, and whatever the graphs in its attributes take from around them."""
    yield from filter(None, names(node.input))
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from _outer_names(attribute.g)


def _outer_names(graph: GraphProto) -> list[str]:
    own = {text(each.name) for each in (*graph.input, *graph.initializer)}
    own.update(name for node in graph.node for name in names(node.output))
    read = [name for node in graph.node for name in names_read(node)]
    return [name for name in (*read, *(text(output.name) for output in graph.output)) if name not in own]


def needed_nodes(nodes: Sequence[NodeProto], outputs: Iterable[str]) -> list[NodeProto]:
    """Those that the outputs depend on. They keep the file's order, unless one stands before what it reads."""
    writers: dict[str, int] = {}
    for position, node in enumerate(nodes):
        for name in filter(None, names(node.output)):
            if writers.setdefault(name, position) != position:
                raise damaged(f"two nodes give the tensor {name!r}")
    sources = [[writers[name] for name in names_read(node) if name in writers] for node in nodes]
    needed = _depth_first([writers[name] for name in outputs if name in writers], sources)
    return [nodes[position] for position in _depth_first(sorted(needed), sources)]


def _depth_first(starts: Sequence[int], sources: Sequence[Sequence[int]]) -> list[int]:
    """All that is reached from `starts`, each after its sources. A model may be deeper than Python's stack."""
    finished: dict[int, None] = {}  # an ordered set
    entered: set[int] = set()
    pending = list(reversed(starts))
    while pending:
        position = pending[-1]
        waits_for = [] if position in finished else [each for each in sources[position] if each not in finished]
        if not waits_for:
            finished[pending.pop()] = None
        elif position in entered:
            raise damaged("a node depends on its own output")
        else:
            entered.add(position)
            pending += reversed(waits_for)
    return list(finished)
