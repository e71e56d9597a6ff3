"""What a model that listens has besides `push`."""

from build_constants import _CALL_AUDIO


def attach(model):
    model.sample_rate = model._call(_CALL_AUDIO, 0)
    model.heard = lambda: model._call(_CALL_AUDIO, 1)
