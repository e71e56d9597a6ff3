"""The binaries that we ship are those that today's sources give."""

import ast
import json
import lzma

import pytest

from packager.deploy.micropython.files import MODULE_PATH
from packager.image.calls import NATIVE_CALLS
from packager.target.instruction_sets.xtensa import CORES
from packager.toolchain.mpy.calls import BYTECODE_PATH
from packager.toolchain.xtensa_sections import SECTIONS_PATH, read_sections
from tests.support.outside import require_program
from tools import build_board_module, build_xtensa, xtensa_compiler

REMEDY = "run `python -m tools.build_xtensa`"
MODULE_REMEDY = "run `python -m tools.build_board_module`"


def test_the_xtensa_code_was_built_from_these_sources():
    assert json.loads(lzma.decompress(SECTIONS_PATH.read_bytes()))["sources"] == build_xtensa.sources_digest(), REMEDY


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES, ids=lambda core: core.name)
def test_a_rebuild_gives_the_same_xtensa_code(core):
    require_program(xtensa_compiler.COMPILER)
    built, shipped = build_xtensa.build_sections(core), read_sections(core.name)
    assert [name for name in built | shipped if built.get(name) != shipped.get(name)] == [], REMEDY


def test_the_native_operations_in_c_are_the_hosts():
    assert build_board_module.HEADER_PATH.read_text("utf-8") == build_board_module.header_text(), MODULE_REMEDY


def test_the_module_leaves_no_finally_early():
    """MicroPython 1.19 runs that wrongly when a later mpy-cross compiled it, also on paths that no test takes there."""
    sources = [build_board_module.module_source(), build_board_module.calls_source(NATIVE_CALLS)]
    for node in ast.walk(ast.parse("\n".join(sources))):
        if isinstance(node, ast.With) or (isinstance(node, ast.Try) and node.finalbody):
            assert not any(isinstance(inner, ast.Return | ast.Break | ast.Continue) for inner in ast.walk(node))


@pytest.mark.slow
def test_a_rebuild_gives_the_same_module():
    require_program("mpy-cross")
    assert build_board_module.compile_module() == MODULE_PATH.read_bytes(), MODULE_REMEDY
    assert build_board_module.compile_calls() == BYTECODE_PATH.read_text("utf-8"), MODULE_REMEDY
