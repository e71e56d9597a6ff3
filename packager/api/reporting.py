"""Gathers what the HTML report shows."""

from contextlib import suppress

from packager.api.arguments import PathLike, Size, as_path
from packager.api.board import connect
from packager.api.checking import Fit, check
from packager.api.model import Model, ModelLike, as_model, source_of
from packager.api.packing import Written
from packager.api.planning import TargetLike, as_target, assess, budget_of
from packager.api.survey import BoardFit, survey
from packager.errors import DeviceError, InputError
from packager.files import write_whole
from packager.fit.verdict import Budget, Optimize
from packager.image.reader import Image
from packager.image.writer import constant_sizes
from packager.measure.profile import LayerCost, estimated_layers
from packager.model.source import Source
from packager.plan.plan import Plan
from packager.plan.planner import planner_for
from packager.progress import Progress, silent
from packager.quantize.findings import Evaluation
from packager.report import charts
from packager.report.markup import Markup, bar, element, page, section, table
from packager.target.model import Target


def report(
    model: ModelLike,
    target: TargetLike,
    output: PathLike,
    *,
    ram: Size = None,
    flash: Size = None,
    optimize: Optimize = "speed",
    replace: bool = False,
    evaluation: Evaluation | None = None,
    progress: Progress = silent,
) -> Written:
    """Writes one self-contained HTML page, whether or not the model fits. `evaluation` comes from `evaluate`."""
    model, board, path = as_model(model), as_target(target), as_path(output, "the output")
    budget = budget_of(ram, flash, optimize, replace)
    if not isinstance(evaluation, Evaluation | None):
        raise InputError("Give as `evaluation` what `evaluate` returned.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"End the name {path.name!r} in .html.")
    source = source_of(model)
    plan = assess(source.image or source.graph, board, budget).plan
    fit = check(model, board, ram=ram, flash=flash, optimize=optimize, replace=replace)
    layers = _counted_layers(model, board, budget) if fit else None
    if isinstance(plan, Plan):
        details = [
            _arena(plan),
            _flash_map(fit, plan, board),
            _layers(layers or estimated_layers(plan), bool(layers)),
            _trade_off(source, plan),
        ]
    else:  # an image holds no names and no other plans
        details = [_flash_map(fit, plan, board), *([_layers(layers, True)] if layers else [])]
    content = page(
        f"{model.name} on {board.name}",
        _verdict(fit, model.notes),
        *details,
        *([_quantization(evaluation)] if evaluation else []),
        _boards(survey(source, Budget(optimize=optimize, replace=replace), progress)),
    )
    write_whole(path, content)
    return Written(str(path), len(content), None, [])


def _verdict(fit: Fit, notes: list[str]) -> Markup:
    ram, flash = fit.ram, fit.flash
    rows = [
        ("RAM", ram.total, ram.budget, f"arena {ram.arena:,}, stack {ram.stack:,}, other {ram.other:,}", ram.limit),
        (
            "Flash",
            flash.total,
            flash.budget,
            f"image {flash.image:,}, runtime {flash.runtime:,}, other {flash.other:,}",
            flash.limit,
        ),
    ]
    return section(
        "Verdict",
        element("p", fit.refusal or f"It fits, with its weights {fit.weights}.", class_="good" if fit else "bad"),
        table(["Bytes", ">Needed", ">Budget", "Made of", "Budget set by"], rows),
        *(element("p", text) for text in (f"Code and stack sizes hold for {fit.compiler}.", *notes, *fit.notes)),
    )


def _arena(plan: Plan) -> Markup:
    text = "Each box is a buffer, from the first layer that needs it to the last. Where boxes overlap, a layer writes "
    return section(
        "The arena over time",
        element(
            "p", text + "over input that it has finished with. Layers joined by rings run in turn, a few rows each."
        ),
        charts.arena_chart(plan),
        charts.legend(
            port="input or output", whole="whole tensor", ring="ring of rows", scratch="scratch", state="state"
        ),
    )


def _trade_off(source: Source, plan: Plan) -> Markup:
    return section(
        "RAM against speed",
        element("p", "Each dot is a plan, and the red one is chosen. A lower --ram moves the choice to the left."),
        charts.trade_chart(planner_for(source.graph, plan.isa).trade_off(), plan),
    )


def _flash_map(fit: Fit, plan: Plan | Image, target: Target) -> Markup:
    if isinstance(plan, Plan):
        sizes = zip(plan.layers, constant_sizes(plan, target.alignment), strict=True)
        constants = [("constants", f"Constants of {planned.layer.name}", size) for planned, size in sizes]
    else:
        constants = [("constants", "Constants", len(plan.data) - plan.head_bytes)]
    weights = sum(size for *_, size in constants)
    head, flash = fit.flash.image - weights, fit.flash
    parts = [("runtime", "Runtime", flash.runtime), ("other", "Other", flash.other), ("head", "Head", head), *constants]
    keys = {"runtime": f"runtime, {flash.runtime:,}", "head": f"the image's head, {head:,}"}
    keys |= {"constants": f"each layer's constants, {weights:,}"} | (
        {"other": f"other, {flash.other:,}"} if flash.other else {}
    )
    children = [charts.flash_chart(parts), charts.legend(**keys)]
    if memory := target.bare_metal:
        regions = [
            ("Loader or your firmware", memory.loader),
            ("First slot", memory.slots[0]),
            ("Second slot", memory.slots[1]),
        ]
        regions += [(f"Reserved: {region.name}", region) for region in memory.flash.reserved]
        rows = [(name, str(region), region.size) for name, region in sorted(regions, key=lambda it: it[1].start)]
        children.append(table(["The board's flash", "Addresses", ">Bytes"], rows))
    return section("Flash map", *children)


def _counted_layers(model: Model, target: Target, budget: Budget) -> list[LayerCost] | None:
    """None where this target's own code cannot be run here."""
    if target.bare_metal:
        with suppress(DeviceError), connect("emu", target) as board:
            board.flash(model, ram=budget.ram, flash=budget.flash, optimize=budget.optimize, replace=budget.replace)
            return board.profile().layers
    return None


def _layers(layers: list[LayerCost], counted: bool) -> Markup:
    most = max((layer.share for layer in layers), default=1)
    how = "counted in an emulator" if counted else "the planner's estimate"
    return section(
        "Each layer's cost",
        element("p", f"One inference takes {sum(it.instructions or 0 for it in layers):,} instructions, {how}."),
        table(
            ["Layer", "Kind", ">MACs", ">Live RAM", ">Instructions", ">Share", ""],
            [
                (
                    it.name,
                    it.kind,
                    it.macs or None,
                    it.live_bytes,
                    it.instructions,
                    f"{it.share:.1%}",
                    bar(it.share / most),
                )
                for it in layers
            ],
        ),
    )


def _quantization(found: Evaluation) -> Markup:
    facts = [f"On {found.samples:,} samples, the output's SQNR is {found.output_sqnr_db:.1f} dB."]
    if found.float_accuracy is not None and found.int8_accuracy is not None:
        facts.append(f"The accuracy goes from {found.float_accuracy:.2%} to {found.int8_accuracy:.2%}.")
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
