"""The part of a model's options that changes what is deployed."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from packager.graph.meaning import ImageScale
from packager.samples.scoring import ScoringOptions

if TYPE_CHECKING:
    from packager.audio.settings import FrontEnd

Decoder = Literal["fomo", "yolo"]


@dataclass(frozen=True)
class StageOptions:
    """Parsed values, with their files read. `ModelOptions.stages` makes them. Equal options give equal graphs."""

    labels: tuple[str, ...] = ()
    image_scale: ImageScale | None = None
    scoring: ScoringOptions = field(default_factory=ScoringOptions)
    decode: Decoder | None = None
    min_score: float | None = None
    max_overlap: float | None = None
    max_objects: int | None = None
    is_estimate: bool = False  # the network has the right sizes, but its values mean nothing
    integer_io: bool = False
    feed_rows: bool = False
    front_end: "FrontEnd | None" = None
    hop: int | None = None
    features: int | None = None  # the values in one step
    keep_state: bool | None = None  # only for a stream, whose image resets its own state or does not

    @property
    def descriptions(self) -> "StageOptions":
        """Only those that change nothing that is computed, and so can be given to a packed image."""
        return StageOptions(labels=self.labels, image_scale=self.image_scale, scoring=self.scoring)
