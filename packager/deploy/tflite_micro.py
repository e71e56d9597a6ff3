"""For users who stay on TFLite Micro: a .tflite file that carries our memory plan."""

from packager.formats.tflite.offline_plan import add_offline_plan
from packager.model.source import Source
from packager.quantize.export import export_tflite
from packager.simplify.unroll import needs_loops


def planned_tflite(source: Source) -> bytes:
    """The user's own file where it still describes the model, so that nothing else in it changes."""
    if original := source.original_tflite():
        return add_offline_plan(original)
    exported = export_tflite(source.network)
    # TFLite Micro places the tensors of a loop itself, so a plan could not say how much memory the model needs.
    return exported if needs_loops(source.network) else add_offline_plan(exported)
