"""The report's section for a model with --shrink: its bits by layer, and size against accuracy."""

from dataclasses import replace

from packager.fit.shrinking import shrunk_to_several_sizes
from packager.fit.verdict import Budget, Judge
from packager.model.evaluating import evaluation_of
from packager.model.model import Model
from packager.model.samples import SamplesLike
from packager.progress import Progress
from packager.report.markup import Markup, bar, element, section, table


def shrinking_section(model: Model, judge: Judge, test: SamplesLike | None, progress: Progress) -> Markup:
    assert model.shrunk is not None
    layers = [(it.name, it.kind, it.weights, it.bits, bar(it.bits / 8)) for it in model.shrunk.layers]
    others = [other for other in shrunk_to_several_sizes(model, progress) if other.shrunk != model.shrunk]
    sizes = sorted([model, *others], key=lambda each: -each.shrunk.mean_bits if each.shrunk else 0)
    rows = [(*_figures(each, judge, test, progress), "chosen" if each is model else "") for each in sizes]
    explanation = (
        f"Each row is packed as tightly as it can be. The SQNR and the agreement are against all 8 bits, on "
        f"{model.shrunk.samples:,} calibration samples that were set aside. The accuracy needs labelled --test samples."
    )
    return section(
        "Size against accuracy",
        element("p", explanation),
        table([">Bits a weight", ">Least flash", ">SQNR", ">Agreement", ">Test accuracy", ""], rows),
        table(["Layer", "Kind", ">Weights", ">Bits", ""], layers),
    )


def _figures(model: Model, judge: Judge, test: SamplesLike | None, progress: Progress) -> list[str | int | None]:
    found = model.shrunk
    assert found is not None
    options = model.options
    tightest = judge.assess(model.subject, replace(Budget.of(options), flash=None, optimize="flash"))
    accuracy = None
    if test is not None:
        accuracy = evaluation_of(model, test, progress).int8_accuracy
    is_whole = found.mean_bits == 8
    return [
        f"{found.mean_bits:.1f}",
        tightest.flash_bytes,
        None if is_whole else f"{found.output_sqnr_db:.1f} dB",
        None if found.top1_agreement is None else f"{found.top1_agreement:.0%}",
        None if accuracy is None else f"{accuracy:.2%}",
    ]
