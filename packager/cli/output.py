"""Printing: results on stdout, everything else on stderr. Names from a model are never taken as markup."""

import dataclasses
import json
import math
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from packager.notes import is_loud
from packager.progress import Progress, silent

_LEAST_TEXT_WIDTH = 12


def printable(text: str) -> str:
    """Without the control characters by which a name could steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def echo(text: str, err: bool = False) -> None:
    """A reader that has gone, such as `head`, changes neither the job nor its exit status."""
    try:
        click.echo(text, err=err)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())


def say(text: str = "", err: bool = False) -> None:
    """Breaks lines between words to suit a terminal, and leaves them whole for a pipe."""
    lines = printable(text).split("\n")
    if (sys.stderr if err else sys.stdout).isatty():
        width = shutil.get_terminal_size().columns
        lines = [textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) for line in lines]
    echo("\n".join(lines), err=err)


def complain(message: str) -> None:
    say(f"Error: {message}", err=True)


@dataclasses.dataclass
class Notebook:
    """Every note of the command that is running. It is the object of click's context."""

    is_verbose: bool
    notes: list[str] = dataclasses.field(default_factory=list)


def _notebook() -> Notebook:
    notebook: Notebook = click.get_current_context().obj
    return notebook


def note(notes: Iterable[str], err: bool = True) -> None:
    """Keeps each for JSON, and prints it once if it is loud or the command is verbose."""
    notebook = _notebook()
    for text in notes:
        if text in notebook.notes:
            continue
        notebook.notes.append(text)
        if is_loud(text) or notebook.is_verbose:
            say(text, err=err)


def print_json(result: Any, **more: Any) -> None:
    """Its `notes` are the result's own, and all that the command has had so far."""
    fields = dataclasses.asdict(result) if dataclasses.is_dataclass(result) and not isinstance(result, type) else result
    notes = list(dict.fromkeys([*_notebook().notes, *fields.get("notes", ())]))
    echo(json.dumps(_finite(fields | more | {"notes": notes}), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = dataclasses.asdict(value)
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with ">" aligns its column to the right. Integers get thousands separators."""
    cells = [[_cell(value) for value in row] for row in rows]
    if not sys.stdout.isatty():
        _table_for_a_pipe(headers, cells)
    elif _least_width(headers, cells) > shutil.get_terminal_size().columns:
        for first, *others in cells:  # a sentence for each row, since rich would drop whole columns
            named = (
                f"{header.removeprefix('>')} {text}" for header, text in zip(headers[1:], others, strict=True) if text
            )
            say(f"{first}: {'; '.join(named)}")
    else:
        _table_for_a_terminal(headers, cells)


def _table_for_a_pipe(headers: Sequence[str], cells: list[list[str]]) -> None:
    """One line for each row, however long. That needs none of rich's layout, which is slow to import."""
    from rich.cells import cell_len

    columns = []
    for header, *values in zip(headers, *cells, strict=True):
        texts = [text.replace("\n", " ") for text in (header.removeprefix(">"), *values)]
        width = max(map(cell_len, texts))
        align = str.rjust if header.startswith(">") else str.ljust
        columns.append([align(text, width + len(text) - cell_len(text)) for text in texts])
    echo("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))


def _table_for_a_terminal(headers: Sequence[str], cells: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for header in headers:
        is_number = header.startswith(">")
        grid.add_column(
            header.removeprefix(">"), justify="right" if is_number else "left", overflow="fold", no_wrap=is_number
        )
    for row in cells:
        grid.add_row(*map(Text, row))
    console = Console(color_system=None if os.environ.get("NO_COLOR") else "auto")
    with console.capture() as captured:
        console.print(grid)
    echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _least_width(headers: Sequence[str], cells: list[list[str]]) -> int:
    """Numbers and their headers are never broken; other text is, down to a column that can still be read."""
    widths = []
    for header, *texts in zip(headers, *cells, strict=True):
        widest = max(len(text) for text in (header.removeprefix(">"), *texts))
        widths.append(widest if header.startswith(">") else min(widest, _LEAST_TEXT_WIDTH))
    return sum(widths) + 2 * (len(widths) - 1)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else printable(str(value))


def shape_text(shape: Sequence[int] | None) -> str:
    if shape is None:
        return ""
    return "x".join("?" if size < 0 else str(size) for size in shape) or "scalar"


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One line on a terminal, which goes away at the end."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Working", total=None)
        yield lambda activity, done, total: bar.update(task, description=activity, completed=done, total=total)
