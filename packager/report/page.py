"""Gathers what the report shows, a section at a time."""

from contextlib import suppress
from dataclasses import replace

from packager.board.profiling import count_in_emulator
from packager.deploy.ways import serial_way
from packager.errors import DeviceError
from packager.fit.assessment import assess
from packager.fit.summary import Fit, summarise
from packager.fit.survey import BoardFit, survey
from packager.fit.verdict import Budget
from packager.image.deployable import Deployable
from packager.measure.profile import Profile, estimated_profile
from packager.model.model import Model
from packager.model.samples import SamplesLike
from packager.plan.plan import Plan
from packager.plan.planner import planner_for
from packager.progress import Progress
from packager.quantize.findings import Evaluation
from packager.report import charts
from packager.report.markup import Markup, bar, element, page, section, table
from packager.report.shrinking import shrinking_section
from packager.target.catalog import builtin_targets
from packager.target.model import Target


def report_page(
    model: Model, target: Target, evaluation: Evaluation | None, test: SamplesLike | None, progress: Progress
) -> bytes:
    way = serial_way(target)
    fit = summarise(model, way)
    deployable = assess(model, way).deployable
    plan = deployable.plan  # a packed image holds no tensor names and no other plans to show
    profile = _profile(model, target, deployable, fit)

    sections = [_verdict(fit, model.notes)]
    if plan:
        sections.append(_arena(plan))
    sections.append(_flash_map(fit, deployable, target))
    if profile:
        sections.append(_layers(profile))
    if plan:
        sections.append(_trade_off(model, plan))
    if model.shrunk:
        sections.append(shrinking_section(model, way, test, progress))
    if evaluation:
        sections.append(_quantization(evaluation))
    # --ram and --flash describe the user's own board, so the others are judged without them.
    budget = Budget(optimize=model.options.optimize, replace=model.options.replace, keep_input=model.options.keep_input)
    sections.append(_boards(survey(model.subject, [serial_way(it) for it in builtin_targets()], budget, progress)))
    return page(f"{model.name} on {target.name}", *sections)


def _profile(model: Model, target: Target, deployable: Deployable, fit: Fit) -> Profile | None:
    """Counted where an emulator can run this target's code, and otherwise estimated. The page says which."""
    if fit.fits:
        with suppress(DeviceError):
            if counted := count_in_emulator(model, target):
                return counted
    return None if deployable.cost is None else estimated_profile(deployable, target.clock_hz)


def _verdict(fit: Fit, notes: list[str]) -> Markup:
    ram_parts = f"arena {fit.ram.arena:,}, stack {fit.ram.stack:,}, other {fit.ram.other:,}"
    flash_parts = f"image {fit.flash.image:,}, runtime {fit.flash.runtime:,}, other {fit.flash.other:,}"
    rows = [
        ("RAM", fit.ram.total, fit.ram.budget, ram_parts, fit.ram.limit),
        ("Flash", fit.flash.total, fit.flash.budget, flash_parts, fit.flash.limit),
    ]
    return section(
        "Verdict",
        element("p", fit.refusal or f"It fits, with its weights {fit.weights}.", class_="good" if fit else "bad"),
        table(["Bytes", ">Needed", ">Budget", "Made of", "Budget set by"], rows),
        *(element("p", text) for text in (f"Code and stack sizes hold for {fit.compiler}.", *notes, *fit.notes)),
    )


def _arena(plan: Plan) -> Markup:
    explanation = (
        "Each box is a buffer, from the first layer that needs it to the last. Where boxes overlap, a layer writes "
        "over input that it has finished with. Layers joined by rings run in turn, a few rows each."
    )
    legend = charts.legend(
        interface="input or output", whole="whole tensor", ring="ring of rows", scratch="scratch", state="state"
    )
    return section("The arena over time", element("p", explanation), charts.arena_chart(plan), legend)


