"""Where a detector's outputs hold the objects that it found."""

from dataclasses import dataclass

# The values of one object, in the order of `ObjectTable.columns` and a decoder's rows. Edges are shares of the frame.
COLUMNS = ("class", "score", "left", "top", "right", "bottom")
ONE = 1 << 16  # scores and edges are worked out in units of 1/65536


@dataclass(frozen=True)
class ObjectColumn:
    """One value of every object: that of row r is the element `first + r * stride` of an output."""

    output: int
    first: int
    stride: int


@dataclass(frozen=True, kw_only=True)
class ObjectTable:
    """The best objects come first. A row holds none if its score is 0, or under `min_score`."""

    columns: tuple[ObjectColumn, ...]
    rows: int
    min_score: float
    width: int  # of the model's input, in pixels
    height: int
    classes: int
    has_background: bool  # class 0 is no object
    is_added: bool  # the last output is no part of the network, but a decoder's
