"""What a model's inputs and outputs mean: all that its image says about itself beyond types, shapes and scales.

A model file may state some of it, and `packager/stages/` adds what the options say. It then rides on the graph into
the plan, and `packager/image/optional/` stores it in the image and reads it back.
"""

import enum
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from packager.graph.objects import ObjectTable
from packager.graph.stream import Stream

if TYPE_CHECKING:  # it needs the graph's classes, which need this module
    from packager.graph.audio import Audio

WHITE = 255


@dataclass(frozen=True)
class ImageScale:
    """What the darkest and the brightest pixel are to the model."""

    black: float
    white: float

    def __str__(self) -> str:
        return f"{self.black:g}..{self.white:g}"

    def apply(self, pixels: NDArray[np.generic]) -> NDArray[np.float32]:
        return (pixels.astype(np.float64) * (self.white - self.black) / WHITE + self.black).astype(np.float32)


class Reading(enum.Enum):
    """How an output's values become an answer. Each value completes a note to the user."""

    SCORES = "the largest score gives the class"
    CLASS_NUMBER = "its value is the class"
    PROBABILITY = "it is a probability, and the class is 1 above 0.5"
    LOGIT = "it is taken as a logit, and the class is 1 above 0"
    VALUE = "they are values and no classes, so their mean absolute error is measured"


@dataclass(frozen=True)
class ClassOutput:
    output: int  # its position among the model's outputs
    reading: Reading


@dataclass(frozen=True)
class Meaning:
    """Each field's default means that nothing is known, and takes no room in the image."""

    labels: tuple[str, ...] = ()  # the names of the classes
    feature_names: tuple[str, ...] = ()  # of the first input's columns
    image_scale: ImageScale | None = None  # the input is a picture
    answer: ClassOutput | None = None  # None where the outputs show it by their types and shapes
    objects: ObjectTable | None = None  # the model is a detector
    stream: Stream | None = None  # the input is the new steps of one run, which `push` gathers
    audio: "Audio | None" = None  # the input is sound
    feeds_rows: bool = False  # the input arrives a few rows at a time, and is never whole

    def described_as(self, other: "Meaning") -> "Meaning":
        """This, with the other's *descriptions*: the fields that change no layer."""
        return replace(
            self,
            labels=other.labels,
            feature_names=other.feature_names,
            image_scale=other.image_scale,
            answer=other.answer,
        )
