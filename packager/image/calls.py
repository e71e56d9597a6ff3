"""What a program may call on some models only. A verdict counts a call's code and stack for the models that it serves.

To add one, list it below. Its C functions go in a file of their own in firmware_stubs/runtime/.

For MicroPython, give it an operation, write two files in firmware_stubs/micropython/calls/, and run
`tools.build_board_module`. NAME.c defines `mpk_call_NAME`. NAME.py defines `attach(model)`, which gives an opened model
its methods, and knows the operation as `_CALL_NAME`. Both become part of the native module of the models served.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from packager.graph.meaning import ClassOutput, Meaning, Reading
from packager.graph.model import Tensor
from packager.reference.answers import NO_ANSWER, guessed_answer
from packager.samples.frames import takes_frames


@dataclass(frozen=True)
class Call:
    name: str
    serves: Callable[[Meaning], bool]
    functions: tuple[str, ...]  # of the runtime's public C API
    operation: int | None = None  # of MicroPython's native code: from 32 up, and part of the stored format


FRAME = Call("frame", lambda meaning: meaning.image_scale is not None or meaning.feeds_rows, (), operation=44)

CALLS: tuple[Call, ...] = (
    Call("label", lambda meaning: bool(meaning.labels), ("mcupack_label", "mcupack_top", "mcupack_set_real")),
    Call("top", lambda meaning: bool(meaning.labels or meaning.answer), (), operation=32),
    Call("columns", lambda meaning: bool(meaning.feature_names), ("mcupack_feature_name",)),
    Call("objects", lambda meaning: meaning.objects is not None, ("mcupack_objects",), operation=33),
    Call("push", lambda meaning: meaning.stream is not None, ("mcupack_push", "mcupack_push_int16"), operation=36),
    Call("audio", lambda meaning: meaning.audio is not None, ("mcupack_heard", "mcupack_sample_rate"), operation=40),
    Call("predict_frame", lambda meaning: meaning.image_scale is not None, ("mcupack_predict_frame",)),
    FRAME,
    # It comes last, since on MicroPython it guards the methods that read a result.
    Call(
        "feed",
        lambda meaning: meaning.feeds_rows,
        ("mcupack_begin_frame", "mcupack_begin_input", "mcupack_feed_rows"),
        operation=45,
    ),
)

NATIVE_CALLS = tuple(call for call in CALLS if call.operation is not None)


def can_serve_one_model(calls: Sequence[Call]) -> bool:
    """Only such combinations are compiled for MicroPython."""
    names = {call.name for call in calls}
    return names.isdisjoint({"push", "audio"}) if "frame" in names else "feed" not in names


class Described(Protocol):
    """A graph, an image or a deployable."""

    @property
    def meaning(self) -> Meaning: ...

    @property
    def inputs(self) -> Sequence[Tensor]: ...

    @property
    def outputs(self) -> Sequence[Tensor]: ...


def calls_for(model: Described) -> tuple[Call, ...]:
    meaning = model.meaning
    guessed = guessed_answer(model.outputs)
    is_one_row = len(model.outputs) == 1 and guessed == ClassOutput(0, Reading.SCORES)  # which mcupack.py reads itself
    if not meaning.answer and guessed != NO_ANSWER and not is_one_row:
        meaning = replace(meaning, answer=guessed)
    if not takes_frames(meaning, model.inputs):
        meaning = replace(meaning, image_scale=None)
    return tuple(call for call in CALLS if call.serves(meaning))
