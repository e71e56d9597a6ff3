"""The part of a model's options that changes what is deployed."""

from dataclasses import dataclass

from packager.graph.meaning import ImageScale


@dataclass(frozen=True)
class StageOptions:
    """Parsed values, with their files read. `ModelOptions.stages` makes them. Equal options give equal graphs."""

    labels: tuple[str, ...] = ()
    image_scale: ImageScale | None = None
    hop: int | None = None
    features: int | None = None  # the values in one step
    keep_state: bool | None = None  # only for a stream, whose image resets its own state or does not
