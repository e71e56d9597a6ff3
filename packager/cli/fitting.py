"""Commands that plan a model for a target and need no board: check, pack, export, report and gate."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from packager.cli import flags
from packager.cli.command import command
from packager.cli.output import complain, echo, note, print_json, progress_bar, say, table

if TYPE_CHECKING:
    from packager.api import Alternative, BoardFit, Fit, Model, Written

_RECIPES_TARGET = "By default, the recipe's."


@command("check model.tflite", "check model.tflite --target nrf52840-dk --ram 64K")
@flags.models(*flags.PLANNING, *flags.PLACING)
@flags.target("By default, the recipe's, or else every board.")
@click.option(
    "--via",
    type=click.Choice(["loader", "export"], case_sensitive=False),
    default="loader",
    show_default=True,
    help="How the model gets to the board: loader is by `flash`, and export by `export`.",
)
@click.option("--with-loader", is_flag=True, help="With --via export: judge an export that holds the loader.")
def check(
    sources: list[flags.ModelFlags],
    target: str | None,
    via: Literal["loader", "export"],
    with_loader: bool,
    as_json: bool,
) -> int:
    """Say whether a model fits a board, to the byte.

    With --target, it shows the RAM and the flash that the model needs there, and what to try if that is too much.
    Without it, it gives a row for every board. No board has to be attached.
    """
    from packager import api

    models = [source.ready() for source in sources]
    if via == "export":
        sources[0].warn_unused("with --via export", *flags.PLACING)
    totals = _totals(sources)
    if target is None and not any(model.target for model in models):
        with progress_bar() as progress:
            boards = api.check_boards(models, via=via, with_loader=with_loader, progress=progress, **totals)
        return _show_boards(boards, as_json)
    fit = api.check(models, target, via=via, with_loader=with_loader, **totals)
    if as_json:
        print_json(fit)
    else:
        _print_fit(models, fit, via)
    note(fit.notes)
    if fit.refusal:
        complain(fit.refusal)
    return 0 if fit.fits else 1


def _totals(sources: list[flags.ModelFlags]) -> dict[str, Any]:
    """The flags that limit several models together."""
    return {name: sources[0].given.get(name) for name in ("ram", "flash")}


def _show_boards(boards: "list[BoardFit]", as_json: bool) -> int:
    fits = any(board.fits for board in boards)
    if as_json:
        print_json({"fits": fits, "boards": boards})
    else:
        headings = ["Board", "Fits", ">RAM", ">to spare", ">Flash", ">to spare", ">ms (estimate)", "Note"]
        table(headings, map(_board_row, boards))
    return 0 if fits else 1


def _board_row(board: "BoardFit") -> list[object]:
    sizes = (board.ram_total, board.ram_margin, board.flash_total, board.flash_margin)
    return [board.target, board.fits, *sizes, _time_text(board.milliseconds), board.note]


def _time_text(milliseconds: float | None) -> str | None:
    """With no more digits than it has."""
    return None if milliseconds is None else f"{milliseconds:,.10g}"


def _print_fit(models: "list[Model]", fit: "Fit", via: str) -> None:
    model = models[0]
    subject = model.name if len(models) == 1 else f"An export of {', '.join(each.name for each in models)}"
    say(f"{subject} {'fits' if fit.fits else 'does not fit'} {fit.target}, with its weights {fit.weights}.\n")
    ram_parts = _sum_text(arena=fit.ram.arena, stack=fit.ram.stack, other=fit.ram.other)
    flash_parts = _sum_text(image=fit.flash.image, runtime=fit.flash.runtime, other=fit.flash.other)
    table(
        ["Bytes", ">Needed", ">Budget", "Made of", "Budget set by"],
        [
            ("RAM", fit.ram.total, fit.ram.budget, ram_parts, fit.ram.limit),
            ("Flash", fit.flash.total, fit.flash.budget, flash_parts, fit.flash.limit),
        ],
    )
    if via == "loader" and fit.ram.other:  # only MicroPython has any, and there it is most of the total
        say("Other RAM is for mcupack's code, any weights that it reads, and a short program.")
    plans = []
    for goal, plan in fit.plans.items():
        mark = " (chosen)" if goal == model.options.optimize else ""
        plans.append((f"--optimize {goal}{mark}", plan))
    if fit.int8_estimate:
        plans.append(("as int8 (estimate)", fit.int8_estimate))
    if fit.plain_int8:
        plans.append(("--activations int8", fit.plain_int8))
    if fit.integer_io:
        plans.append(("--integer-io", fit.integer_io))
    say()
    _print_plans(plans, is_timed=fit.milliseconds is not None)
    peak = f"The peak is at {fit.peak_layer!r}. " if fit.peak_layer else ""
    say(f"\n{peak}Code and stack sizes hold for {fit.compiler}.")


def _print_plans(plans: "list[tuple[str, Alternative]]", is_timed: bool) -> None:
    """The table stays within 80 columns, so with both estimates it is a line below that calls them so."""
    speed_headings = [">Instructions", ">ms"] if is_timed else [">Instructions (estimate)"]
    rows = []
    for what, plan in plans:
        speed: list[object] = [plan.estimated_instructions]
        if is_timed:
            speed.append(_time_text(plan.milliseconds))
        rows.append([what, plan.ram_total, plan.flash_total, *speed, plan.streamed, plan.fits])
    table(["Plan", ">RAM", ">Flash", *speed_headings, "Streamed", "Fits"], rows)
    if is_timed:
        say("Instructions and milliseconds are estimates.")


def _sum_text(**parts: int) -> str:
    return " + ".join(f"{name} {size:,}" for name, size in parts.items() if size)


def print_written(written: "Written", as_json: bool) -> None:
    if as_json:
        print_json(written)
        return
    place = "" if written.address is None else f", for flash at {written.address:#010x}"
    say(f"Wrote {written.path} ({written.bytes:,} bytes{place}).")
    note(written.notes, err=False)  # they say what to do with the file, and so belong to the result


@command("pack model.tflite --target nrf52840-dk -o model.hex", "pack model.tflite -o planned.tflite")
@flags.model(*flags.PLANNING, "replace", "name")
@flags.target(_RECIPES_TARGET)
@flags.output("A .mpk, .bin, .hex, .uf2, .c, .romfs or .zip file; or .tflite, with a memory plan for TFLite Micro.")
def pack(source: flags.ModelFlags, target: str | None, output: Path, as_json: bool) -> None:
    """Write a model in the form that a board runs.

    That form is called an image. Use this where a programmer or an update of your own takes it to the board. Over a
    serial line, `flash` does it all.
    """
    from packager import api

    model = source.ready()
    suffix = output.suffix.lower()
    if suffix in (".mpk", ".tflite"):
        source.warn_unused(f"on a {suffix} file, which holds no name", "name")
    if suffix == ".tflite":
        if not model.options.shrink:
            source.warn_unused("on TFLite Micro's plan", *flags.SAVING_RAM, *flags.BUDGET, "replace")
        source.warn_unused("on a .tflite file, which holds only the network", "hop")
    written = api.pack(model, target, output)
    print_written(written, as_json)
    if written.address is not None and not as_json:
        say("It holds the model and no program, so the board also needs firmware that has the loader.")


@command(
    "export model.tflite --target nucleo-f401re -o firmware/model",
    "export kws.tflite model.tflite --target nano-33-ble --layout arduino -o libraries/models",
)
@flags.models(*flags.PLANNING, "name")
@flags.target(_RECIPES_TARGET)
@flags.output("The folder to write.")
@click.option(
    "--layout",
    type=click.Choice(["cmake", "arduino", "esp-idf", "zephyr"], case_sensitive=False),
    default="cmake",
    show_default=True,
    help="What you build with. cmake also suits a Makefile or an IDE, and arduino suits PlatformIO.",
)
@click.option("--with-loader", is_flag=True, help="Add the loader, so that the firmware takes updates over serial.")
def export(
    sources: list[flags.ModelFlags], target: str | None, output: Path, layout: Any, with_loader: bool, as_json: bool
) -> None:
    """Write C sources for your own firmware.

    The folder holds the runtime and one or more models, for CMake, Arduino, ESP-IDF or Zephyr. The command also prints
    a program that runs the model.
    """
    from packager import api

    models = [source.ready() for source in sources]
    written = api.export(models, target, output, layout=layout, with_loader=with_loader, **_totals(sources))
    if as_json:
        print_json(written)
        return
    say(f"Wrote {written.path} ({written.bytes:,} bytes of source code, which is not its size on the board).")
    note(written.notes, err=False)
    if written.snippet:
        echo(f"\nTo run it in your firmware:\n\n{written.snippet}")


@command("report model.tflite --target generic-m4 -o report.html")
@flags.model(*flags.PLANNING, "keep_state", "replace")
@flags.target(_RECIPES_TARGET)
@flags.output("The HTML file to write.")
@click.option(
    "--test", type=flags.FILE, multiple=True, help="Samples to measure the accuracy on. By default, the calibration's."
)
def report(source: flags.ModelFlags, target: str | None, output: Path, test: tuple[Path, ...], as_json: bool) -> None:
    """Write a page on where RAM, flash, time and accuracy go.

    It is one HTML file, and you get it whether or not the model fits. Labelled samples in --test add a confusion
    matrix.
    """
    from packager import api

    model = source.ready(test)
    with progress_bar() as progress:
        written = api.report(model, target, output, test=test or None, progress=progress)
    note(written.notes)
    print_written(written, as_json)


class _Percent(click.FloatRange):
    """With or without its sign."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = value.rstrip("% ") if isinstance(value, str) else value
        return super().convert(number, param, ctx)  # type: ignore[arg-type]


