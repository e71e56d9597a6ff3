"""The Python that the host sends to a board as source, made small: it crosses the line, and is compiled on the heap."""

import ast
import io
import re
import string
import tokenize
from dataclasses import dataclass
from functools import cache
from itertools import product

from packager.files import FIRMWARE_DIR

_UNPARSED_INDENT = 4
_RECEIVERS_OWN_VARIABLES = ("last_number", "request", "reply")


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
    functions = _functions(_parse("commands.py"))
    found = {}
    for name, function in functions.items():
        used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        found[name] = BoardCommand(_as_text(function), tuple(sorted(used & (set(functions) - {name}))))
    return found


def name_on_board(function: str) -> str:
    """What a function of receiver.py or commands.py is called once it has been sent."""
    return _short_global_names()[function]


@cache
def _short_global_names() -> dict[str, str]:
    """In capitals, and so apart from local names and from the globals that the host's expressions use."""
    names = [*_RECEIVERS_OWN_VARIABLES, *_functions(_parse("receiver.py")), *_functions(_parse("commands.py"))]
    pairs = ("".join(pair) for pair in product(string.ascii_uppercase, repeat=2))
    short = dict(zip(names, [*string.ascii_uppercase, *pairs], strict=False))
    return short | {"identify": "_mpk"}  # it runs among the globals of boot.py, before the receiver takes that name


def _functions(module: ast.Module) -> dict[str, ast.FunctionDef]:
    return {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}


def _parse(file_name: str) -> ast.Module:
    module = ast.parse((FIRMWARE_DIR / "micropython" / file_name).read_text("utf-8"))
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            del node.body[0]
    for function in _functions(module).values():
        _shorten_local_names(function)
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
    letters = dict(zip(sorted(local), string.ascii_lowercase, strict=False))
    for parameter in parameters:
        parameter.arg = letters[parameter.arg]
    for name in names:
        name.id = letters.get(name.id, name.id)


def _shorten_global_names(code: ast.AST) -> None:
    short = _short_global_names()
    for node in ast.walk(code):
        if isinstance(node, ast.Name):
            node.id = short.get(node.id, node.id)
        elif isinstance(node, ast.FunctionDef):
            node.name = short.get(node.name, node.name)
        elif isinstance(node, ast.Global):
            node.names = [short.get(name, name) for name in node.names]


def _as_text(code: ast.AST) -> str:
    """With one space for each level of indentation, and simple statements that follow each other on one line."""
    _shorten_global_names(code)
    text = ""
    simple_depth = None  # that of the line before, unless it opened a block
    for line in filter(None, ast.unparse(code).splitlines()):
        statement = line.lstrip()
        depth = (len(line) - len(statement)) // _UNPARSED_INDENT
        opens_block = statement.endswith(":")
        text += ";" if depth == simple_depth and not opens_block else "\n" + " " * depth
        text += _without_spaces(statement)
        simple_depth = None if opens_block else depth
    # A block of one line, which the next is less indented than, goes right behind its colon.
    return re.sub(r":\n( +)(\S.*[^:\n])(?=\n(?!\1)|$)", r":\2", text.lstrip())


def _without_spaces(statement: str) -> str:
    """Leaves only those between two words."""
    text = ""
    for token in tokenize.generate_tokens(io.StringIO(statement).readline):
        if re.fullmatch(r"\w\w", text[-1:] + token.string[:1]):
            text += " "
        text += token.string
    return text
