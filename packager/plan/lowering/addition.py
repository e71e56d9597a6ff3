"""The sum of two int8 tensors of one shape, in the one form that all layouts start from."""

from dataclasses import dataclass, replace

from packager.graph.fixed_point import AddParameters, Rescale, activation_range, add_parameters
from packager.graph.model import Operator
from packager.plan.layer import Variant, View
from packager.plan.layouts.int8 import AdditionParams, AddLayout
from packager.plan.layouts.shared import Factor

# The factor of the input with the larger scale, and the left shift, in every int8 sum that TFLite defines.
HALF = Rescale(2**30, 0)
USUAL_LEFT_SHIFT = 20


@dataclass(frozen=True, eq=False)
class Addition:
    output: View
    first: View  # either input may be a constant
    second: View
    parameters: AddParameters
    low: int
    high: int
    is_swapped: bool = False  # `first` is the layer's second input

    @classmethod
    def of(cls, op: Operator) -> "Addition":
        output = View.rows(op.output)
        low, high = activation_range(op)
        return cls(
            output=output,
            first=replace(output, tensor=op.input(0)),
            second=replace(output, tensor=op.input(1)),
            parameters=add_parameters(op),
            low=low,
            high=high,
        )

    @property
    def params(self) -> AdditionParams:
        return AdditionParams(
            first_zero=self.first.tensor.zero_point,
            output_zero=self.output.tensor.zero_point,
            low=self.low,
            high=self.high,
            left_shift=self.parameters.left_shift,
            first_factor=Factor.of(self.parameters.first),
            second_zero=self.second.tensor.zero_point,
            second_factor=Factor.of(self.parameters.second),
            sum_factor=Factor.of(self.parameters.output),
        )

    def with_half_first(self) -> "Addition":
        """The same sum, with the input whose factor is HALF as its first, if either has that."""
        old = self.parameters
        if old.first == HALF:
            return self
        parameters = AddParameters(left_shift=old.left_shift, first=old.second, second=old.first, output=old.output)
        return replace(self, first=self.second, second=self.first, parameters=parameters, is_swapped=True)


def plain_variant(layer: Addition) -> Variant:
    per_row = 80 + 120 * layer.output.row_bytes
    return Variant(AddLayout(add=layer.params), cost=lambda rows: rows * per_row, elementwise=True)
