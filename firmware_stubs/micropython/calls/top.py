"""The labels in an image, and the best class of any kind of output."""

import struct
from array import array

from build_constants import _CALL_TOP


def attach(model):
    score = array("f", range(1))
    last = [None, None]  # a class and its name, so that a loop seldom allocates or reads a file

    def read(offset, count):
        if not model._page:
            return model._held[0][offset : offset + count]
        model._file.seek(offset)
        return model._file.read(count)

    def name(index):
        if index != last[0]:
            last[0] = last[1] = index
            start = model._call(_CALL_TOP, index)
            if start:  # packager/image/optional/texts.py has the format
                first, end = struct.unpack("<II", read(start + 4 * index, 8))
                last[1] = str(read(start + first, end - first - 1), "utf-8")
        return last[1]

    def best():
        index = model._call(_CALL_TOP, 0, score)
        return None if index < 0 else (name(index), score[0])

    model._name = name
    model._best = best
