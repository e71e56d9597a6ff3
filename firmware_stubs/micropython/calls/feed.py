"""The methods of a model that was flashed with --feed-rows. feed.c does the work, and frame.py has attached before."""

from build_constants import (
    _BEGIN_FRAME,
    _BEGIN_INPUT,
    _BEGIN_WHOLE_FRAME,
    _CALL_FEED,
    _CONTINUE,
    _FEED_ROWS,
    _MORE_ROWS,
)


def attach(model):
    model._has_result = False
    model._feed = _feed
    model.begin_frame = lambda width, height, format: _begin_frame(model, width, height, format)
    model.begin_input = lambda: _begin(model, _BEGIN_INPUT, b"", 0, 0)
    model.feed_rows = lambda rows: _feed(model, _FEED_ROWS, rows)
    model.predict_frame = lambda frame, width, height, format: _feed_frame(model, frame, width, height, format)
    model.run = model.predict = model.predict_real = _needs_rows
    for name in ("top", "objects"):
        if hasattr(model, name):
            setattr(model, name, _only_with_result(model, getattr(model, name)))


def _begin(model, phase, frame, width, height):
    count = model._give_frame(model, _CALL_FEED, phase, frame)
    model._has_result = False
    if count:
        model._read_page(count)
    model._frame_size[0] = width
    model._frame_size[1] = height


def _begin_frame(model, width, height, format):
    model._describe_camera(model._camera, width, height, format)
    _begin(model, _BEGIN_FRAME, b"", width, height)


def _feed(model, phase, rows):
    count = model._give_frame(model, _CALL_FEED, phase, rows)
    if count == _MORE_ROWS:
        return False
    while count:
        model._read_page(count)
        count = model._call(_CONTINUE)
    model._has_result = True
    return True


def _feed_frame(model, frame, width, height, format):
    model._describe_camera(model._camera, width, height, format)
    _begin(model, _BEGIN_WHOLE_FRAME, frame, width, height)
    _feed(model, _FEED_ROWS, frame)
    return model.outputs[0] if len(model.outputs) == 1 else model.outputs


def _needs_rows(*inputs):
    raise ValueError("the model takes rows; use predict_frame() or feed_rows(), or flash without --feed-rows")


def _only_with_result(model, read):
    """Feeding uses the outputs' memory."""

    def checked(*arguments, **options):
        if not model._has_result:
            raise ValueError("no result; feed all the rows of a frame first")
        return read(*arguments, **options)

    return checked
