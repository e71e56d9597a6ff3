"""Calls the functions of firmware_stubs/micropython/commands.py on a board, and sends it bytes."""

import ast
import base64
import zlib
from functools import cache
from typing import Any

from packager.deploy.micropython.repl import RawRepl
from packager.errors import DeviceError
from packager.files import FIRMWARE_DIR

_WINDOW_BITS = 10  # as in commands.inflate
_PATIENT_SECONDS = 60.0  # erasing flash and hashing a large file are silent work
_SMALLEST_PIECE, _LARGEST_PIECE = 64, 4096
# A piece is on the heap several times over: as source, as a constant, decoded and inflated, each grown in steps.
_HEAP_PER_BYTE = 16
_SMALLEST_COMPRESSED_PIECE = 512  # the inflater's own state takes over 2 KB


@cache
def _sources() -> dict[str, str]:
    tree = ast.parse((FIRMWARE_DIR / "micropython" / "commands.py").read_text("utf-8"))
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    for function in functions:
        function.body = function.body[1:] if ast.get_docstring(function) else function.body
    return {function.name: ast.unparse(function).replace("    ", " ") for function in functions}


class Remote:
    def __init__(self, repl: RawRepl) -> None:
        self.repl = repl
        self.inflates = False
        self.piece_bytes = _SMALLEST_PIECE  # a power of two, so that pieces never straddle an erase unit
        self._defined: set[str] = set()

    def restart(self) -> None:
        self.repl.soft_reset()
        self._defined.clear()

    def fit_pieces_to(self, heap_bytes: int) -> None:
        wanted = min(max(heap_bytes // _HEAP_PER_BYTE, _SMALLEST_PIECE), _LARGEST_PIECE)
        self.piece_bytes = 1 << wanted.bit_length() - 1

    def run(self, code: str, seconds: float = _PATIENT_SECONDS) -> str:
        return self.repl.run(code, seconds)

    def function(self, name: str) -> str:
        """Returns the name, which the board knows from now on."""
        if name not in self._defined:
            self.run(_sources()[name])
            self._defined.add(name)
        return name

    def evaluate(self, expression: str, seconds: float = _PATIENT_SECONDS) -> Any:
        return _literal(self.run(f"print(repr({expression}))", seconds))

    def call(self, name: str, *arguments: str | int, seconds: float = _PATIENT_SECONDS) -> Any:
        return self.evaluate(f"{self.function(name)}(*{arguments!r})", seconds)

    def list_files(self, folder: str) -> dict[str, int]:
        """Names and sizes; empty where there is no such folder."""
        return dict(_literal("[" + self.run(f"{self.function('list_files')}({folder!r})") + "]"))

    def expression_for(self, piece: bytes) -> str:
        """The raw REPL carries no binary data."""
        if self.inflates and self.piece_bytes >= _SMALLEST_COMPRESSED_PIECE:
            packed = zlib.compress(piece, 9, -_WINDOW_BITS)
            if len(packed) < len(piece) - len("inflate()"):
                return f"{self.function('inflate')}({self._encoded(packed)})"
        return self._encoded(piece)

    def _encoded(self, data: bytes) -> str:
        return f"{self.function('decode')}({base64.b64encode(data)!r})"


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError) as error:
        raise DeviceError(
            f"The board printed {text[:60]!r} out of turn. Stop any timer or thread that boot.py starts."
        ) from error
