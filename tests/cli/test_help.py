"""--help shows every command and flag, under headings."""

import re

import click
import pytest

from packager.cli.app import mcupack as group
from tests.support.command import mcupack

COMMANDS = {name: command for name, command in group.commands.items() if not isinstance(command, click.Group)}


def test_every_command_is_listed_with_its_whole_summary():
    shown = mcupack("--help").out
    assert sorted(re.findall(r"^  ([a-z]+)  +[A-Z].*[^.]\.$", shown, re.MULTILINE)) == sorted(group.commands)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_listed_once_after_the_examples(name):
    _, _, from_examples = mcupack(name, "--help").out.partition("Example")
    listed = re.findall(r"^  (?:-\w, )?--(?:\[no-\])?([\w-]+)", from_examples, re.MULTILINE)
    flags = [flag for flag in COMMANDS[name].params if isinstance(flag, click.Option)]
    assert sorted(listed) == sorted(["help", *(flag.opts[-1].removeprefix("--") for flag in flags)])
    assert all(flag.help for flag in flags)


def test_flags_of_a_model_have_a_group():
    main_flags = mcupack("flash", "--help").out.partition("Main options:")[2].partition("\n\n")[0]
    ungrouped = re.findall(r"^  (-\S+)", main_flags, re.MULTILINE)
    assert ungrouped == ["--port", "--name", "--target"], "list a new flag under a heading in packager/cli/help.py"
