"""For users who stay on TFLite Micro: a .tflite file that carries our memory plan."""

from packager.formats.tflite.offline_plan import add_offline_plan
from packager.model.source import Source
from packager.quantize.export import export_tflite


def planned_tflite(source: Source) -> bytes:
    """The user's own file where it still describes the model, so that nothing else in it changes."""
    return add_offline_plan(source.original_tflite() or export_tflite(source.graph, may_loop=False))
