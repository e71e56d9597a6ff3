"""The `mcupack_board` fixture. pytest loads this for every project, so it imports the rest only on use."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from packager.errors import McupackError

if TYPE_CHECKING:
    from packager.api import Board

_PACKAGE = Path(__file__).parent


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mcupack")
    group.addoption("--mcupack-target", action="append", metavar="T", help="Run on this target only; may be repeated.")
    group.addoption("--mcupack-port", metavar="P", help="Run on the board at this port instead of emulated ones.")
    parser.addini("mcupack_targets", "The targets that mcupack_board emulates.", type="args", default=["generic-m4"])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "mcupack_targets(*targets): the targets that mcupack_board emulates for this test"
    )
    if _has_real_board(config) and config.getoption("numprocesses", None):
        raise pytest.UsageError("Workers cannot share one port. Leave out -n with --mcupack-port.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "mcupack_target" in metafunc.fixturenames:
        metafunc.parametrize("mcupack_target", _chosen_targets(metafunc), ids=_target_id)


def _has_real_board(config: pytest.Config) -> bool:
    return config.getoption("mcupack_port") not in (None, "emu")


def _chosen_targets(metafunc: pytest.Metafunc) -> list[str | None]:
    config = metafunc.config
    if given := config.getoption("mcupack_target"):
        return given
    if _has_real_board(config):
        return [None]  # the board says what it is
    marker = metafunc.definition.get_closest_marker("mcupack_targets")
    listed = marker.args if marker else config.getini("mcupack_targets")
    # Files count from the project's root, wherever pytest is started.
    return [str(config.rootpath / name) if str(name).endswith(".toml") else name for name in listed]


def _target_id(target: object) -> str:
    return "board" if target is None else Path(str(target)).name


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    """Our errors explain themselves, so their tracebacks end at the user's own line."""
    failure = call.excinfo
    if failure is None or not failure.errisinstance(McupackError) or item.config.getoption("fulltrace"):
        return
    if "mcupack_board" in getattr(item, "fixturenames", ()):
        call.excinfo = pytest.ExceptionInfo.from_exception(_without_our_frames(failure.value))


def _without_our_frames(error: BaseException) -> BaseException:
    entry = error.__traceback__
    while entry and entry.tb_next:
        if Path(entry.tb_next.tb_frame.f_code.co_filename).is_relative_to(_PACKAGE):
            entry.tb_next = None
        entry = entry.tb_next
    error.__cause__ = None  # its traceback is ours too
    return error


@pytest.fixture
def mcupack_board(request: pytest.FixtureRequest, mcupack_target: str | None) -> Iterator["Board"]:
    """A fresh emulated board for each chosen target, or the real one at --mcupack-port."""
    from packager.api import connect

    with connect(request.config.getoption("mcupack_port") or "emu", mcupack_target) as board:
        yield board
