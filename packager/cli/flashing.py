"""The commands that change what a board holds, and the one that shows it: flash, and the `board` group."""

from typing import TYPE_CHECKING

import click

from packager.cli import flags
from packager.cli.command import command
from packager.cli.output import echo, note, print_json, progress_bar, say, table
from packager.notes import Routine

if TYPE_CHECKING:
    from packager.api import Board


@command("flash model.tflite --port /dev/ttyACM0", "flash model.h5 --calibration samples.npy --port COM3")
@flags.model(*flags.PLANNING, *flags.PLACING, "name", "drop_labels")
@flags.port()
def flash(source: flags.ModelFlags, line: flags.PortFlags, as_json: bool) -> None:
    """Put a model on a board over a serial line.

    The board must run MicroPython, or the loader that `firmware` writes. The command checks that the model fits, sends
    it, tests it there, and prints a program that runs it.
    """
    model = source.ready()
    with line.connected(model) as connection, progress_bar() as progress:
        done = connection.flash(model, progress=progress)
    note(done.notes)
    if model.is_float:
        note([Routine("The model runs in float32. With --calibration it runs as int8, which is smaller and faster.")])
    if as_json:
        print_json(done)
        return
    whereabouts = "was already on" if done.unchanged else "is now on"
    if line.is_emulated:
        whereabouts = "ran on an emulated"
    say(f"{done.name} {whereabouts} {done.target}, verified and self-tested. {done.bytes_sent:,} bytes were sent.")
    subject = "It runs in float32, and" if model.is_float else "It"
    say(
        f"{subject} takes {done.ram.total:,} bytes of RAM and {done.flash.total:,} of flash, "
        f"with its weights {done.weights}."
    )
    if line.is_emulated:
        say("That board is thrown away now. `mcupack emulate` serves one that keeps its models.")
    echo(f"\nTo run it on the board:\n\n{done.snippet}")


@command("board info --port /dev/ttyACM0")
@flags.port()
def info(line: flags.PortFlags, as_json: bool) -> None:
    """Show what a board is and holds."""
    with line.connected() as connection:
        _print_info(connection, as_json)


@command("board rollback --port /dev/ttyACM0")
@flags.port()
def rollback(line: flags.PortFlags, as_json: bool) -> None:
    """Go back to the previous model."""
    with line.connected() as connection:
        connection.rollback()
        _print_info(connection, as_json)


@command("board remove --port /dev/ttyACM0 --name kws")
@flags.port()
@click.option("--name", help="Which model. The loader takes all of them off by default.")
def remove(line: flags.PortFlags, name: str | None, as_json: bool) -> None:
    """Take a model off a board."""
    with line.connected() as connection:
        connection.remove(name)
        _print_info(connection, as_json)


@click.group(commands=[info, rollback, remove], epilog="\b\nExample:\n  mcupack board info --port /dev/ttyACM0")
def board() -> None:
    """Look at a board, or change what it holds."""


def _print_info(connection: "Board", as_json: bool) -> None:
    found = connection.info()
    if as_json:
        print_json(found)
        return
    table([found.target_name, found.firmware], [(key.replace("_", " "), value) for key, value in found.details.items()])
    say()
    if found.models:
        rows = [(it.name, it.image_bytes, f"{it.checksum:08x}", it.active) for it in found.models]
        table(["Model", ">Bytes", "Checksum", "Active"], rows)
    else:
        say("It holds no model.")


COMMANDS = [flash, board]
