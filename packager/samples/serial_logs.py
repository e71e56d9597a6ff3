"""Readings as a board's program prints them, and as people then copy them from a serial monitor.

    14:02:59.113 -> 1,2,3        the Arduino IDE's timestamp
    (1, 2, 3)                    a tuple or a list, printed by MicroPython
    ax:1,ay:2,az:3               named values, as Arduino's serial plotter takes them

The first two are CSV once their wrapping is off. Named values become a header and rows.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from packager.errors import InputError
from packager.samples.names import folded
from packager.wording import short_list

_MONITOR_TIME = re.compile(r"^\d\d:\d\d:\d\d\.\d{3} -> ?")
_IN_BRACKETS = re.compile(r"\s*+[(\[]([^()\[\]]*+)[)\]]\s*+")
# A name starts with a letter. Nothing here backtracks, so a long line takes linear time.
_NAMED_VALUE = re.compile(r"([^\W\d][^:=,;|\t]*+)[:=]\s*+([^\s:=,;|]++)[\s,;|]*+")
_DIGIT = re.compile(r"\d")


def unwrapped(line: str) -> str:
    line = _MONITOR_TIME.sub("", line)
    inside = _IN_BRACKETS.fullmatch(line)
    # A tuple always has a comma. Without one, (5) is how a spreadsheet may write -5.
    if inside and ("," in line or "[" in line):
        return f"{inside[1].strip()}\n"
    return line


def has_content(line: str) -> bool:
    """Whether it is neither empty nor a comment."""
    return bool(line.strip()) and not line.lstrip().startswith("#")


def names_of_values(head_lines: list[str]) -> list[str]:
    """The names of a log of named values, as its first reading has them. There are none for any other file."""
    votes: Counter[frozenset[str]] = Counter()
    first_spelling = {}
    plain_rows = 0
    # Titles such as "Rate: 100" stand at the top, so a tie goes to the later line.
    for line in filter(has_content, reversed(head_lines)):
        if pairs := _named_values(line):
            keys = frozenset(folded(name) for name, _ in pairs)
            votes[keys] += 1
            first_spelling[keys] = [name for name, _ in pairs]
        elif _DIGIT.search(line):
            plain_rows += 1
    if not votes:
        return []
    keys, count = votes.most_common(1)[0]
    return first_spelling[keys] if count > plain_rows else []


def rows_of_named_values(lines: Iterable[str], names: list[str], path: Path) -> Iterator[tuple[int, list[str]]]:
    """Line numbers with their cells. `names` come first, as a header on the line above the first reading."""
    keys = [folded(name) for name in names]
    has_begun = False
    for number, line in enumerate(lines, 1):
        if not has_content(line):
            continue
        values = _values_in_order(_named_values(line), keys)
        if values is None:
            # What a program prints at its start is skipped. A reading that was cut off is not.
            if has_begun or _gives_any_of(keys, line):
                raise InputError(
                    f"Line {number} of {path} is {line.strip()[:40]!r}, where the others have one value each for "
                    f"{short_list(names)}. Print each reading on one line. If this is no reading, remove it or start "
                    "it with #."
                )
            continue
        if not has_begun:
            has_begun = True
            yield number - 1, names
        yield number, values


def _named_values(line: str) -> list[tuple[str, str]]:
    """Empty, unless the whole line is made of them."""
    text = line.strip()
    pairs = []
    position = 0
    while position < len(text):
        pair = _NAMED_VALUE.match(text, position)
        if pair is None:
            return []
        pairs.append((pair[1].strip(), pair[2]))
        position = pair.end()
    return pairs


def _gives_any_of(keys: list[str], line: str) -> bool:
    """Whether one of them stands before a colon or an equals sign, however damaged the rest of the line is."""
    before_marks = re.split("[:=]", folded(line))[:-1]
    return not set(map(_last_word, keys)).isdisjoint(map(_last_word, before_marks))


def _last_word(text: str) -> str:
    return re.split(r"[\s,;|]+", text.strip())[-1]


def _values_in_order(pairs: list[tuple[str, str]], keys: list[str]) -> list[str] | None:
    """None where the line has other names."""
    own_keys = [folded(name) for name, _ in pairs]
    values = [value for _, value in pairs]
    if own_keys == keys:
        return values
    by_key = dict(zip(own_keys, values, strict=True))
    # Names that repeat, as in x, y, z, x, y, z, cannot say where a value belongs.
    if len(by_key) == len(pairs) and sorted(own_keys) == sorted(keys):
        return [by_key[key] for key in keys]
    return None
