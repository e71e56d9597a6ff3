"""The code that the host sends is made small without a change of its meaning."""

import ast

from packager.deploy.micropython import board_code
from packager.files import FIRMWARE_DIR


def structure(code):
    """Each node's kind and depth, without names and docstrings."""
    for child in ast.iter_child_nodes(code):
        if not (isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)):
            yield type(child).__name__, list(structure(child))


def written(file_name):
    return ast.parse((FIRMWARE_DIR / "micropython" / file_name).read_text("utf-8"))


def test_every_statement_stays_in_its_block():
    assert list(structure(ast.parse(board_code.receiver()))) == list(structure(written("receiver.py")))
    functions = [node for node in written("commands.py").body if isinstance(node, ast.FunctionDef)]
    assert len(functions) == len(board_code.commands())
    for function in functions:
        (sent,) = ast.parse(board_code.commands()[function.name].source).body
        assert sent.name == board_code.name_on_board(function.name)
        assert list(structure(sent)) == list(structure(function))
