"""How far an output may overlap an input that its layer is finishing with.

A windowed kernel goes through its output's pixels in raster order, and so moves up through its input too. The output
can therefore share the input's memory, if it starts far enough below that the writes never catch up with the reads.
That distance is the *lead*:

    input            |  finished with  |  yet to be read  |
    output   |          written        |
             |<lead >|

Before each write, the lowest input byte that is yet to be read is known, and so is the highest output byte that the
write reaches. The lead is the largest difference between the two. It is negative where the output can even start
inside the input. The method is known as *diagonal memory optimisation*.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from packager.graph.model import Array
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.paces import Pace


def lead_in_one_step(layer: Layer, variant: Variant, source: View) -> int:
    """For a layer that runs whole. The reads and writes are compared tile by tile."""
    output = layer.outputs[0]
    window = layer.window
    assert window is not None, "only a windowed layer overlaps its input"
    if variant.elementwise:
        return max(output.tensor.nbytes - source.tensor.nbytes, 0)

    # For each output pixel, the first input byte that it reads.
    top = np.maximum(np.arange(output.height) * window.stride_y - window.pad_top, 0)
    left = np.maximum(np.arange(output.width) * window.stride_x - window.pad_left, 0)
    first_read = (top[:, None] * source.row_bytes + left * source.pixel_bytes).ravel()
    # A later pixel can read lower, where padding makes the first rows' windows start alike: hence a suffix minimum.
    lowest_from_here = np.minimum.accumulate(first_read[::-1])[::-1]

    # For each tile, the lowest byte that it or a later one reads, and the bytes that are written once it is done.
    still_needed = lowest_from_here[:: variant.tile]
    tiles_done = np.arange(1, len(still_needed) + 1)
    written = np.minimum(tiles_done * variant.tile, len(first_read)) * output.pixel_bytes
    # A kernel that gathers has read its own tile's input before it writes, so only later tiles count.
    ahead = written[:-1] - still_needed[1:] if variant.gathers else written - still_needed
    return int(ahead.max(initial=-source.tensor.nbytes))


class RowWalk(NamedTuple):
    """How a layer of a chain goes down one tensor."""

    pace: Pace
    rows: int  # of the layer
    row_bytes: int  # of the tensor

    def rows_done(self, iterations: Array) -> Array:
        """Pace.rows_done, for many iterations at once."""
        progress = (iterations * self.pace.rate - self.pace.lag) >> self.pace.shift
        return np.minimum(np.maximum(progress, 0), self.rows)


@lru_cache(maxsize=16384)  # it depends on no variant, so the searches for all boards share it
def lead_in_chain(writer: RowWalk, reader: RowWalk, window: Window, *, source_bytes: int, reads_first: bool) -> int:
    """For a chain's last layer, and one that reads an input of the chain. They are compared iteration by iteration.

    With `reads_first`, the reader is an earlier layer, which has had its turn by the time that the last one writes.
    """
    iterations = np.arange(writer.pace.iterations_for(writer.rows))
    written = writer.rows_done(iterations + 1)
    done = reader.rows_done(iterations + 1 if reads_first else iterations)
    oldest = np.maximum(done * window.stride_y - window.pad_top, 0)
    ahead = written * writer.row_bytes - oldest * reader.row_bytes
    both_at_work = (written > 0) & (done < reader.rows)
    return int(ahead[both_at_work].max(initial=-source_bytes))
