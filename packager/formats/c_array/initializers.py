"""Finds the initializers that spell a .tflite file, in preprocessed source.

A model is known by its bytes and not by its declaration, so its type, attributes and macros can be anything. It is

    a list      { element, element, ... }, where each element is 1, 2, 4 or 8 bytes of the file, the lowest first
    a string    "..." "..." ..., in as many pieces as its author liked

and its bytes 4 to 7 are TFL3. A file without braces is one list, as `xxd -i < model.tflite` writes it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice

from packager.errors import InputError
from packager.formats.c_array.literals import element_value
from packager.formats.c_array.preprocess import UNREADABLE

_HEAD_BYTES = 8  # up to the end of a FlatBuffer's identifier
_ELEMENT_SIZES = (1, 2, 4, 8)
_SHORTEST_MODEL = 64  # in characters; shorter initializers, of which there may be millions, are not looked into
_LONGEST_DECLARATION = 1000

# A list has no inner braces. It may begin with the #endif of a choice between declarations.
_LIST_OR_STRING = re.compile(
    rb"""(?x)
      \{ (?: \s*+ \# [ \t]*+ endif .* )*+ (?P<list> [^{};"]{%d,}+ )
    | (?P<string> (?: " [^"]*+ " \s*+ )++ )
    """
    % _SHORTEST_MODEL
)
_DIRECTIVES_AND_A_STRING = re.compile(rb'(?:#.*+\s*+)++"')
_ELEMENT = re.compile(rb"([^,]*+),")
_NOT_PART_OF_A_NAME = re.compile(rb"(?m)^[ \t]*#[ \t]*(?!define\b)\w+.*|\[\[[^\[\]]*\]\]|\([^()]*\)")


class Initializer(ABC):
    """The text from `start` to `end` in the code."""

    def __init__(self, code: bytes, start: int, end: int) -> None:
        self._code = code
        self._start = start
        self._end = end

    @abstractmethod
    def has_identifier(self, identifier: bytes) -> bool:
        """Whether its bytes start as those of a FlatBuffer with this identifier do."""

    @abstractmethod
    def content(self) -> bytes:
        """Raises InputError, with the line, for anything in it whose value is not certain."""

    @property
    def line(self) -> int:
        return self._line_at(self._start)

    @property
    def name(self) -> str:
        """Of the array, the variable or the macro that it belongs to."""
        before = self._code[max(self._start - _LONGEST_DECLARATION, 0) : self._start]
        declaration = re.split(rb"[;}]", before)[-1]
        for _ in range(3):  # attributes nest their parentheses so deep
            declaration = _NOT_PART_OF_A_NAME.sub(b" ", declaration)
        arrays = re.findall(rb"\b([A-Za-z_]\w*)\s*\[", declaration)
        variables = re.findall(rb"\b([A-Za-z_]\w*)\s*=", declaration)
        words = re.findall(rb"\b[A-Za-z_]\w*", declaration)
        return (arrays or variables or words or [b"unnamed"])[-1].decode()

    def _line_at(self, position: int) -> int:
        return self._code.count(b"\n", 0, position) + 1


class _ListInitializer(Initializer):
    _element_size = 1

    def has_identifier(self, identifier: bytes) -> bool:
        """Only one size of element can put the identifier in its place, so this also finds the size."""
        values = [element_value(text) for _, text in islice(self._elements(), _HEAD_BYTES)]
        for size in _ELEMENT_SIZES:
            head = [_as_bytes(value, size) for value in values[: _HEAD_BYTES // size]]
            if None not in head and b"".join(filter(None, head))[4:] == identifier:
                self._element_size = size
                return True
        return False

    def content(self) -> bytes:
        content = bytearray()
        known: dict[bytes, bytes | None] = {}
        for position, text in self._elements():
            if text not in known:
                known[text] = _as_bytes(element_value(text), self._element_size)
            element = known[text]
            if element is None:
                raise self._bad_element(position, text)
            content += element
        is_whole_file = self._start == 0
        if not is_whole_file and not self._code.startswith(b"}", self._end):
            raise InputError(
                f"line {self._line_at(self._end)}: the array {self.name} ends without a }}. It is cut off."
            )
        return bytes(content)

    def _elements(self) -> Iterator[tuple[int, bytes]]:
        """The position and the text of each. The last may lack its comma."""
        last_comma = self._code.rfind(b",", self._start, self._end)
        for element in _ELEMENT.finditer(self._code, self._start, last_comma + 1):
            yield element.start(), element[1].strip()
        rest_start = max(last_comma + 1, self._start)
        if rest := self._code[rest_start : self._end].strip():
            yield rest_start, rest

    def _bad_element(self, position: int, text: bytes) -> InputError:
        where = f"line {self._line_at(self._code.find(text, position))}: the array {self.name}"
        if b"#" in text:
            return InputError(f"{where} has a directive among its numbers. Leave only the numbers of one model in it.")
        shown = " ".join(text[:40].decode(errors="replace").split())
        bits = 8 * self._element_size
        return InputError(f"{where} has {shown!r} where one number of {bits} bits should be. Correct it.")


class _StringInitializer(Initializer):
    def has_identifier(self, identifier: bytes) -> bool:
        return self._digits()[8:16] == identifier.hex().encode()  # two digits to a byte

    def content(self) -> bytes:
        unreadable_at = self._code.find(UNREADABLE, self._start, self._end)
        if unreadable_at >= 0:
            raise InputError(
                f"line {self._line_at(unreadable_at)}: the string {self.name} has an escape that is not one byte. "
                "Correct it."
            )
        if _DIRECTIVES_AND_A_STRING.match(self._code, self._end):
            raise InputError(
                f"line {self._line_at(self._end)}: the string {self.name} has a directive among its pieces. "
                "Leave only the pieces of one model in it."
            )
        return bytes.fromhex(self._digits().decode())

    def _digits(self) -> bytes:
        return self._code[self._start : self._end].translate(None, delete=b'" \t\n\v\f')


def _as_bytes(value: int | None, size: int) -> bytes | None:
    """None unless the value suits a signed or an unsigned element of that size."""
    count = 2 ** (8 * size)
    if value is None or not -count // 2 <= value < count:
        return None
    return (value % count).to_bytes(size, "little")


def find_initializers(code: bytes) -> Iterator[Initializer]:
    """All that are long enough to be a model."""
    if b"{" not in code and b'"' not in code:
        yield _ListInitializer(code, 0, len(code))
    for found in _LIST_OR_STRING.finditer(code):
        if found["list"] is not None:
            yield _ListInitializer(code, *found.span("list"))
        elif found.end() - found.start() >= _SHORTEST_MODEL:
            yield _StringInitializer(code, *found.span("string"))
