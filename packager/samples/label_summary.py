"""What the labels of all samples are like, from one pass over them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array
from packager.samples.arrays import SampleArrays
from packager.samples.stacks import chunk_size
from packager.wording import series

_MOST_ORIGINS_NAMED = 3


@dataclass
class LabelSummary:
    origin: str
    size: int  # the values in one sample's label
    used_names: dict[str, str] = field(default_factory=dict)  # each with the origin of a sample that has it
    folder_names: set[str] = field(default_factory=set)
    # Of the labels that are numbers:
    whole_numbers: set[int] = field(default_factory=set)  # where a label is one value
    fraction: float | None = None  # one that is no whole number
    rows_are_one_hot: bool = True  # or smoothed: shares that add up to 1

    @property
    def names(self) -> set[str]:
        return self.used_names.keys() | self.folder_names

    @property
    def are_0_or_1(self) -> bool:
        return self.fraction is None and self.whole_numbers <= {0, 1}

    def add_numbers(self, rows: Array) -> None:
        is_whole = rows == np.rint(rows)
        if self.size == 1:
            self.whole_numbers.update(map(int, np.unique(rows[is_whole])))
        fractions = rows[~is_whole]
        if fractions.size and self.fraction is None:
            self.fraction = float(fractions[0])
        self.rows_are_one_hot &= bool(rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1, atol=1e-3))


def summarize_labels(sources: Sequence[SampleArrays]) -> LabelSummary:
    sizes = {math.prod(source.labels.shape[1:]) for source in sources if source.labels is not None}
    origins = [source.origin for source in sources]
    if len(origins) > _MOST_ORIGINS_NAMED:
        origins = [origins[0], f"{len(origins) - 1:,} other files"]
    summary = LabelSummary(series(origins, "and"), max(sizes))
    if len(sizes) > 1 or 0 in sizes:
        raise InputError(f"The labels in {summary.origin} have sizes {sorted(sizes)}. Give each sample one label.")
    for source in sources:
        assert source.labels is not None
        summary.folder_names.update(source.class_folders)
        for chunk in source.labels.chunks(chunk_size(summary.size)):
            if are_names(chunk) and summary.size == 1:
                summary.used_names.update(dict.fromkeys(names_in(chunk), source.origin))
            elif chunk.dtype.kind in "fiub" and np.isfinite(chunk).all():
                summary.add_numbers(chunk.reshape(len(chunk), -1).astype(float))
            else:
                raise InputError(
                    f"A label in {source.origin} is neither one class name nor finite numbers. Correct or remove it."
                )
    return summary


def are_names(labels: Array) -> bool:
    return labels.dtype.kind in "USO"


def names_in(labels: Array) -> Iterator[str]:
    for name in labels.flat:
        yield (name.decode() if isinstance(name, bytes) else str(name)).strip()
