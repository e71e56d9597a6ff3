"""For users who stay on TFLite Micro: a .tflite file that carries our memory plan."""

from packager.formats.tflite.flatbuffer import model_table
from packager.formats.tflite.offline_plan import add_offline_plan
from packager.formats.tflite.reader import operator_kinds
from packager.model.source import Source
from packager.quantize.export import export_tflite
from packager.reference.departures import OPEN_SIZE


def planned_tflite(source: Source) -> bytes:
    """The user's own file where it still describes the model, so that nothing else in it changes."""
    content = source.original_tflite()
    if not content or _has_loops_beyond_tflite_micro(content, source):
        content = export_tflite(source.network)
    # TFLite Micro places the tensors of a loop itself, so a plan could not say how much memory the model needs.
    return content if "WHILE" in operator_kinds(model_table(content)) else add_offline_plan(content)


def _has_loops_beyond_tflite_micro(content: bytes, source: Source) -> bool:
    """It has no lists of tensors, and cannot follow sizes that change from step to step."""
    kinds = operator_kinds(model_table(content))
    if "WHILE" not in kinds:
        return False
    return any("TensorList" in kind for kind in kinds) or OPEN_SIZE.sentence in source.network.departures
