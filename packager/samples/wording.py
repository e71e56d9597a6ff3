"""Parts of sentences that the readers' notes and refusals share."""

from collections.abc import Iterable

_MOST_NAMES = 12
_LONGEST_NAME = 40


def listed(names: Iterable[str]) -> str:
    """The first few names, with commas between them."""
    shown = [name[:_LONGEST_NAME] for name in names]
    if len(shown) > _MOST_NAMES:
        shown[_MOST_NAMES:] = ["..."]
    return ", ".join(shown) or "none"
