"""What the generators share. Each has a function `generated_files`, which gives its texts by their paths."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from packager.files import write_whole

ROOT = Path(__file__).resolve().parents[1]


def write_files(texts: Mapping[Path, str]) -> None:
    for path, text in texts.items():
        write_whole(path, text.encode())


def snake_case(name: str) -> str:
    """`ImageHeader` becomes `image_header`."""
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |\n" for cells in (headings, *rows)]
    lines.insert(1, "|---" * len(headings) + "|\n")
    return "".join(lines)


def with_sections(page: Path, marker: str, sections: Mapping[str, str]) -> str:
    """The page, with these texts under their titles in place of all that follows `marker`."""
    introduction, _ = page.read_text("utf-8").split(marker)
    return introduction + marker + "".join(f"\n## {title}\n\n{text}" for title, text in sections.items())