@command(
    "gate model.tflite --baseline figures.json --target generic-m4 --update",
    "gate model.tflite --baseline figures.json --markdown summary.md",
)
@flags.model(*flags.PLANNING, "replace")
@click.option("--baseline", type=flags.FILE, required=True, help="The file of saved figures.")
@click.option(
    "--target",
    "targets",
    metavar="BOARD",
    multiple=True,
    help=f"{flags.TARGET_HELP} By default, those in the baseline.",
)
@click.option(
    "--margin",
    type=_Percent(min=0),
    default=2.0,
    show_default=True,
    help="How much a figure may grow, in percent.",
)
@click.option("--update", is_flag=True, help="Save today's figures as the baseline.")
@click.option("--markdown", type=flags.FILE, help="Also write the comparison to this file.")
def gate(
    source: flags.ModelFlags,
    baseline: Path,
    targets: tuple[str, ...],
    margin: float,
    update: bool,
    markdown: Path | None,
    as_json: bool,
) -> int:
    """Fail if a model has become larger or slower.

    This is for CI. Save the RAM, the flash and the instructions once with --update, and commit that file. Later runs
    compare the model with it.
    """
    from packager import api

    result = api.gate(source.ready(), baseline, targets, margin=margin, update=update, markdown=markdown, check=False)
    note(result.notes)
    if as_json:
        print_json(result)
    else:
        rows = [(it.target, it.figure, it.before, it.now, it.change_text(), it.passed) for it in result.figures]
        table(["Target", "Figure", ">Baseline", ">Now", ">Change", "Passed"], rows)
    if update and not as_json:
        say(f"\nSaved these figures in {baseline}.")
    if result.failure:
        complain(result.failure)
    return 0 if result.passed else 1


COMMANDS = [check, pack, export, report, gate]
