"""Names and figures, as the report's titles and pictures write them."""

import re
from collections.abc import Sequence

from packager.report.charts.drawing import cut_to

_TITLE_NAME_WIDTH = 300


def short_names(names: Sequence[str]) -> list[str]:
    """Converters join the paths of all that they fuse with ";". This keeps the first, without a common root."""
    firsts = [name.split(";")[0] or name for name in names]
    roots = [first.partition("/")[0] for first in firsts if "/" in first]
    root = max(dict.fromkeys(roots), key=roots.count, default="")
    if roots.count(root) < max(len(names) / 2, 2):
        return firsts
    return [first.removeprefix(f"{root}/") or first for first in firsts]


def quoted(name: str) -> str:
    return f"“{cut_to(_TITLE_NAME_WIDTH, name)}”"


def kind_text(kind: str) -> str:
    return re.sub(r"(\d)d\b", r"\1D", kind.lower().replace("_", " "))


def bytes_text(size: float) -> str:
    return f"{size:,.0f} B"


def share_text(share: float) -> str:
    """It is 0% or 100% only where that is exact, and so it shows on which side of a budget a model is."""
    if 0 < share < 0.01:
        return "<1%"
    if 0.99 < share < 1:
        return ">99%"
    if 1 < share < 1.01:
        return ">100%"
    return f"{share:.0%}" if share < 10 else f"{share:,.0f}×"  # noqa: RUF001  (a multiplication sign)


def accuracy_text(share: float) -> str:
    """To as many as two decimals, since small differences matter here. It is 100% only where that is exact."""
    percent = 100 if share == 1 else min(round(100 * share, 2), 99.99)
    return f"{percent:g}%"


def time_text(milliseconds: float) -> str:
    """To three digits."""
    rounded = float(f"{milliseconds:.3g}")
    return f"{rounded / 1000:,g} s" if rounded >= 1000 else f"{rounded:g} ms"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
