"""Typed reading of a TOML table, with errors that name the key."""

from collections.abc import Collection
from typing import Any, TypeVar

from packager.errors import InputError
from packager.target.sizes import parse_size

T = TypeVar("T")

_KINDS = {str: "text in quotes", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}


def suggestion(word: str, known: Collection[str]) -> str:
    """A sentence with a leading space where something known is spelled much like `word`, or nothing."""
    import difflib

    close = difflib.get_close_matches(word.lower(), known, 1)
    return f" Did you mean {close[0]}?" if close else ""


class TomlTable:
    """Refuses any key that is not one of `keys`. `prefix` is the way to this table, such as "flash."."""

    def __init__(self, values: dict[str, Any], keys: Collection[str], prefix: str = "") -> None:
        self._values = values
        self._prefix = prefix
        for key in values:
            if key not in keys:
                raise self.error(key, "is not a known key", suggestion(key, keys) or f" Use {', '.join(keys)}.")

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def _holds_text(self, key: str) -> bool:
        return isinstance(self._values.get(key), str)

    def error(self, key: str, problem: str, remedy: str = "") -> InputError:
        return InputError(f"`{self._prefix}{key}` {problem}.{remedy}")

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        """Without a default, the key must be there."""
        value = self._values.get(key, default)
        if value is None:
            raise self.error(key, "is missing")
        if type(value) is not kind:  # isinstance would take `true` for a number
            raise self.error(key, f"must be {_KINDS[kind]}, not {value!r}")
        return value

    def size(self, key: str, least: int = 1, default: int | None = None) -> int:
        """A size or an address, as a number or as text such as "64K"."""
        if self._holds_text(key):
            try:
                value = parse_size(self._values[key])
            except InputError as error:
                raise self.error(key, "is wrong", f" {error}") from error
        else:
            value = self.get(key, int, default)
        if not least <= value < 1 << 32:
            raise self.error(key, f"must be at least {least} and fit in 32 bits, not {value}")
        return value

    def power_of_two(self, key: str, least: int, most: int, default: int | None = None) -> int:
        value = self.size(key, default=default)
        if value.bit_count() != 1 or not least <= value <= most:
            raise self.error(key, f"must be a power of two from {least} to {most}, not {value}")
        return value

    def choice(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        """In any letter case."""
        value = self.get(key, str, default).strip().lower()
        if value not in choices:
            raise self.error(key, f"cannot be {value!r}", f" Use one of {', '.join(choices)}.")
        return value

    def table(self, key: str, keys: Collection[str]) -> "TomlTable":
        return TomlTable(self.get(key, dict), keys, f"{self._prefix}{key}.")

    def optional_table(self, key: str, keys: Collection[str]) -> "TomlTable | None":
        """None where it is absent, or is "none": a file says that to do without a table of the one that it extends."""
        if key not in self:
            return None
        if self._holds_text(key):
            self.choice(key, ("none",))
            return None
        return self.table(key, keys)

    def tables(self, key: str, keys: Collection[str]) -> list["TomlTable"]:
        """A list of tables; an absent one is empty."""
        # As keys of a table, the items get that table's checks, and errors name them as in `sectors[0].size`.
        items = {f"{key}[{index}]": item for index, item in enumerate(self.get(key, list, []))}
        holder = TomlTable(items, items, self._prefix)
        return [holder.table(name, keys) for name in items]
