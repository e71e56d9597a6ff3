"""Runs the programs that `flash` and `export` print, as they stand. Each returns what the program printed."""

import subprocess

from packager import api
from tests.support.host import driver_objects
from tests.support.micropython import Board
from tests.support.outside import require_program

_FLAGS = ("-std=c99", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined")


def printed_on_micropython(model, **options):
    with Board() as board:
        with api.connect(board.port_name) as connection:
            program = connection.flash(model, **options).snippet
        with board.program() as run:
            return run(program)


def printed_by_export(model, folder, **options):
    """On this machine, whose portable kernels run any core's image."""
    (folder / "main.c").write_text(api.export(model, "generic-m4", folder / "out", **options).snippet, "utf-8")
    sources = [folder / "main.c", *(folder / "out").glob("*_image.c"), *driver_objects()[1:]]
    subprocess.run(
        [require_program("gcc"), *_FLAGS, f"-I{folder / 'out'}", *sources, "-o", folder / "main"], check=True
    )
    return subprocess.run([folder / "main"], capture_output=True, text=True, check=True, timeout=60).stdout
