"""Rewrites the operator tables at the end of docs/onnx-operators.md from the converters: python -m tools.onnx_table"""

from collections import defaultdict
from pathlib import Path
from types import ModuleType

from packager.formats.onnx.operators import FAMILIES
from packager.formats.onnx.operators.registry import CONVERTERS
from tools.generating import ROOT, markdown_table, with_sections, write_files

PAGE = ROOT / "docs" / "onnx-operators.md"
MARKER = "<!-- tools/onnx_table.py writes everything below from packager/formats/onnx/operators. -->\n"


def family_section(family: ModuleType) -> str:
    # Operators that agree in everything share a row.
    kinds_by_cells = defaultdict(list)
    for kind, converter in sorted(CONVERTERS.items()):
        if converter.convert.__module__ == family.__name__:
            attributes = ", ".join(f"`{name}`" for name in sorted(converter.attributes))
            kinds_by_cells[attributes, converter.limits].append(kind)
    rows = [(", ".join(kinds), *cells) for cells, kinds in kinds_by_cells.items()]
    return markdown_table(["Operator", "Attributes", "Limits"], rows)


def generated_files() -> dict[Path, str]:
    listed = {family.__name__ for family in FAMILIES.values()}
    assert all(each.convert.__module__ in listed for each in CONVERTERS.values()), "a family lacks its heading"
    sections = {title: family_section(family) for title, family in FAMILIES.items()}
    return {PAGE: with_sections(PAGE, MARKER, sections)}


if __name__ == "__main__":
    write_files(generated_files())
