"""What mcupack knows about each operator.

`rule` and `trait_types` say how an operator is described, each family of operators has a file of rules, and
`registry` collects them and answers the questions below.
"""

from packager.graph.operators.registry import (
    can_evaluate,
    has_valid_shapes,
    infer_shapes,
    int8_form,
    keeps_apart,
    macs,
    problems,
    selects,
    sums_products,
    traits,
)

__all__ = [
    "can_evaluate",
    "has_valid_shapes",
    "infer_shapes",
    "int8_form",
    "keeps_apart",
    "macs",
    "problems",
    "selects",
    "sums_products",
    "traits",
]
