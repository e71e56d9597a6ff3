"""What a model is called on a board."""

import hashlib
import re
import unicodedata

from packager.errors import InputError

_LONGEST_NAME = 32
_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_HASH_DIGITS = 8


def check_name(name: str) -> None:
    """For where the name becomes that of a file."""
    if not _is_valid(name):
        raise InputError(
            f"{name!r} cannot name a model. Give --name at most 32 letters, digits, dots, dashes and underscores."
        )


def default_name(file_stem: str) -> str:
    """The file's name if that is valid. Otherwise what is valid of it and its hash, so that no two files share one."""
    if _is_valid(file_stem):
        return file_stem
    composed = unicodedata.normalize("NFC", file_stem)  # macOS spells accents apart from their letters
    digits = hashlib.sha256(composed.encode(errors="surrogateescape")).hexdigest()[:_HASH_DIGITS]
    readable = re.sub(r"[^\w.-]+", "_", composed, flags=re.ASCII).strip("._-") or "model"
    return f"{readable[: _LONGEST_NAME - _HASH_DIGITS - 1]}-{digits}"


def _is_valid(name: str) -> bool:
    return len(name) <= _LONGEST_NAME and _NAME.fullmatch(name) is not None
