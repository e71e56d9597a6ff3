"""The steps of an image's schedule, for a host that has the image and not its plan."""

from collections.abc import Iterator

from packager.image.reader import Image
from packager.plan.paces import Pace
from packager.plan.plan import Step


def scheduled_rows(image: Image) -> Iterator[Step]:
    """In the order of mpk_next_step, which skips those with no rows."""
    first_layer = 0
    for loop in image.records["loops"]:
        indices = range(first_layer, first_layer + int(loop["layer_count"]))
        for iteration in range(int(loop["iterations"])):
            for index in indices:
                layer = image.records["layers"][index]
                pace = Pace(rate=int(layer["rate"]), shift=int(layer["rate_shift"]), lag=int(layer["lag"]))
                height = int(layer["rows"])
                rows = range(pace.rows_done(iteration, height), pace.rows_done(iteration + 1, height))
                if rows:
                    yield Step(index, rows)
        first_layer = indices.stop
