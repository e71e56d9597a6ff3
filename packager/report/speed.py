"""Where does the time go, and what does less RAM cost?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from packager.measure.profile import Profile
from packager.report.charts.axes import COUNTS, MILLISECONDS
from packager.report.charts.bars import MOST_BARS, Bar, bar_chart, largest
from packager.report.charts.curve import CurveChart, Dot
from packager.report.charts.drawing import figure
from packager.report.markup import Markup, aside, element, folded, section, table
from packager.report.wording import bytes_text, kind_text, quoted, share_text, short_names, time_text

_NEARLY_FASTEST = 1.03
_BESIDE_THE_ARENA = "That also counts the stack and, on MicroPython, the code and the weights that lie in RAM."


def time_section(profile: Profile, milliseconds: float | None, is_stream: bool) -> Markup:
    """`milliseconds` is the verdict's estimate, which needs a target with a clock."""
    names = short_names([layer.name for layer in profile.layers])
    by_layer = [
        Bar(name, layer.share, remark=kind_text(layer.kind), tip=layer.name)
        for name, layer in zip(names, profile.layers, strict=True)
    ]
    job = "One result" if is_stream else "One inference"
    if profile.instructions is None:
        instructions = f"an estimated {profile.estimated_instructions:,} instructions"
        method = f"The shares are of {instructions}."
    else:
        instructions = f"{profile.instructions:,} instructions"
        method = f"The shares are of {instructions}, counted in an emulator."
    if milliseconds is None:
        total = instructions
        method += " This target states no clock, so there is no time in milliseconds."
    else:
        total = f"an estimated {time_text(milliseconds)}"
        method += " The time is worked out from the board's clock. The profile command measures it on a real board."
    slowest = max(by_layer, key=lambda bar: bar.value)
    answer = f"{job} takes {total}, {share_text(slowest.value)} of it in {quoted(slowest.name)}"

    children = [figure(answer, partial(bar_chart, largest(by_layer, "layers"), share_text))]
    by_kind = _by_kind(profile)
    if len(by_layer) > 2 * MOST_BARS and len(by_kind) > 1:  # the largest layers alone would say little
        children.append(element("h3", "By kind of layer"))
        children.append(figure("The time by kind of layer", partial(bar_chart, largest(by_kind, "kinds"), share_text)))
    rows = [
        (it.name, it.kind, it.macs or None, it.instructions or it.estimated_instructions, f"{it.share:.1%}")
        for it in profile.layers
    ]
    every_layer = folded("Every layer", table(["Layer", "Kind", ">MACs", ">Instructions", ">Share"], rows))
    return section("Where does the time go?", answer, *children, aside(method), every_layer)


def _by_kind(profile: Profile) -> list[Bar]:
    shares: dict[str, float] = defaultdict(float)
    for layer in profile.layers:
        shares[kind_text(layer.kind)] += layer.share
    return [Bar(kind, share) for kind, share in shares.items()]


@dataclass(frozen=True)
class PricedPlan:
    arena_bytes: int
    time: float  # estimated milliseconds or, for a target without a clock, instructions


def trade_section(plans: Sequence[PricedPlan], chosen: PricedPlan, has_clock: bool, total_saving: int) -> Markup:
    """Plans are compared by their arenas. `total_saving` is all the RAM that --optimize ram saves, as in `check`."""
    question = "What does less RAM cost?"
    front = _pareto_front([*plans, chosen])
    smallest = front[0]
    saving = chosen.arena_bytes - smallest.arena_bytes
    in_all = []
    if total_saving != saving:
        in_all.append(aside(f"In all, --optimize ram saves {total_saving:,} bytes. {_BESIDE_THE_ARENA}"))
    if front == [chosen]:
        return section(question, "No plan has a smaller arena than this one, and none is faster", *in_all)
    # The very fastest often takes much more RAM for next to nothing.
    fast = next(plan for plan in front if plan.time <= _NEARLY_FASTEST * front[-1].time)
    if saving > 0:
        slowdown = max(smallest.time / chosen.time - 1, 0)
        answer = f"The smallest plan saves {saving:,} bytes of arena, and takes {share_text(slowdown)} more time"
    elif fast.time < chosen.time:
        growth = fast.arena_bytes - chosen.arena_bytes
        gain = share_text(1 - fast.time / chosen.time)
        answer = f"This is the smallest plan, and {growth:,} more bytes would save {gain} of the time"
    else:
        answer = "This is the smallest plan, and more RAM would hardly make it faster"

    def time_of(plan: PricedPlan) -> str:
        return time_text(plan.time) if has_clock else f"{plan.time:,.0f} instructions"

    roles = {fast: "fast", smallest: "smallest", chosen: "chosen"}

    def label_of(plan: PricedPlan) -> str:
        if plan not in roles:
            return ""
        label = f"{roles[plan]}: {bytes_text(plan.arena_bytes)}"
        return f"{label}, {time_of(plan)}" if has_clock else label

    dots = [
        Dot(
            size=plan.arena_bytes,
            value=plan.time,
            tip=f"{plan.arena_bytes:,} bytes, an estimated {time_of(plan)}",
            label=label_of(plan),
            is_chosen=plan == chosen,
        )
        for plan in dict.fromkeys([*front, chosen])
    ]
    if has_clock:
        chart = CurveChart(dots, "RAM for the arena", "Time (estimate)", MILLISECONDS)
    else:
        chart = CurveChart(dots, "RAM for the arena", "Instructions (estimate)", COUNTS)
    explanation = (
        "Each dot is a plan, and all give the same results. A lower --ram moves the choice to the left, and "
        "--optimize ram takes the smallest."
    )
    every_plan = table([">Arena", ">Estimate"], [(plan.arena_bytes, time_of(plan)) for plan in front])
    picture = figure(answer, chart.draw)
    return section(question, answer, picture, aside(explanation), *in_all, folded("Every plan", every_plan))


def _pareto_front(plans: Sequence[PricedPlan]) -> list[PricedPlan]:
    """From the smallest to the fastest: those that no other beats in both."""
    front: list[PricedPlan] = []
    for plan in sorted(plans, key=lambda plan: (plan.arena_bytes, plan.time)):
        if not front or plan.time < front[-1].time:
            front.append(plan)
    return front
