"""Rewrites the tables at the end of docs/operators.md from the code: python -m tools.operator_table"""

from collections import defaultdict
from pathlib import Path

from packager.graph.operators.registry import FAMILIES, must_be_constant, operand_list
from packager.graph.operators.rule import Rule
from packager.reference.departures import KNOWN_DIFFERENCES
from packager.simplify.rewrites.rewriter import REWRITES
from tools.generating import ROOT, markdown_table, with_sections, write_files

PAGE = ROOT / "docs" / "operators.md"
MARKER = "<!-- tools/operator_table.py writes everything below from packager/graph/operators. -->\n"


def rule_cells(rule: Rule) -> tuple[str, ...]:
    types = [f"`{signature}`" for signature in rule.types]
    sentences = [*must_be_constant(list(rule.operand_specs)), *(each.sentence for each in rule.constraints)]
    quantized = rule.int8.scaling.value
    if rule.int8.reason:
        quantized += f": {rule.int8.reason}"
    return operand_list(rule), "<br>".join(types), quantized, "<br>".join(sentences)


def family_section(rules: tuple[Rule, ...]) -> str:
    if not any(rule.types for rule in rules):
        return f"{', '.join(rule.kind for rule in rules)}.\n"
    # Operators that agree in everything share a row.
    kinds_by_cells = defaultdict(list)
    for rule in rules:
        kinds_by_cells[rule_cells(rule)].append(rule.kind)
    rows = [(", ".join(kinds), *cells) for cells, kinds in kinds_by_cells.items()]
    return markdown_table(["Operator", "Operands", "Types", "Quantized", "Constraints"], rows)


def rewrites_section() -> str:
    rows = [(", ".join(rewrite.kinds.split()), rewrite.sentence) for rewrite in REWRITES]
    return markdown_table(["Operator", "When and how"], rows)


def differences_section() -> str:
    rows = [(each.case, _capitalized(each.theirs), _capitalized(each.ours)) for each in KNOWN_DIFFERENCES]
    return markdown_table(["Case", "TFLite Micro", "mcupack"], rows)


def _capitalized(text: str) -> str:
    return text[0].upper() + text[1:]


def generated_files() -> dict[Path, str]:
    sections = {title: family_section(rules) for title, rules in FAMILIES.items()}
    sections["Restated with other operators"] = rewrites_section()
    sections["Differences from TFLite Micro"] = differences_section()
    return {PAGE: with_sections(PAGE, MARKER, sections)}


if __name__ == "__main__":
    write_files(generated_files())
