"""Which output gives the class, in the image."""

from collections.abc import Mapping

from packager.graph.meaning import ClassOutput, Reading
from packager.graph.model import Array
from packager.image.optional.field import OptionalField, Record, Writing
from packager.image.schema import ImageField, ImageReading


def _write(answer: ClassOutput, writing: Writing) -> list[Record]:
    return [{"output": answer.output, "reading": ImageReading[answer.reading.name]}]


def _read(rows: Array, records: Mapping[str, Array]) -> ClassOutput:
    number = min(int(rows[0]["reading"]), ImageReading.VALUE)  # as on a board, one of a later release gives no class
    return ClassOutput(int(rows[0]["output"]), Reading[ImageReading(number).name])


ANSWER = OptionalField(ImageField.ANSWER, "answer", _write, _read)
