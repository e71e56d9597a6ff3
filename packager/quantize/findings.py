"""What an evaluation returns. It stands apart, so that importing the API does not import the quantizer."""

from dataclasses import dataclass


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
