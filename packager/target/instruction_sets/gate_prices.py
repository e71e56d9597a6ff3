"""What the layouts int8_lstm and int8_svdf spend, in instructions. Every core has them, in one of three forms."""

from dataclasses import dataclass

from packager.target.instruction_sets import ARMV6M, ARMV7EM, ARMV81M, InstructionSet


@dataclass(frozen=True, kw_only=True)
class GatePrices:
    product: float
    shares: float  # rescaling the four sums of a unit
    cell: float  # advancing one unit of an LSTM
    filter: float  # of an SVDF
    remembered: float  # for each feature in a filter's memory


_IN_C = GatePrices(product=3.4, shares=110, cell=200, filter=60, remembered=8)  # as measured on RV32
_WITH_DSP = GatePrices(product=0.94, shares=40, cell=123, filter=60, remembered=3)
_IN_ASSEMBLY = {
    ARMV6M.name: GatePrices(product=3.7, shares=240, cell=325, filter=110, remembered=10),
    ARMV7EM.name: _WITH_DSP,
    ARMV81M.name: _WITH_DSP,
}


def gate_prices(isa: InstructionSet) -> GatePrices:
    return _IN_ASSEMBLY.get(isa.name, _IN_C)
