"""`model.objects`, for a detector. objects.c does the work."""

from array import array
from collections import namedtuple

from build_constants import _CALL_OBJECTS

Object = namedtuple("Object", ("label", "score", "x", "y", "width", "height"))


def attach(model):
    score = array("f", range(1))
    numbers = array("i", range(7))

    def objects(width=0, height=0):
        frame = getattr(model, "_frame_size", None)  # of the last predict_frame
        if frame and not width:
            width, height = frame[0], frame[1]
        if not (0 < width < 65536 and 0 < height < 65536) and (width or height):
            raise ValueError("give a width and a height from 1 to 65535")
        numbers[0] = width
        numbers[1] = height
        found = []
        row = model._call(_CALL_OBJECTS, 0, score, numbers)
        while row > 0:
            found.append(Object(model._name(numbers[2]), score[0], numbers[3], numbers[4], numbers[5], numbers[6]))
            row = model._call(_CALL_OBJECTS, row, score, numbers)
        return found

    model.objects = objects
