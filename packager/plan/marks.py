"""Leaves the runtime a way to tell whether an input is new. The runtime's inputs.c has the method.

After a run, the runtime writes a mark at an end of each input that the run consumed, but never under an output. Where
an input lay wholly under the outputs, no program could tell a second run from one whose input happens to equal the last
answer. So every plan has, for each input that it reads, one of these:

- the input is kept, which is how one that is too small for a mark is served;
- an end of the input lies clear of the outputs.
"""

from packager.graph.model import Tensor

MOST_MARKED_INPUTS = 16


def possible_marks(tensor: Tensor, position: int) -> list[range]:
    """The bytes that a mark at the front and one at the back would take, for the model's input at this position."""
    mark_bytes = 4 if tensor.dtype == "float32" else 8
    if tensor.nbytes < mark_bytes or position >= MOST_MARKED_INPUTS:
        return []
    end_of_words = tensor.nbytes // 4 * 4
    return [range(mark_bytes), range(end_of_words - mark_bytes, end_of_words)]
