"""Commands that run a model on a board, real or emulated: flash, run, validate and profile."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from packager.cli import options
from packager.cli.output import complain, echo, note, print_json, progress_bar, say, table, warn_unused

if TYPE_CHECKING:
    from packager.api import Board, Model, Profile
    from packager.graph.model import Array

_SAMPLES_HELP = "Samples: .npy, .npz (input_0, ... or x), CSV or a folder of images."
_MOST_VALUES_SHOWN = 64


@contextmanager
def _holding(
    model: "Model", link: options.PortFlags, limits: options.BudgetFlags, replace: bool, romfs: bool
) -> Iterator["Board"]:
    """The board, flashed first if it holds another model."""
    from packager.api.board import ANY_NAME

    with link.connected(limits["ram"], romfs) as board:
        with progress_bar() as progress:
            notes = board.flash(model, **limits, name=ANY_NAME, replace=replace, romfs=romfs, progress=progress).notes
        note(notes)
        yield board


@options.command("flash model.tflite --port /dev/ttyACM0", "flash model.h5 --calibration samples.npy --port COM3")
@options.model()
@options.port()
@options.budget
@options.name
@options.labels
@options.replace
@options.romfs
def flash(
    source: options.ModelFlags,
    link: options.PortFlags,
    limits: options.BudgetFlags,
    name: str | None,
    labels: Path | None,
    replace: bool,
    romfs: bool,
    as_json: bool,
) -> None:
    """Check, pack, push, verify and self-test a model."""
    from packager.api.model import source_of

    model = source.ready()
    with link.connected(limits["ram"], romfs) as board, progress_bar() as progress:
        done = board.flash(model, **limits, name=name, labels=labels, replace=replace, romfs=romfs, progress=progress)
    note(done.notes)
    if source_of(model).is_float:
        note(["The model runs in float32. With --calibration it runs as int8, which is smaller and faster."])
    if as_json:
        print_json(done)
        return
    verb = "was already on" if done.unchanged else "is now on"
    say(f"{done.name} {verb} {done.target}, verified and self-tested. {done.bytes_sent:,} bytes were sent.")
    say(f"It takes {done.ram.total:,} bytes of RAM and {done.flash.total:,} of flash, with its weights {done.weights}.")
    if done.snippet:
        echo(f"\nTo run it on the board:\n\n{done.snippet}")


@options.command("run model.tflite --input samples.npz", "run model.tflite --input samples.csv --port emu -o out.npz")
@options.model()
@click.option("--input", "samples", type=options.FILE, required=True, help=_SAMPLES_HELP)
@click.option("-o", "--output", type=options.FILE, help="A .npz file for output_0, ... By default they are printed.")
@options.keep_state
@options.labels
@options.port(required=False)
@options.budget
@options.replace
@options.romfs
def run(
    source: options.ModelFlags,
    samples: Path,
    output: Path | None,
    keep_state: bool,
    labels: Path | None,
    link: options.PortFlags,
    limits: options.BudgetFlags,
    replace: bool,
    romfs: bool,
    as_json: bool,
) -> None:
    """Run samples in the reference or, with --port, on a board."""
    from packager import api
    from packager.api.running import as_inputs

    if output and output.suffix.lower() != ".npz":
        raise click.BadParameter("End the name in .npz.", param_hint="--output")
    warn_unused("with --output or --json", labels=labels if output or as_json else None)
    model = source.ready(samples)
    names, loaded = _class_names(model, labels), as_inputs(samples, model, source.image_scale)
    note(loaded.notes)
    facts: dict[str, Any] = {"samples": loaded.count, "notes": model.notes + loaded.notes}
    if link.port is None:
        if link.target:
            api.check(model, link.target, **limits, replace=replace, romfs=romfs).require()
        else:
            asked = {**limits, "optimize": limits["optimize"] != "speed"}
            warn_unused("without --target or --port", **asked, replace=replace, romfs=romfs)
        with progress_bar() as progress:
            results = api.run(model, loaded, keep_state=keep_state, progress=progress)
    else:
        with _holding(model, link, limits, replace, romfs) as board:
            with progress_bar() as progress:
                results = board.run(loaded, keep_state=keep_state, progress=progress)
            if as_json and link.port == "emu":
                counted = board.profile(loaded)
                facts |= {
                    "instructions": counted.instructions,
                    "cycles": counted.cycles,
                    "stack_used": counted.stack_used,
                }
    if output:
        _save(output, results)
        print_json(facts, path=str(output)) if as_json else say(f"Wrote {loaded.count:,} samples' outputs to {output}.")
    elif as_json:
        print_json(facts, outputs=[values.tolist() for values in _real(model, results)])
    else:
        _print_outputs(model, _real(model, results), names)


def _class_names(model: "Model", labels: Path | None) -> list[str]:
    from packager.samples.labels import read_labels

    names = read_labels(labels) if labels else []
    if names and all(math.prod(port.shape) != len(names) for port in model.outputs):
        raise click.BadParameter(f"It names {len(names)} classes, and no output has as many.", param_hint="--labels")
    return names


def _save(path: Path, results: "list[Array]") -> None:
    import numpy as np

    from packager.files import write_whole

    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **{f"output_{index}": values for index, values in enumerate(results)})
    write_whole(path, content.getvalue())


def _real(model: "Model", results: "list[Array]") -> "list[Array]":
    return [
        values if port.scale is None else (values.astype(float) - (port.zero_point or 0)) * port.scale
        for port, values in zip(model.outputs, results, strict=True)
    ]


def _print_outputs(model: "Model", results: "list[Array]", names: list[str]) -> None:
    for port, values in zip(model.outputs, results, strict=True):
        say(f"{port.name}:")
        for sample, row in enumerate(values.reshape(len(values), -1)):
            shown = " ".join(f"{value:.4g}" for value in row[:_MOST_VALUES_SHOWN].tolist())
            rest = f" ... (--output saves all {len(row):,})" if len(row) > _MOST_VALUES_SHOWN else ""
            label = f"{names[row.argmax()]:<{max(map(len, names))}}  " if len(names) == len(row) else ""
            say(f"{sample:>4}  {label}{shown}{rest}")


@options.command("validate model.tflite --port emu --target generic-m4 --input test.npz --min-accuracy 0.9")
@options.model()
@options.port()
@click.option("--input", "samples", type=options.FILE, help=f"{_SAMPLES_HELP} By default, random and extreme ones.")
@click.option("--min-accuracy", type=click.FloatRange(0, 1), help="Fail under this accuracy on labelled samples.")
@click.option("--tolerance", type=click.FloatRange(min=0), help="How far from the expected outputs is still right.")
@options.keep_state
@options.labels
@options.budget
@options.replace
@options.romfs
def validate(
    source: options.ModelFlags,
    link: options.PortFlags,
    samples: Path | None,
    min_accuracy: float | None,
    tolerance: float | None,
    keep_state: bool,
    labels: Path | None,
    limits: options.BudgetFlags,
    replace: bool,
    romfs: bool,
    as_json: bool,
) -> int:
    """Compare a board with the reference and with expected outputs."""
    from packager.api.running import as_samples

    warn_unused("without --input", labels=None if samples else labels)
    model = source.ready(samples)
    loaded = as_samples(samples, model, source.image_scale, labels) if samples else None
    with _holding(model, link, limits, replace, romfs) as board, progress_bar() as progress:
        result = board.validate(
            loaded,
            keep_state=keep_state,
            min_accuracy=min_accuracy,
            tolerance=tolerance,
            check=False,
            progress=progress,
        )
    note(result.notes)
    if as_json:
        print_json(result)
    elif result.passed:
        peers = " and ".join(f"the {peer}{' outputs' * (peer == 'expected')}" for peer in result.compared_with)
        say(f"All {result.samples:,} samples " + (f"match {peers}." if peers else "ran."))
        say(f"The accuracy on the board is {result.accuracy:.2%}.") if result.accuracy is not None else None
    if result.failure:
        complain(result.failure)
    return int(not result.passed)


@options.command("profile model.tflite --port emu --target generic-m4")
@options.model()
@options.port()
@options.budget
@options.replace
@options.romfs
def profile(
    source: options.ModelFlags,
    link: options.PortFlags,
    limits: options.BudgetFlags,
    replace: bool,
    romfs: bool,
    as_json: bool,
) -> None:
    """Show what each layer costs."""
    model = source.ready()
    with _holding(model, link, limits, replace, romfs) as board:
        found = board.profile()
    print_json(found) if as_json else _print_profile(found)


def _print_profile(found: "Profile") -> None:
    counted = found.instructions is not None
    table(
        ["Layer", "Kind", ">MACs", ">Instructions" if counted else ">Microseconds", ">Share", ">Live RAM"],
        [
            (
                it.name,
                it.kind,
                it.macs or None,
                it.instructions or round((it.seconds or 0) * 1e6),
                f"{it.share:.1%}",
                it.live_bytes,
            )
            for it in found.layers
        ],
    )
    parts = [f"{found.instructions:,} instructions"] if counted else []
    parts += [f"an estimated {found.cycles:,} cycles"] if found.cycles else []
    if found.seconds is not None:
        how = "an estimate from the count and the clock" if counted else "by the board's own timer"
        parts.append(f"{found.seconds * 1e3:,.2f} ms ({how})")
    stack = f" It used {found.stack_used:,} bytes of stack." if found.stack_used else ""
    say(f"\nOne inference takes {', '.join(parts)}.{stack}")


COMMANDS = [flash, run, validate, profile]