def _trade_off(model: Model, plan: Plan) -> Markup:
    request = replace(Budget.of(model.options).request(), packing=plan.request.packing)
    planner = planner_for(model.source.graph, plan.isa, request)
    return section(
        "RAM against speed",
        element("p", "Each dot is a plan, and the red one is chosen. A lower --ram moves the choice to the left."),
        charts.trade_chart(planner.trade_off(), plan),
    )


def _flash_map(fit: Fit, deployable: Deployable, target: Target) -> Markup:
    flash = fit.flash
    constant_bytes = sum(layer.constant_bytes for layer in deployable.layers)
    head_bytes = flash.image - constant_bytes
    parts = [("runtime", "Runtime", flash.runtime), ("other", "Other", flash.other), ("head", "Head", head_bytes)]
    parts += [("constants", f"Constants of {layer.name}", layer.constant_bytes) for layer in deployable.layers]
    legend = {
        "runtime": f"runtime, {flash.runtime:,}",
        "head": f"the image's head, {head_bytes:,}",
        "constants": f"each layer's constants, {constant_bytes:,}",
    }
    if flash.other:
        legend["other"] = f"other, {flash.other:,}"
    children = [charts.flash_chart(parts), charts.legend(**legend), _flash_by_layer(deployable)]
    if regions := serial_way(target).flash_regions():
        rows = [(name, str(region), region.size) for name, region in regions]
        children.append(table(["The board's flash", "Addresses", ">Bytes"], rows))
    return section("Flash map", *children)


def _flash_by_layer(deployable: Deployable) -> Markup:
    layers = [layer for layer in deployable.layers if layer.constant_bytes]
    most = max((layer.constant_bytes for layer in layers), default=1)
    rows = [(it.name, it.kind, it.constant_bytes, it.codec or "", bar(it.constant_bytes / most)) for it in layers]
    return table(["Layer", "Kind", ">Flash", "Packed as", ""], rows)


def _layers(profile: Profile) -> Markup:
    if profile.instructions is None:
        total = f"{profile.estimated_instructions:,} instructions, the planner's estimate"
    else:
        total = f"{profile.instructions:,} instructions, counted in an emulator"
    largest_share = max((layer.share for layer in profile.layers), default=1)
    rows = [
        (
            layer.name,
            layer.kind,
            layer.macs or None,
            layer.live_bytes,
            layer.instructions or layer.estimated_instructions,
            f"{layer.share:.1%}",
            bar(layer.share / largest_share),
        )
        for layer in profile.layers
    ]
    return section(
        "Each layer's cost",
        element("p", f"One inference takes {total}."),
        table(["Layer", "Kind", ">MACs", ">Live RAM", ">Instructions", ">Share", ""], rows),
    )


def _quantization(found: Evaluation) -> Markup:
    facts = [f"On {found.samples:,} samples, the output's SQNR is {found.output_sqnr_db:.1f} dB."]
    if found.float_accuracy is not None and found.int8_accuracy is not None:
        facts.append(f"The accuracy goes from {found.float_accuracy:.2%} to {found.int8_accuracy:.2%}.")
    if found.float_mean_error is not None and found.int8_mean_error is not None:
        facts.append(f"The mean absolute error goes from {found.float_mean_error:.4g} to {found.int8_mean_error:.4g}.")
    most = max([1, *(layer.loss_db for layer in found.layers)])
    return section(
        "Quantization error",
        element("p", " ".join([*facts, *found.notes])),
        table(
            ["Layer", "Kind", ">SQNR after it", ">Loss", ""],
            [
                (it.name, it.kind, f"{it.sqnr_db:.1f} dB", f"{it.loss_db:.1f} dB", bar(it.loss_db / most))
                for it in found.layers
            ],
        ),
    )


def _boards(boards: list[BoardFit]) -> Markup:
    rows = [
        (it.target, it.fits, it.ram_total, it.ram_margin, it.flash_total, it.flash_margin, it.note) for it in boards
    ]
    return section("Boards", table(["Board", "Fits", ">RAM", ">to spare", ">Flash", ">to spare", "Note"], rows))
