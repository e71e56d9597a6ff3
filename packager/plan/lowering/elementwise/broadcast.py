"""Views in which two operands broadcast as the kernels can: by whole rows, pixels or channels."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from packager.graph.model import Tensor, with_rank
from packager.plan.layer import MAX_EXTENT, View

_LONGEST_REPEAT = 64  # elements, to which a short constant grows so that a kernel's runs are longer


class BroadcastViews(NamedTuple):
    output: View
    first: View
    second: View


def broadcast_views(output: Tensor, first: Tensor, second: Tensor) -> BroadcastViews | None:
    """Tries every way to cut the axes into rows, columns and channels. None where no way suits both inputs.

    The output keeps its usual rows if it can, and then has as many channels as it can.
    """
    rank = len(output.shape)
    choices = []
    for cuts in itertools.combinations_with_replacement(range(rank + 1), 2):
        views = BroadcastViews(*(_cut(tensor, rank, *cuts) for tensor in (output, first, second)))
        fits = max(views.output.height, views.output.width) <= MAX_EXTENT
        if fits and _repeats_whole(views.first, views.output) and _repeats_whole(views.second, views.output):
            choices.append(views)
    if not choices:
        return None
    usual_height = View.rows(output).height
    best = max(choices, key=lambda views: (views.output.height == usual_height, views.output.channels))
    return _with_longer_runs(best)


def _cut(tensor: Tensor, rank: int, first_column_axis: int, first_channel_axis: int) -> View:
    shape = with_rank(tensor.shape, rank)
    return View(
        tensor,
        height=math.prod(shape[:first_column_axis]),
        width=math.prod(shape[first_column_axis:first_channel_axis]),
        channels=math.prod(shape[first_channel_axis:]),
    )


def _repeats_whole(view: View, output: View) -> bool:
    return all(own in (1, whole) for own, whole in zip(view.shape, output.shape, strict=True))


def _with_longer_runs(views: BroadcastViews) -> BroadcastViews:
    """Joins neighbouring pixels where a constant is the same for each, such as the three means of an RGB image."""
    output = views.output
    narrow = [view for view in views if (view.width, view.channels) != (output.width, output.channels)]
    if len(narrow) != 1:
        return views
    (constant,) = narrow
    is_one_pixel = constant.tensor.size == constant.channels > 1
    if not constant.tensor.is_constant or not is_one_pixel:
        return views
    counts = range(1, _LONGEST_REPEAT // output.channels + 1)
    count = max((count for count in counts if output.width % count == 0), default=1)

    def joined(view: View) -> View:
        if view is not constant:
            return View(view.tensor, view.height, view.width // count, view.channels * count)
        data = np.tile(view.tensor.values.ravel(), count)
        return View.flat(replace(view.tensor, shape=data.shape, data=data))

    return BroadcastViews(*map(joined, views))
