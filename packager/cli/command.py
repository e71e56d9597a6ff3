"""What every command has: examples in its help, --json, --verbose, and a guard against writing over its own inputs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from packager.cli.help import write_flags
from packager.cli.output import Notebook
from packager.files import refuse_to_overwrite

_OUTPUT_FLAGS = ("output", "markdown")


class _Command(click.Command):
    allow_extra_args = True  # `invoke` refuses them, with the remedy

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The examples come before the flags, as most readers need no more."""
        super().format_epilog(ctx, formatter)
        write_flags(ctx, formatter)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """It holds the examples, which are written already."""

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.args:
            ctx.fail(
                f"{ctx.args[0]!r} follows no flag. A flag takes one value: put a name with spaces in quotes and, for "
                "several files, repeat the flag or give their folder."
            )
        ctx.obj = Notebook(is_verbose=ctx.params.pop("verbose"))
        for flag in _OUTPUT_FLAGS:
            output = ctx.params.get(flag)
            others = [path for name, value in ctx.params.items() if name != flag for path in _paths_in(value)]
            if output:
                refuse_to_overwrite(Path(output), others)
        return super().invoke(ctx)


def _paths_in(value: object) -> list[Path]:
    values = value if isinstance(value, tuple) else [value]
    return [each for each in values if isinstance(each, Path)]


def command(*examples: str) -> Callable[[Callable[..., Any]], click.Command]:
    heading = "Examples:" if len(examples) > 1 else "Example:"
    # click leaves the line breaks of a paragraph alone where it starts with \b.
    epilog = "\n  ".join([f"\b\n{heading}", *(f"mcupack {line}" for line in examples)])

    def make(function: Callable[..., Any]) -> click.Command:
        made = click.command(cls=_Command, epilog=epilog)(function)
        made.params.append(
            click.Option(["--json", "as_json"], is_flag=True, help="Print the result as one JSON object.")
        )
        made.params.append(click.Option(["-v", "--verbose"], is_flag=True, help="Also print the routine notes."))
        return made

    return make
