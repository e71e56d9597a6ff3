"""Rewrites the tables at the end of docs/operators.md from the code: python -m tools.operator_table"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from packager.files import write_whole
from packager.graph.operators.registry import FAMILIES, must_be_constant, operand_list
from packager.graph.operators.rule import Rule
from packager.reference.departures import KNOWN_DIFFERENCES
from packager.simplify.rewrites.rewriter import REWRITES

PAGE = Path(__file__).resolve().parents[1] / "docs" / "operators.md"
MARKER = "<!-- tools/operator_table.py writes everything below from packager/graph/operators. -->\n"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |\n" for cells in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|\n")
    return f"\n## {title}\n\n{''.join(lines)}"


def rule_cells(rule: Rule) -> tuple[str, ...]:
    types = [f"`{signature}`" for signature in rule.types]
    sentences = [*must_be_constant(list(rule.operand_specs)), *(each.sentence for each in rule.constraints)]
    quantized = rule.int8.scaling.value
    if rule.int8.reason:
        quantized += f": {rule.int8.reason}"
    return operand_list(rule), "<br>".join(types), quantized, "<br>".join(sentences)


def family_section(title: str, rules: tuple[Rule, ...]) -> str:
    if not any(rule.types for rule in rules):
        return f"\n## {title}\n\n{', '.join(rule.kind for rule in rules)}.\n"
    # Operators that agree in everything share a row.
    kinds_by_cells = defaultdict(list)
    for rule in rules:
        kinds_by_cells[rule_cells(rule)].append(rule.kind)
    rows = [(", ".join(kinds), *cells) for cells, kinds in kinds_by_cells.items()]
    return table(title, ["Operator", "Operands", "Types", "Quantized", "Constraints"], rows)


def rewrites_section() -> str:
    rows = [(", ".join(rewrite.kinds.split()), rewrite.sentence) for rewrite in REWRITES]
    return table("Restated with other operators", ["Operator", "When and how"], rows)


def differences_section() -> str:
    rows = [(each.case, _capitalized(each.theirs), _capitalized(each.ours)) for each in KNOWN_DIFFERENCES]
    return table("Differences from TFLite Micro", ["Case", "TFLite Micro", "mcupack"], rows)


def _capitalized(text: str) -> str:
    return text[0].upper() + text[1:]


def current_page() -> str:
    introduction, _ = PAGE.read_text(encoding="utf-8").split(MARKER)
    families = [family_section(title, rules) for title, rules in FAMILIES.items()]
    return "".join([introduction, MARKER, *families, rewrites_section(), differences_section()])


if __name__ == "__main__":
    write_whole(PAGE, current_page().encode())
