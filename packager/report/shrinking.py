"""What do fewer bits cost? This is for a model with --shrink."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from packager.fit.shrinking import shrunk_to_several_sizes
from packager.fit.verdict import Budget, Judge
from packager.model.evaluating import evaluation_of
from packager.model.model import Model
from packager.model.samples import SamplesLike
from packager.progress import Progress
from packager.quantize.findings import ALL_BITS, Shrunk
from packager.report.charts.axes import DECIBELS, SHARES, Unit
from packager.report.charts.curve import CurveChart, Dot
from packager.report.charts.drawing import figure
from packager.report.markup import Markup, aside, folded, section, table
from packager.report.wording import accuracy_text


@dataclass(frozen=True)
class _Size:
    """The model with some number of bits."""

    shrunk: Shrunk
    least_flash: int
    accuracy: float | None
    is_chosen: bool

    @property
    def is_whole(self) -> bool:
        return self.shrunk.mean_bits == ALL_BITS


@dataclass(frozen=True)
class _Quality:
    """One way to say how good a size is."""

    name: str
    units: Sequence[Unit]
    of: Callable[[_Size], float | None]
    sentence: Callable[[float], str]


# The most telling first.
_QUALITIES = (
    _Quality(
        "Test accuracy", SHARES, lambda size: size.accuracy, lambda share: f"the accuracy is {accuracy_text(share)}"
    ),
    _Quality(
        "Answers that stay as with 8 bits",
        SHARES,
        lambda size: size.shrunk.top1_agreement,
        lambda share: f"{accuracy_text(share)} of the answers stay the same",
    ),
    _Quality(
        "The output's SQNR against 8 bits",
        DECIBELS,
        lambda size: None if size.is_whole else size.shrunk.output_sqnr_db,
        lambda sqnr: f"the output's SQNR is {sqnr:.1f} dB",
    ),
)


def shrinking_section(model: Model, judge: Judge, test: SamplesLike | None, progress: Progress) -> Markup:
    assert model.shrunk is not None
    others = [other for other in shrunk_to_several_sizes(model, progress) if other.shrunk != model.shrunk]
    chosen = replace(_size_of(model, judge, test, progress), is_chosen=True)
    sizes = [chosen, *(_size_of(other, judge, test, progress) for other in others)]
    sizes.sort(key=lambda size: -size.shrunk.mean_bits)

    answer = f"The weights have {chosen.shrunk.mean_bits:.1f} bits on average"
    children = []
    for quality in _QUALITIES:
        value = quality.of(chosen)
        if value is not None:
            answer += f", and {quality.sentence(value)}"
            children.append(figure(answer, _chart(sizes, quality).draw))
            break
    explanation = (
        f"Each size is packed as tightly as it can be. The SQNR and the agreement are against all 8 bits, on "
        f"{model.shrunk.samples:,} calibration samples that were set aside. The accuracy needs labelled --test samples."
    )
    headers = [">Bits a weight", ">Least flash", ">SQNR", ">Agreement", ">Test accuracy", ""]
    layers = [(it.name, it.kind, it.weights, it.bits) for it in model.shrunk.layers]
    return section(
        "What do fewer bits cost?",
        answer,
        *children,
        table(headers, map(_row, sizes)),
        aside(explanation),
        folded("The bits of every layer", table(["Layer", "Kind", ">Weights", ">Bits"], layers)),
    )


def _size_of(model: Model, judge: Judge, test: SamplesLike | None, progress: Progress) -> _Size:
    assert model.shrunk is not None
    tightest = judge.assess(model.subject, replace(Budget.of(model.options), flash=None, optimize="flash"))
    accuracy = None if test is None else evaluation_of(model, test, progress).int8_accuracy
    return _Size(model.shrunk, tightest.flash_bytes, accuracy, is_chosen=False)


def _chart(sizes: Sequence[_Size], quality: _Quality) -> CurveChart:
    dots = []
    for size in sizes:
        value = quality.of(size)
        if value is None:
            continue
        bits = f"{size.shrunk.mean_bits:.1f} bits"
        tip = f"With {bits}, in {size.least_flash:,} bytes, {quality.sentence(value)}"
        label = f"chosen: {bits}" if size.is_chosen else bits
        dots.append(Dot(size.least_flash, max(value, 0), tip, label, size.is_chosen))
    return CurveChart(dots, "Flash", quality.name, quality.units)


def _row(size: _Size) -> list[str | int | None]:
    found = size.shrunk
    return [
        f"{found.mean_bits:.1f}",
        size.least_flash,
        None if size.is_whole else f"{found.output_sqnr_db:.1f} dB",
        None if found.top1_agreement is None else f"{found.top1_agreement:.0%}",
        None if size.accuracy is None else f"{size.accuracy:.2%}",
        "chosen" if size.is_chosen else "",
    ]
