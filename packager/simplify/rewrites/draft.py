"""How a rewrite is described, and the operators that take another's place while they are being put together.

A rewrite is given whatever a file holds. It checks each thing before it relies on it, and declines with `require`, as
the emitter does for a step that would not run. The original operator is then refused. Any other exception is a fault
of mcupack's, and nothing catches it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from packager.graph.emitter import Emitter
from packager.graph.model import Operator, Tensor
from packager.graph.operators.rule import require
from packager.reference.departures import KnownDifference
from packager.reference.execute import evaluate
from packager.simplify.rewrites.magnitudes import Magnitudes


class Draft(Emitter):
    """An emitter for the steps that stand for `original`, which has a first operand and exactly one output."""

    def __init__(self, original: Operator, magnitudes: Magnitudes) -> None:
        super().__init__(original.name)
        self.original = original
        self.magnitudes = magnitudes
        # What the graph is to be told, if the rewrite succeeds.
        self.notes: list[str] = []
        self.differences: list[KnownDifference] = []

    def operands(self, count: int) -> list[Tensor]:
        """Those of the original, which must have so many."""
        require(len(self.original.inputs) == len(self.original.operands) == count, f"It needs {count} operands.")
        return self.original.operands

    def convert(self, x: Tensor, like: Tensor) -> Tensor:
        """A constant is quantized at once, as PADV2 needs its value to be one."""
        result = super().convert(x, like)
        if result is not x and x.is_constant and like.is_quantized:
            (result.data,) = evaluate(self.operators.pop(), [x.data])
        return result


@dataclass(frozen=True)
class Rewrite:
    kinds: str
    sentence: str  # what is supported: both the error text and the documentation
    apply: Callable[[Draft], Tensor]  # emits the steps, and returns their result
    quantizable: bool = False  # whether its float steps would do in int8
