"""Commands that run a model and leave the board as they found it: run, validate and profile."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from packager.cli import answers, flags
from packager.cli.command import command
from packager.cli.output import complain, note, print_json, progress_bar, say, table
from packager.errors import InputError
from packager.files import refuse_to_overwrite

if TYPE_CHECKING:
    from packager.api import Board, Heard, LayerCost, Model, Profile, Validation


@contextmanager
def _board_with(model: "Model", source: flags.ModelFlags, line: flags.PortFlags) -> Iterator["Board"]:
    """A board that is ready to run the model."""
    if not line.is_emulated:
        source.warn_unused("here, since only `flash` changes a board", *flags.PLACING)
    with line.connected(model) as board:
        if line.is_emulated:  # a fresh emulated board has nothing to lose
            with progress_bar() as progress:
                flashed = board.flash(model, progress=progress)
            note(flashed.notes)
        else:
            with progress_bar() as progress:
                in_use = board.use(model, progress=progress)
            note(in_use.notes)
            if in_use.stored_as:
                reason = "on the board's own copy, which keeps the plan that it was flashed with"
                source.warn_unused(reason, "ram", "optimize", "keep_input")
        yield board


@command("run model.tflite --input samples.npz", "run model.tflite --input samples.csv --port emu -o results.csv")
@flags.model(*flags.PLANNING, *flags.PLACING, "keep_state")
@click.option(
    "--input", "samples", type=flags.FILE, multiple=True, required=True, help=f"Samples: {flags.SAMPLES_HELP}"
)
@click.option(
    "-o", "--output", type=flags.FILE, help="A .csv file for the table that is printed, or .npz for output_0, ..."
)
@flags.port(required=False)
def run(
    source: flags.ModelFlags, samples: tuple[Path, ...], output: Path | None, line: flags.PortFlags, as_json: bool
) -> None:
    """Run samples on this computer, or on a board.

    Without --port they run here, and a quantized model gives the board's results to the bit. What a board stores is
    left as it is.
    """
    from packager import api

    suffix = output.suffix.lower() if output else None
    if suffix not in (None, ".csv", ".npz"):
        raise click.BadParameter("End the name in .csv or .npz.", param_hint="--output")
    if suffix == ".npz" and not as_json:
        source.warn_unused("on a .npz file", "labels")
    model = source.ready(samples)
    if output and suffix == ".csv":
        _keep_results_apart(output, [*samples, *model.files])
    loaded = api.load_samples(model, samples, answers=False)
    note([*loaded.notes, *api.state_notes(model, loaded)])
    facts: dict[str, Any] = {"samples": loaded.count}

    if line.port is None:
        if model.options.shrink:
            model = source.shrunk(model, line.target)
        elif line.target:
            api.check(model, line.target).require()
        else:
            source.warn_unused("without --target or --port", *flags.BUDGET, *flags.PLACING)
        with progress_bar() as progress:
            results = api.run(model, loaded, progress=progress)
    else:
        with _board_with(model, source, line) as board:
            with progress_bar() as progress:
                results = board.run(loaded, progress=progress)
            model = board.model  # which has the labels of the board's own copy
            if as_json and line.is_emulated:
                counted = board.profile(loaded)
                facts.update(
                    instructions=counted.instructions,
                    cycles=counted.cycles,
                    flash_misses=counted.flash_misses,
                    stack_used=counted.stack_used,
                )

    heard = api.heard(model, loaded, results)
    if heard is not None:
        facts["heard"] = [dataclasses.asdict(each) for each in heard]
    if as_json:
        facts |= answers.as_json(model, loaded, results)
    if output and suffix == ".csv":
        answers.save_csv(model, loaded, results, with_classes=heard is None, path=output)
    elif output:
        api.save_outputs(results, output)
    if output and as_json:
        print_json(facts, path=str(output))
    elif output:
        say(f"Wrote {loaded.count:,} samples' outputs to {output}.")
    elif as_json:
        print_json(facts, outputs=[values.tolist() for values in api.real_values(model, results)])
    else:
        answers.print_results(model, loaded, results, with_classes=heard is None)
    if heard is not None and not as_json:
        _print_heard(heard)


def _keep_results_apart(output: Path, inputs: list[Path]) -> None:
    """In a folder of samples, a CSV file of results would replace a recording, or be taken for one next time."""
    refuse_to_overwrite(output, inputs)
    folders_above = {*output.resolve().parents, *(output.parent.resolve() / output.name).parents}
    for folder in inputs:
        if folder.resolve() in folders_above:
            raise InputError(f"{output} would lie among the samples in {folder}. Write it outside that folder.")


def _print_heard(heard: "list[Heard]") -> None:
    for each in heard:
        say(f"Heard {each.word!r} at {each.seconds:.2f} s in {each.recording}.")
    if not heard:
        say("The wake word was not heard.")


class _Share(click.FloatRange):
    """Accuracies are printed in percent, so people type them so."""

    def fail(self, message: str, param: click.Parameter | None = None, ctx: click.Context | None = None) -> NoReturn:
        super().fail("Give a share from 0 to 1, such as 0.95 for 95%.", param, ctx)


@command("validate model.tflite --port emu --target generic-m4 --input test.npz --min-accuracy 0.9")
@flags.model(*flags.PLANNING, *flags.PLACING, "keep_state")
@flags.port()
@click.option(
    "--input",
    "samples",
    type=flags.FILE,
    multiple=True,
    help=f"Samples: {flags.SAMPLES_HELP} By default, random and extreme ones.",
)
@click.option("--min-accuracy", type=_Share(0, 1), help="Fail under this accuracy on labelled samples, such as 0.95.")
@click.option("--max-error", type=click.FloatRange(min=0), help="For predicted values: fail over this mean error.")
@click.option("--tolerance", type=click.FloatRange(min=0), help="How far from the expected outputs is still right.")
def validate(
    source: flags.ModelFlags,
    line: flags.PortFlags,
    samples: tuple[Path, ...],
    min_accuracy: float | None,
    max_error: float | None,
    tolerance: float | None,
    as_json: bool,
) -> int:
    """Check that a board gives the right results.

    The board's results are compared with this computer's, and with any output_0, ... among the samples. Labelled
    samples also give the accuracy, or the mean error of a model that predicts values.
    """
    from packager import api

    if not samples:
        source.warn_unused("without --input", "labels", *flags.SCORING)
    model = source.ready(samples)
    loaded = api.load_samples(model, samples) if samples else None
    with _board_with(model, source, line) as board, progress_bar() as progress:
        result = board.validate(
            loaded, min_accuracy=min_accuracy, max_error=max_error, tolerance=tolerance, check=False, progress=progress
        )
    note(result.notes)
    if as_json:
        print_json(result)
    elif result.passed:
        _print_success(result)
    if result.failure:
        complain(result.failure)
    return 0 if result.passed else 1


def _print_success(result: "Validation") -> None:
    names = {"reference": "the reference", "expected": "the expected outputs"}
    peers = " and ".join(names[peer] for peer in result.compared_with)
    say(f"All {result.samples:,} samples match {peers}." if peers else f"All {result.samples:,} samples ran.")
    if result.accuracy is not None:
        say(f"The accuracy on the board is {result.accuracy:.2%}.")
    if result.mean_error is not None:
        say(f"The mean absolute error on the board is {result.mean_error:.4g}.")


@command("profile model.tflite --port emu --target generic-m4")
@flags.model(*flags.PLANNING, *flags.PLACING)
@flags.port()
def profile(source: flags.ModelFlags, line: flags.PortFlags, as_json: bool) -> None:
    """Show the time and the RAM that each layer takes.

    A real board times each layer. With --port emu, instructions are counted instead.
    """
    with _board_with(source.ready(), source, line) as board:
        found = board.profile()
    if as_json:
        print_json(found)
        return
    headings = ["Layer", "Kind", ">MACs", f">{_cost_heading(found)}", ">Share", ">Live RAM"]
    rows = [[it.name, it.kind, it.macs or None, _cost(it), f"{it.share:.1%}", it.live_bytes] for it in found.layers]
    if found.flash_misses:
        headings += [">Cycles", ">Flash misses"]
        rows = [[*row, it.cycles, it.flash_misses] for row, it in zip(rows, found.layers, strict=True)]
    table(headings, rows)
    say(f"\n{_profile_sentence(found)}")


def _cost_heading(found: "Profile") -> str:
    if found.instructions is not None:
        return "Instructions"
    return "Microseconds" if found.estimated_instructions is None else "Instructions (estimate)"


def _cost(layer: "LayerCost") -> int | None:
    if layer.seconds is not None:
        return round(layer.seconds * 1e6)
    return layer.estimated_instructions if layer.instructions is None else layer.instructions


def _profile_sentence(found: "Profile") -> str:
    parts = []
    if found.instructions is not None:
        parts.append(f"{found.instructions:,} instructions")
    if found.estimated_instructions is not None:
        parts.append(f"about {found.estimated_instructions:,} instructions (the planner's estimate for this board)")
    if found.cycles:
        misses = f" with {found.flash_misses:,} waits for flash" if found.flash_misses else ""
        parts.append(f"an estimated {found.cycles:,} cycles{misses}")
    if found.seconds is not None:
        how = "an estimate from that and the clock" if found.seconds_is_estimate else "by the board's own timer"
        parts.append(f"{found.seconds * 1e3:,.2f} ms ({how})")
    sentence = f"One inference takes {', '.join(parts)}."
    if found.stack_used:
        sentence += f" It used {found.stack_used:,} bytes of stack."
    return sentence


COMMANDS = [run, validate, profile]
