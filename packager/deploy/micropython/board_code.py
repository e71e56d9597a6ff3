"""The Python that the host sends to a board as source, made small: it crosses the line, and is compiled on the heap."""

import ast
import io
import re
import string
import tokenize
from dataclasses import dataclass
from functools import cache

from packager.files import FIRMWARE_DIR

_UNPARSED_INDENT = 4


@dataclass(frozen=True)
class BoardCommand:
    """A function of commands.py."""

    source: str
    calls: tuple[str, ...]  # the other commands that it needs


@cache
def receiver() -> str:
    return _as_text(_parse("receiver.py"))


@cache
def commands() -> dict[str, BoardCommand]:
    functions = {node.name: node for node in _parse("commands.py").body if isinstance(node, ast.FunctionDef)}
    found = {}
    for name, function in functions.items():
        used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        found[name] = BoardCommand(_as_text(function), tuple(sorted(used & (set(functions) - {name}))))
    return found


def _parse(file_name: str) -> ast.Module:
    module = ast.parse((FIRMWARE_DIR / "micropython" / file_name).read_text("utf-8"))
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            del node.body[0]
    for node in module.body:
        if isinstance(node, ast.FunctionDef):
            _shorten_local_names(node)
    return module


def _shorten_local_names(function: ast.FunctionDef) -> None:
    """Gives each parameter and local variable one letter. So the board's code passes no argument by keyword."""
    nodes = list(ast.walk(function))
    parameters = [node for node in nodes if isinstance(node, ast.arg)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    assert all(len(name.id) > 1 for name in names), f"{function.name} has a name of one letter"
    local = {parameter.arg for parameter in parameters}
    local |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    local -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    letters = dict(zip(sorted(local), string.ascii_letters, strict=False))
    for parameter in parameters:
        parameter.arg = letters[parameter.arg]
    for name in names:
        name.id = letters.get(name.id, name.id)


def _as_text(node: ast.AST) -> str:
    """With one space for each level of indentation, and elsewhere only between two words."""
    lines = []
    for line in filter(None, ast.unparse(node).splitlines()):
        statement = line.lstrip()
        text = " " * ((len(line) - len(statement)) // _UNPARSED_INDENT)
        for token in tokenize.generate_tokens(io.StringIO(statement).readline):
            if re.fullmatch(r"\w\w", text[-1:] + token.string[:1]):
                text += " "
            text += token.string
        lines.append(text)
    return "\n".join(lines)
