"""What the quantizer reports. It stands apart, so that importing the API does not import the quantizer."""

from dataclasses import dataclass
from typing import Literal

Activations = Literal["auto", "int8", "int16"]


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
