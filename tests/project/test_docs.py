"""The manual's commands and examples run, and its links lead somewhere."""

import dataclasses
import re
import shlex
import shutil
from contextlib import ExitStack

import pytest

from packager import api
from packager.cli.app import mcupack as group
from tests.support.boards import served
from tests.support.command import ROOT, mcupack
from tests.support.manual import copy_files_of_the_manual
from tests.support.outside import require_program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(rf"^ *mcupack ((?:{'|'.join(group.commands)})(?: .*)?)$", re.MULTILINE)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def page_name(page):
    return str(page.relative_to(ROOT))


def commands(page):
    found = COMMAND.findall(page.read_text("utf-8"))
    return [shlex.split(line, comments=True) for line in found if "--" in line or "." in line.split()[-1][:-1]]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    copy_files_of_the_manual(tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "node.toml").write_text(blocks(ROOT / "docs" / "target-files.md", "toml")[0], "utf-8")
    (tmp_path / "shapes.toml").write_text(blocks(ROOT / "docs" / "recipes.md", "toml")[0], "utf-8")
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=page_name)
def test_commands_run(page, folder):
    """A real port becomes a served board: MicroPython, until the page has installed the loader."""
    with ExitStack() as boards:
        target, port = "pico-micropython", None
        for words in commands(page):
            if words[0] == "firmware":
                target, port = words[words.index("--target") + 1], None
            if "--port" in words and words[at := words.index("--port") + 1] != "emu":
                if target.endswith("micropython"):
                    require_program("micropython")
                words[at] = port = port or boards.enter_context(served(target))[1]
            mcupack(*words)


def test_readme_shows_a_real_verdict(folder):
    command, _, shown = blocks(ROOT / "README.md", "console")[0].partition("\n")
    assert mcupack(*command.split()[2:]).out == shown, f"put in README.md what `{command}` prints"


@pytest.mark.slow
def test_python_examples_run(folder, capsys):
    exec(blocks(ROOT / "docs" / "python.md", "python")[0], {})
    assert "[0 1 2 3 0 1 2 3]" in capsys.readouterr().out
    for page in (ROOT / "README.md", ROOT / "docs" / "ci.md"):
        defined = {}
        exec(next(block for block in blocks(page, "python") if "mcupack_board" in block), defined)
        with api.connect("emu") as board:
            defined["test_model"](board)


def test_python_page_names_the_whole_api():
    text = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert not [name for name in api.__all__ if f"`{name}" not in text]


@pytest.mark.parametrize(
    "page", sorted({*PAGES, *ROOT.glob("*.md"), *ROOT.glob("examples/*/README.md")}), ids=page_name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_recipes_page_names_every_option():
    text = (ROOT / "docs" / "recipes.md").read_text("utf-8")
    lacking = [field.name for field in dataclasses.fields(api.ModelOptions) if f"`{field.name}`" not in text]
    assert not lacking, "give it a row in docs/recipes.md"
