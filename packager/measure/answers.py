"""What each result of a run says: its best class, or its objects."""

from collections.abc import Iterator, Sequence

from packager.errors import InputError
from packager.graph.meaning import Reading
from packager.graph.model import Array, Graph
from packager.reference.answers import TopClass, answer_of, top_class
from packager.reference.objects import FoundObject, found_objects


def top_classes(interface: Graph, results: Sequence[Array]) -> list[TopClass | None]:
    if answer_of(interface.meaning, interface.outputs).reading is Reading.VALUE:
        raise InputError(
            "The model's outputs do not show a class. Say which one does, and how, with --labels, --scored-output or "
            "--score-kind."
        )
    return [top_class(interface.meaning, interface.outputs, values) for values in _each_result(interface, results)]


def objects_in(
    interface: Graph, results: Sequence[Array], frames: Sequence[tuple[int, int] | None] | None
) -> list[list[FoundObject]]:
    """`frames` has a width and a height for each result, where that is known."""
    if interface.meaning.objects is None:
        raise InputError("The model gives no objects. For a FOMO or YOLO model, give --decode fomo or --decode yolo.")
    each = list(_each_result(interface, results))
    if frames is not None and len(frames) != len(each):
        raise InputError(f"There are {len(frames)} samples and {len(each)} results. Give the samples that were run.")
    pairs = zip(each, frames or [None] * len(each), strict=True)
    return [found_objects(interface.meaning, interface.outputs, values, frame) for values, frame in pairs]


def _each_result(interface: Graph, results: Sequence[Array]) -> Iterator[tuple[Array, ...]]:
    expected = [(tensor.dtype, tensor.size) for tensor in interface.outputs]
    if [(values.dtype.name, values[:1].size) for values in results if len(values)] not in (expected, []):
        raise InputError("These are not the model's outputs. Give what `run` returned for it, with the same options.")
    return zip(*results, strict=True)
