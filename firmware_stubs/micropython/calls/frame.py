"""`model.predict_frame`, and what feed.py shares with it. frame.c does the work.

A closure with more than five variables and arguments allocates at each call, so the functions take the model instead.
"""

from array import array

from build_constants import (
    _CALL_FRAME,
    _MID_FRAME,
    _MORE_ROWS,
    _NEEDS_IMAGE_SCALE,
    _NO_BUFFER,
    _NO_FRAME,
    _SET_FRAME,
    _START,
    _TOO_MANY_ROWS,
    _WRONG_SIZE,
)

_FORMATS = ("gray", "rgb565", "rgb565-be", "rgb888", "yuv422")  # in the order of mcupack_format


def attach(model):
    model._camera = array("i", range(3))  # width, height and format, for the native code
    model._frame_size = array("i", bytes(8))  # of the frame that gave the last result, for objects()
    model._describe_camera = _describe_camera
    model._give_frame = _give_frame
    model.predict_frame = lambda frame, width, height, format: _predict_frame(model, frame, width, height, format)
    model.run = lambda: _run_on_frame(model, 0, 0)
    model.begin_frame = model.begin_input = model.feed_rows = _not_fed


def _not_fed(*arguments):
    raise ValueError("flash with --feed-rows, or use predict_frame()")


def _describe_camera(camera, width, height, format):
    if format not in _FORMATS:
        raise ValueError(f"the format is one of {_FORMATS}")
    if not (0 < width < 65536 and 0 < height < 65536) or (format == "yuv422" and width % 2):
        raise ValueError("give a width and a height from 1 to 65535, and for yuv422 an even width")
    camera[0] = width
    camera[1] = height
    camera[2] = _FORMATS.index(format)


def _give_frame(model, operation, phase, data):
    result = model._call(operation, phase, data, model._camera)
    if result == _NO_BUFFER:  # a camera's own kind of image may still have one
        result = model._call(operation, phase, memoryview(data), model._camera)
    if result >= 0 or result == _MORE_ROWS:
        return result
    if result == _WRONG_SIZE:
        raise ValueError("wrong length; a row has width pixels, of 1 byte for gray, 3 for rgb888, else 2")
    if result == _NEEDS_IMAGE_SCALE:
        raise ValueError("frames need --image-scale, and an input with a picture's shape")
    if result == _NO_FRAME:
        raise ValueError("call begin_frame() or begin_input() before each frame")
    if result == _TOO_MANY_ROWS:
        raise ValueError("too many rows; check the height, and begin again")
    if result == _MID_FRAME:
        raise ValueError("a frame is under way; finish it, or reset()")
    raise TypeError("stored rows are an array of inputs[0].typecode; pixels need begin_frame()")


def _predict_frame(model, frame, width, height, format):
    _describe_camera(model._camera, width, height, format)
    _give_frame(model, _CALL_FRAME, _SET_FRAME, frame)
    _run_on_frame(model, width, height)
    return model.outputs[0] if len(model.outputs) == 1 else model.outputs


def _run_on_frame(model, width, height):
    model._run(_START)
    model._frame_size[0] = width
    model._frame_size[1] = height
