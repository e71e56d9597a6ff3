"""What the quantizer reports. It stands apart, so that importing the API does not import the quantizer."""

from dataclasses import dataclass
from typing import Literal

from packager.notes import Routine, loud_if
from packager.samples.confusion import Confusion

Activations = Literal["auto", "int8", "int16"]

# What --shrink can do to a layer's weights.
ALL_BITS = 8
FEWEST_BITS = 2
FEWEST_SHRUNK_WEIGHTS = 256  # with fewer, what packing adds to a layer takes most of the saving

_POOR_SQNR_DB = 10
_HARMLESS_SQNR_DB = 20


@dataclass(frozen=True)
class RaisedPrecision:
    """What `--activations auto` did for a model whose signal int8 loses."""

    # Of the output, on calibration samples.
    int8_sqnr_db: float
    sqnr_db: float
    interface: dict[str, str]  # the type of each input and output that would otherwise be int8
    float_layers: list[str]
    int16_layers: list[str]
    int16_share: float  # of the MACs


@dataclass(frozen=True)
class LayerBits:
    name: str
    kind: str
    weights: int  # how many
    bits: int


@dataclass(frozen=True)
class Shrunk:
    """What `--shrink` did, and what that loses against the model with all 8 bits."""

    layers: list[LayerBits]  # all that have int8 weights
    # On calibration samples that were set aside, and had no part in choosing the bits or fitting the weights.
    samples: int
    output_sqnr_db: float
    top1_agreement: float | None  # None unless the model has one row of results

    @property
    def mean_bits(self) -> float:
        return sum(it.weights * it.bits for it in self.layers) / max(sum(it.weights for it in self.layers), 1)

    @property
    def notes(self) -> list[str]:
        by_bits = []
        for bits in sorted({layer.bits for layer in self.layers}):
            names = ", ".join(repr(layer.name) for layer in self.layers if layer.bits == bits)
            by_bits.append(f"{bits} in {names}")
        agreement = "" if self.top1_agreement is None else f", and top-1 agreement is {self.top1_agreement:.0%}"
        loss = (
            f"--shrink left the weights {self.mean_bits:.1f} bits on average. Against all 8 bits, on {self.samples:,} "
            f"calibration samples that were set aside, the output's SQNR is {self.output_sqnr_db:.1f} dB{agreement}."
        )
        # So few samples are set aside that their answers can all stay while others change.
        is_harmless = self.top1_agreement == 1 and self.output_sqnr_db >= _HARMLESS_SQNR_DB
        notes = [loud_if(not is_harmless, loss), Routine(f"The bits are {'; '.join(by_bits)}.")]
        if self.output_sqnr_db < _POOR_SQNR_DB:
            notes.append("Warning: So few bits lose much of the signal. Check the accuracy, or allow more flash.")
        return notes


@dataclass(frozen=True)
class LayerLoss:
    name: str
    kind: str
    sqnr_db: float  # of its output, with all the errors before it
    loss_db: float  # how far that lies below its noisiest input's


@dataclass(frozen=True)
class Evaluation:
    samples: int
    float_accuracy: float | None  # None without class labels
    int8_accuracy: float | None
    float_mean_error: float | None  # the mean absolute error, for labels that are values and no classes
    int8_mean_error: float | None
    top1_agreement: float | None  # None where no one output gives the class
    output_sqnr_db: float
    layers: list[LayerLoss]  # in the order in which they run
    notes: list[str]
    confusion: Confusion | None = None  # of the quantized model, for class labels
