"""What fills RAM at the peak, and when?"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from packager.fit.summary import Fit
from packager.graph.model import Tensor
from packager.plan.plan import CONTEXT_BYTES, Placement, Plan
from packager.report.charts.bars import Bar, bar_chart, largest
from packager.report.charts.columns import Column, ColumnChart
from packager.report.charts.drawing import LINE, Drawing, figure, legend, stacked, text
from packager.report.markup import Markup, aside, element, folded, section, table
from packager.report.wording import bytes_text, counted, quoted, short_names
from packager.sizes import round_up

QUESTION = "What fills RAM, and when?"
# The kinds of buffer by their style, from the bottom of a column up.
_KINDS = {"state": "state", "whole": "whole tensor", "ring": "a few rows", "scratch": "scratch", "context": "runtime"}


@dataclass(frozen=True)
class _Buffer:
    name: str
    style: str
    place: Placement
    remark: str


class ArenaUse:
    """What a plan holds in its arena during each layer."""

    def __init__(self, plan: Plan) -> None:
        assert plan.layers, "something runs"
        self._plan = plan
        self._names = short_names([planned.layer.name for planned in plan.layers])
        throughout = Placement(offset=0, nbytes=CONTEXT_BYTES, layers=range(len(plan.layers)))
        context = _Buffer("The runtime's context", "context", throughout, remark="")
        self._buffers = [context, *self._tensors(), *self._scratches()]
        self._peak = max(range(len(plan.layers)), key=lambda index: plan.layers[index].live_bytes)
        self._peak_bytes = plan.layers[self._peak].live_bytes
        self._at_peak = [buffer for buffer in self._buffers if self._peak in buffer.place.layers]

    @property
    def title(self) -> str:
        return f"The arena is fullest in layer {self._peak}, {quoted(self._names[self._peak])}"

    def draw(self, width: int) -> Drawing:
        columns = self._columns()
        kinds = {style: name for style, name in _KINDS.items() if any(column.parts[style] for column in columns)}
        chains = [loop.layers for loop in self._plan.loops if loop.iterations > 1 and len(loop.layers) > 1]
        over_time = ColumnChart(columns, self._peak, f"Peak: {self._peak_bytes:,} bytes", chains)
        bars = [Bar(it.name, it.place.nbytes, it.style, it.remark) for it in self._at_peak]
        drawings = [legend(kinds, width), over_time.draw(width)]
        drawings.append(Drawing([text("The buffers at the peak", 0, LINE / 2, style="bold")], LINE))
        drawings.append(bar_chart(largest(bars, "buffers"), bytes_text, width))
        if self._shared_bytes:
            words = f"Some overlap, which saves {bytes_text(self._shared_bytes)}."
            drawings.append(Drawing([text(words, 0, LINE / 2, style="dim")], LINE))
        return stacked(*drawings, gap=6)

    @property
    def _shared_bytes(self) -> int:
        """Of the buffers at the peak: an output may be written over input that is finished with."""
        return sum(buffer.place.nbytes for buffer in self._at_peak) - self._peak_bytes

    @property
    def gap_bytes(self) -> int:
        """What the arena has beyond the peak, since buffers cannot move."""
        return self._plan.arena_bytes - self._peak_bytes

    def table(self) -> Markup:
        rows = [
            (it.name, it.remark, it.place.nbytes, it.place.offset, it.place.layers.start, it.place.layers.stop - 1)
            for it in sorted(self._buffers, key=lambda buffer: buffer.place.layers.start)
        ]
        return table(["Buffer", "Holds", ">Bytes", ">Offset", ">From layer", ">To layer"], rows)

    def _columns(self) -> list[Column]:
        """A running sum over births and deaths."""
        changes: list[Counter[str]] = [Counter() for _ in range(len(self._plan.layers) + 1)]
        for buffer in self._buffers:
            changes[buffer.place.layers.start][buffer.style] += buffer.place.nbytes
            changes[buffer.place.layers.stop][buffer.style] -= buffer.place.nbytes
        live: Counter[str] = Counter()
        columns = []
        for planned, name, change in zip(self._plan.layers, self._names, changes, strict=False):
            live.update(change)
            parts = {style: live[style] for style in _KINDS}
            # Bytes that an output shares with its input are counted once.
            for style in ("whole", "state", "ring"):
                parts[style] -= min(sum(parts.values()) - planned.live_bytes, parts[style])
            columns.append(Column(name, parts))
        return columns

    def _tensors(self) -> Iterator[_Buffer]:
        plan = self._plan
        # A tensor's own name is seldom one that the user chose, so a buffer is called after the layer that fills it.
        names: dict[Placement, str] = {}
        states = {place for tensor, place in plan.placements.items() if tensor.is_state}
        for planned, name in zip(plan.layers, self._names, strict=True):
            for place in (plan.placements[view.tensor] for view in planned.layer.outputs):
                names.setdefault(place, f"{'State' if place in states else 'Output'} of {name}")
        for role, tensors in (("output", plan.graph.outputs), ("input", plan.graph.inputs)):
            names |= {plan.placements[tensor]: f"The model's {role}" for tensor in tensors}

        owners: dict[Placement, Tensor] = {}
        for tensor, place in plan.placements.items():
            owners.setdefault(place, tensor)
        for place, tensor in owners.items():
            name = names.get(place, tensor.name)
            if place.ring_rows:
                rows = counted(place.ring_rows, "row")
                yield _Buffer(name, "ring", place, f"{rows}, in place of {tensor.nbytes:,} B")
            else:
                style = "state" if place in states else "whole"
                yield _Buffer(name, style, place, _KINDS[style])

    def _scratches(self) -> Iterator[_Buffer]:
        for loop in self._plan.loops:
            for index in loop.layers:
                planned = self._plan.layers[index]
                layers = loop.layers if planned.layer.keeps_scratch(planned.variant) else range(index, index + 1)
                if size := round_up(planned.variant.scratch_bytes, 4):
                    place = Placement(planned.scratch, size, layers)
                    yield _Buffer(f"Scratch of {self._names[index]}", "scratch", place, _KINDS["scratch"])


def ram_section(plan: Plan | None, fit: Fit) -> Markup:
    ram = fit.ram
    explanation = "The arena is the block of RAM that the model runs in."
    parts = _parts(fit)
    answer = f"The arena takes {ram.arena:,} of the {ram.total:,} bytes"
    overview = figure(answer, partial(bar_chart, parts, bytes_text))
    if plan is None or not plan.layers:  # a packed image does not say what its arena holds
        return section(QUESTION, answer, overview, aside(explanation))

    use = ArenaUse(plan)
    if use.gap_bytes:
        explanation += f" It takes {ram.arena:,} bytes: the peak, and {use.gap_bytes:,} for gaps between buffers."
    if not ram.other:
        explanation += f" The stack takes {ram.stack:,} bytes more."
    if plan.streamed:
        explanation += " Layers that take turns pass on a few rows at a time, so those tensors are never whole."
    arena = [figure(use.title, use.draw), aside(explanation), folded("Every buffer", use.table())]
    if ram.other:  # on MicroPython, the arena is often the smaller part
        return section(QUESTION, answer, overview, element("h3", use.title), *arena)
    return section(QUESTION, use.title, *arena)


def _parts(fit: Fit) -> list[Bar]:
    copied = fit.flash.image if fit.weights == "copied" else 0
    parts = [
        Bar("The arena", fit.ram.arena),
        Bar("The copy of the weights", copied, "rest"),
        Bar("Code, buffers and Python objects", fit.ram.other - copied, "rest"),
        Bar("The stack", fit.ram.stack, "rest"),
    ]
    return [part for part in parts if part.value]
