"""A graph builder, and seeded random graphs for every operator and type.

`random_case(name, seed)` takes any name in `GENERATORS`, such as "CONV_2D-int8" or "CONV_2D-int8-grouped".
"""

from tests.support.graphs import detection, elementwise, layers, movement, state  # noqa: F401  (they register their generators)
from tests.support.graphs.builder import GraphBuilder, kinds
from tests.support.graphs.cases import GENERATORS, Case, assert_same_outputs, random_case

__all__ = ["GENERATORS", "Case", "GraphBuilder", "assert_same_outputs", "kinds", "random_case"]
