"""The words for a model that does not fit: by how much it misses, where the peak is, and what would help."""

from dataclasses import replace

from packager.fit.flash_advice import heaviest_layers, shrinking_advice
from packager.fit.verdict import Budget, Judge, Memory, Verdict, fitting_way
from packager.model.model import Model
from packager.plan.layouts.packed import PACKED_LAYOUTS
from packager.samples.pictures import batch_remedy
from packager.stages.frames import CannotFeed
from packager.stages.integer_io import has_float_edges
from packager.stages.options import StageOptions

_MEMORY_NAMES: dict[Memory, str] = {"ram": "RAM", "flash": "flash"}


def refusal(model: Model, judge: Judge, verdict: Verdict) -> str:
    company = " together with the other models" if verdict.companions else ""
    lines = [f"{model.source.path.name} does not fit {judge.target.name}{company}."]
    for memory in _MEMORY_NAMES:
        if verdict.shortfall(memory):
            lines.append(_by_how_much(verdict, memory))
            # Some advice holds for both memories.
            lines += [line for line in _advice(verdict, memory) if line not in lines]
    other_forms = _other_forms(model, judge)
    lines += other_forms
    if verdict.shortfall("flash") and not other_forms:
        lines += shrinking_advice(model, judge)
    if verdict.shortfall("ram"):
        lines += _whole_batches(model)
        lines += _ways_to_save_ram(model, judge)
    if way := fitting_way(judge, model.subject, Budget.of(model.options)):
        lines.append(way.sentence)
    return "\n".join(lines)


def int8_estimate(model: Model, judge: Judge) -> Verdict | None:
    """What a float model would take once it is quantized."""
    if not model.is_float:
        return None
    return judge.assess(model.source.uncalibrated, Budget.of(model.options))


def with_integer_io(model: Model, judge: Judge) -> Verdict | None:
    """What an integer model would take without the floats at its edges. None where it has none to drop."""
    source = model.source
    if source.image or source.stages.integer_io or not has_float_edges(source.network):
        return None
    return judge.assess(source.graph_with(replace(source.stages, integer_io=True)), Budget.of(model.options))


def in_plain_int8(model: Model, judge: Judge) -> Verdict | None:
    """What a model whose precision was raised would take without that."""
    quantized = model.source.quantized
    if quantized is None or quantized.in_int8 is None or model.shrunk:
        return None
    plain = replace(model.source, quantized=replace(quantized, graph=quantized.in_int8))
    return judge.assess(plain.graph, Budget.of(model.options))


def _by_how_much(verdict: Verdict, memory: Memory) -> str:
    """In the totals that the verdict's table shows."""
    limit = verdict.binding(memory)
    return (
        f"It needs {verdict.total(memory):,} bytes of {_MEMORY_NAMES[memory]}, "
        f"{-limit.margin:,} over the limit of {limit.name} ({verdict.allowed(memory):,})."
    )


def _advice(verdict: Verdict, memory: Memory) -> list[str]:
    limit = verdict.binding(memory)
    lines = []
    if memory == "ram" and verdict.deployable.peak_layer:
        lines.append(
            f"That is its smallest plan. The peak is at {verdict.deployable.peak_layer!r}: a smaller input, or fewer "
            "channels there, would lower it."
        )
    if memory == "ram" and verdict.deployable.layouts & PACKED_LAYOUTS:
        lines.append("Its weights are packed to save flash, and unpacking them takes some of that RAM.")
    if memory == "flash":
        lines += heaviest_layers(verdict)
    if limit.remedy:
        lines.append(limit.remedy)
    elif limit.is_flag:
        lines.append(f"Allow {limit.name} {limit.needed} or more.")
        if 0 < limit.available < 1024:
            lines[-1] += f" A plain number is bytes: did you mean {limit.available}K?"
    else:
        lines.append("`mcupack check` without --target lists the boards that it fits.")
    return lines


def _other_forms(model: Model, judge: Judge) -> list[str]:
    """A change of the model's options that is known to make it fit."""
    estimate = int8_estimate(model, judge)
    if estimate and estimate.fits:
        return [
            f"As int8 it would fit, in about {estimate.ram_bytes:,} bytes of RAM and {estimate.flash_bytes:,} of "
            "flash: give --calibration."
        ]
    plain = in_plain_int8(model, judge)
    if model.raised and plain and plain.fits:
        return [
            f"In plain int8 it would fit, but loses too much, with an output SQNR of {model.raised.int8_sqnr_db:.1f} "
            "dB. To accept that, give --activations int8."
        ]
    budget = Budget.of(model.options)
    if budget.optimize != "speed" and judge.assess(model.subject, replace(budget, optimize="speed")).fits:
        return ["It fits with --optimize speed."]
    if budget.keep_input and judge.assess(model.subject, replace(budget, keep_input=False)).fits:
        return ["It fits without --keep-input."]
    return []


def _whole_batches(model: Model) -> list[str]:
    return [
        f"The input {tensor.name!r} has the shape {tensor.shape}. {remedy}"
        for tensor in model.source.interface.inputs
        if (remedy := batch_remedy(tensor.shape))
    ]


def _ways_to_save_ram(model: Model, judge: Judge) -> list[str]:
    """Each flag that would do alone or, where neither would, both."""
    integer = with_integer_io(model, judge)
    stages = model.source.stages
    verdicts = {"--integer-io": integer, "--feed-rows": _fed_by_rows(model, judge, stages)}
    if integer and not any(verdict and verdict.fits for verdict in verdicts.values()):
        verdicts["--integer-io and --feed-rows"] = _fed_by_rows(model, judge, replace(stages, integer_io=True))
    return [
        f"With {flags} it would fit, in {verdict.ram_bytes:,} bytes of RAM."
        for flags, verdict in verdicts.items()
        if verdict and verdict.fits
    ]


def _fed_by_rows(model: Model, judge: Judge, stages: StageOptions) -> Verdict | None:
    """None where it is fed already, or cannot be."""
    if model.source.image or stages.feed_rows or model.options.keep_input:
        return None
    try:
        return judge.assess(model.source.graph_with(replace(stages, feed_rows=True)), Budget.of(model.options))
    except CannotFeed:
        return None
