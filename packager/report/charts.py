"""The report's pictures, as SVG."""

from collections.abc import Callable, Iterator, Sequence

from packager.graph.model import Tensor
from packager.plan.plan import Placement, Plan
from packager.report.markup import Markup, element

_WIDTH, _LEFT, _RIGHT, _TOP, _BELOW = 960, 84, 30, 26, 42
_TICKS = 4
_Scale = Callable[[float], float]


def _svg(height: int, label: str, *children: Markup) -> Markup:
    return element("svg", *children, viewBox=f"0 0 {_WIDTH} {height}", role="img", aria_label=label)


def _scale(low: float, high: float, start: float, end: float) -> _Scale:
    return lambda value: start + (value - low) / ((high - low) or 1) * (end - start)


def _box(kind: str, tip: str, left: float, right: float, top: float, bottom: float) -> Markup:
    size = {"width": max(right - left, 1.0), "height": max(bottom - top, 1.0)}
    return element("rect", element("title", tip), class_=kind, x=left, y=top, **size)


def _y_axis(y: _Scale, highest: float) -> Iterator[Markup]:
    for tick in range(_TICKS + 1):
        value = highest * tick / _TICKS
        yield element("line", class_="axis", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y(value), y2=y(value))
        yield element("text", f"{value:,.0f}", x=_LEFT - 6, y=y(value) + 4, text_anchor="end")


def _x_label(text: str, x: float, y: float) -> Markup:
    return element("text", text, x=x, y=y, text_anchor="middle")


def legend(**names: str) -> Markup:
    return element(
        "p", *(part for kind, name in names.items() for part in (element("span", class_=f"key {kind}"), name))
    )


def arena_chart(plan: Plan) -> Markup:
    """Layers run from left to right, and addresses go up."""
    height, count = 380, len(plan.layers)
    x, y = _scale(0, count, _LEFT, _WIDTH - _RIGHT), _scale(0, plan.arena_bytes, height - _BELOW, _TOP)
    shapes = list(_y_axis(y, plan.arena_bytes))
    for kind, name, place in sorted(_buffers(plan), key=lambda buffer: -buffer[2].nbytes):
        span = x(place.layers.start), x(place.layers.stop), y(place.offset + place.nbytes), y(place.offset)
        shapes.append(_box(kind, f"{name}: {place.nbytes:,} bytes at {place.offset:,}", *span))
    shapes += [_x_label(str(at), x(at + 0.5), height - 24) for at in range(0, count, count // 32 + 1)]
    shapes.append(_x_label("Layer", x(count / 2), height - 6))
    if plan.layers:
        at = max(range(count), key=lambda index: plan.layers[index].live_bytes)
        text = f"Peak: {plan.layers[at].live_bytes:,} bytes at {plan.peak_layer[:48]}"
        side = {"x": x(at)} if at < count / 2 else {"x": x(at + 1), "text_anchor": "end"}
        shapes.append(_box("peak", text, x(at), x(at + 1), _TOP, height - _BELOW))
        shapes.append(element("text", text, class_="peak-label", y=_TOP - 9, **side))
    return _svg(height, "The arena over time", *shapes)


def _buffers(plan: Plan) -> Iterator[tuple[str, str, Placement]]:
    interface = {id(plan.placements[tensor]) for tensor in (*plan.graph.inputs, *plan.graph.outputs)}
    owners: dict[int, Tensor] = {}
    for tensor, place in plan.placements.items():
        if owners.setdefault(id(place), tensor) is tensor:
            kind = "state" if tensor.is_state else "interface" if id(place) in interface else "whole"
            yield "ring" if place.ring_rows else kind, tensor.name, place
    for loop in plan.loops:
        for index in loop.layers:
            planned = plan.layers[index]
            layers = loop.layers if planned.layer.keeps_scratch(planned.variant) else range(index, index + 1)
            if size := planned.variant.scratch_bytes:
                yield "scratch", f"Scratch of {planned.layer.name}", Placement(planned.scratch, size, layers)


def flash_chart(parts: Sequence[tuple[str, str, int]]) -> Markup:
    """Each part is a kind, a name and its bytes."""
    total = sum(size for *_, size in parts)
    x, shapes, start = _scale(0, total, 0, _WIDTH), [], 0
    for kind, name, size in parts:
        if size:
            shapes.append(_box(kind, f"{name}: {size:,} bytes", x(start), x(start + size), 0, 44))
        start += size
    shapes += [element("text", "0", x=0, y=60), element("text", f"{total:,} bytes", x=_WIDTH, y=60, text_anchor="end")]
    return _svg(66, "The flash map", *shapes)


def trade_chart(plans: Sequence[Plan], chosen: Plan) -> Markup:
    height, most_ram, most_cost = 280, max(it.arena_bytes for it in plans) * 1.05, max(it.cost for it in plans) * 1.1
    x, y = _scale(0, most_ram, _LEFT, _WIDTH - _RIGHT), _scale(0, most_cost, height - _BELOW, _TOP)
    shapes = [*_y_axis(y, most_cost), element("text", "Instructions (estimate)", x=0, y=12)]
    shapes += [
        _x_label(f"{most_ram * at / _TICKS:,.0f}", x(most_ram * at / _TICKS), height - 24) for at in range(_TICKS + 1)
    ]
    shapes.append(_x_label("Arena in bytes", x(most_ram / 2), height - 6))
    shapes.append(
        element(
            "polyline", class_="curve", points=" ".join(f"{x(it.arena_bytes):.1f},{y(it.cost):.1f}" for it in plans)
        )
    )
    for plan in (*plans, chosen):
        tip = element("title", f"{plan.arena_bytes:,} bytes, about {plan.cost:,.0f} instructions")
        mark = {"class_": "chosen", "r": 6} if plan is chosen else {"r": 4}
        shapes.append(element("circle", tip, cx=x(plan.arena_bytes), cy=y(plan.cost), **mark))
    return _svg(height, "RAM against speed", *shapes)
