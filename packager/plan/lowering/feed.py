"""The layer that stands for the program, where an input is fed by rows. Its output is that input."""

from packager.graph.model import Graph, Tensor
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts.feed import FeedLayout
from packager.samples.frames import has_planes, picture_of

_STATE_WORDS = 7
_COLOURS = 3
_ROW_COST = 200
_COST_PER_BYTE = 1.5  # of stored values. What a camera's rows cost depends on their format


def fed_tensor(graph: Graph) -> Tensor:
    """The input or, for one with its channels first, the result of the TRANSPOSE that the stage has put first."""
    (source,) = graph.inputs
    if not has_planes(source):
        return source
    first = graph.operators[0]
    assert first.kind == "TRANSPOSE" and first.input(0) is source, "no pass has moved it"
    return first.output


def feed_layer(graph: Graph) -> Layer:
    """A picture always gets the scratch for a camera's rows, since a packed image may be given an image scale later."""
    (source,) = graph.inputs
    fed = fed_tensor(graph)
    picture = picture_of(source)
    rows = View(fed, picture.height, picture.width, picture.channels) if picture else View.rows(fed)
    variant = Variant(
        FeedLayout(),
        cost=lambda count: count * (_ROW_COST + _COST_PER_BYTE * rows.row_bytes),
        scratch_bytes=2 * picture.width * min(picture.channels, _COLOURS) if picture else 0,
        keeps_scratch=True,
    )
    progress = Tensor(f"{source.name}/progress", (_STATE_WORDS,), "int32", is_state=True)
    return Layer(
        source.name,
        "FEED",
        outputs=(rows,),
        inputs=(View.flat(progress),),
        variants=(variant,),
        window=Window(),
        whole_inputs=frozenset({0}),
    )
