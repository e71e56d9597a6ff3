"""Turns the values that a reader found into those that an input takes, and refuses what it cannot take."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from packager.errors import InputError
from packager.graph.fixed_point import dequantize, quantize, type_range
from packager.graph.meaning import WHITE, ImageScale
from packager.graph.model import Array, Graph, Tensor
from packager.graph.operators.movement import gather_axes
from packager.notes import Routine, loud_if
from packager.reference.samples import sample_shape
from packager.samples.arrays import SampleArrays
from packager.samples.missing import MissingValues
from packager.samples.pictures import picture_shape
from packager.samples.pixels import SCALE_REMEDY, holds_pixels, scales_pixels_itself
from packager.samples.stacks import SampleStack

# Outliers are clipped, as on the board. Past this share of the values, the samples are scaled wrongly. Zeros are not
# counted: they fit any scale, and a black background would hide the rest.
MOST_CLIPPED = 1 / 3
# New data always has a few values beyond those of calibration, and the quantizer gives up the rarest on purpose.
_USUALLY_CLIPPED = 1 / 100


@dataclass(frozen=True)
class ValueRules:
    image_scale: ImageScale | None
    takes_stored_values: bool  # whether an array of a quantized input's own type is what that input stores


class _Form(enum.Enum):
    REAL = enum.auto()  # the numbers that the model was trained on
    STORED = enum.auto()  # quantized already
    PIXELS = enum.auto()  # real once the image scale is applied


class InputValues:
    """The samples of one input, from one source."""

    def __init__(self, stack: SampleStack, found: SampleArrays, graph: Graph, rules: ValueRules) -> None:
        self._stack = stack
        self._tensor = stack.tensor
        self._origin = found.origin
        self._rules = rules
        self._valid_ids = _valid_ids(graph, self._tensor)
        self._could_be_a_picture = picture_shape(sample_shape(self._tensor.shape)) is not None
        self._missing = MissingValues(graph, self._tensor)
        self.notes: list[str] = []
        self._form = self._find_form(found, graph)
        self._is_to_be_quantized = self._tensor.is_quantized and self._form is not _Form.STORED
        self._check()

    def chunks(self, size: int, count: int) -> Iterator[Array]:
        """In the input's own type."""
        for chunk in self._stack.chunks(size, count):
            if self._is_to_be_quantized:
                yield quantize(self._real(chunk), self._tensor)
            else:
                yield self._real(chunk).astype(self._tensor.dtype)

    def _find_form(self, found: SampleArrays, graph: Graph) -> _Form:
        scale = self._rules.image_scale
        if found.are_pixels:
            if scale is None:
                raise InputError(
                    f"The samples are pictures, and nothing says how the model wants them scaled. {SCALE_REMEDY}"
                )
            self.notes.append(Routine(f"The pixels of {self._origin} are scaled to {scale}."))
            return _Form.PIXELS

        dtype = self._stack.dtype.name
        takes_pixels = self._valid_ids is None and (len(graph.inputs) == 1 or self._could_be_a_picture)
        if not takes_pixels:
            scale = None
        # With an image scale, uint8 means pixels even for an input that stores uint8.
        is_stored_type = dtype == self._tensor.dtype and not (scale and dtype == "uint8")
        if is_stored_type and self._tensor.is_quantized and self._rules.takes_stored_values:
            return _Form.STORED
        if scale is None:
            if dtype == "uint8" and self._could_be_a_picture and self._tensor.dtype == "float32":
                note = (
                    f"The model gets the values in {self._origin} as they are, from 0 to {WHITE}. "
                    "If it was trained on scaled pixels, give their range with --image-scale."
                )
                self.notes.append(loud_if(not scales_pixels_itself(graph, self._tensor), note))
            return _Form.REAL
        if holds_pixels(self._stack.each_chunk(), scale, self._origin):
            self.notes.append(Routine(f"The values in {self._origin} are taken as pixels, and scaled to {scale}."))
            return _Form.PIXELS
        self.notes.append(
            Routine(f"The values in {self._origin} are scaled to {scale} already, and are taken as they are.")
        )
        return _Form.REAL

    def _real(self, chunk: Array) -> Array:
        if self._form is not _Form.PIXELS:
            return chunk
        assert self._rules.image_scale is not None
        scaled = self._rules.image_scale.apply(chunk)
        if self._tensor.dtype == "float32" or self._tensor.is_quantized:
            return scaled
        # A plain integer input takes pixels too, but resizing leaves fractions.
        has_whole_steps = self._rules.image_scale.white - self._rules.image_scale.black == WHITE
        return np.rint(scaled) if has_whole_steps else scaled

    def _check(self) -> None:
        """Reads every sample once, so that a fault shows before any work is done."""
        clipping = _Clipping(self._tensor) if self._is_to_be_quantized else None
        first = 0
        for chunk in self._stack.each_chunk():
            with np.errstate(all="ignore"):
                real = self._real(chunk)
                is_faulty = ~np.isfinite(real.astype(np.float32)) & ~self._missing.among(real)
                self._refuse(real, is_faulty, first, self._missing.what_is_not_taken)
                if clipping:
                    clipping.add(real)
                elif self._tensor.dtype != "float32":
                    is_changed = real.astype(self._tensor.dtype) != real
                    self._refuse(real, is_changed, first, f"takes {self._tensor.dtype}, and that is no such value")
            if self._valid_ids is not None:
                is_outside = (real < self._valid_ids.start) | (real >= self._valid_ids.stop)
                self._refuse(real, is_outside, first, f"takes ids from 0 to {self._valid_ids.stop - 1}")
            first += len(chunk)
        if clipping:
            self._judge(clipping)

    def _refuse(self, values: Array, is_faulty: Array, first_sample: int, what_it_takes: str) -> None:
        if is_faulty.any():
            place = np.unravel_index(is_faulty.argmax(), is_faulty.shape)
            raise InputError(
                f"Sample {first_sample + place[0]} (counting from 0) in {self._origin} holds {values[place]:.10g}, "
                f"but the input {self._tensor.name!r} {what_it_takes}. Correct or remove it."
            )

    def _judge(self, clipping: "_Clipping") -> None:
        tensor = self._tensor
        clipped = (
            f"{clipping.clipped:,} of {clipping.total:,} values in {self._origin} lie outside the range of the input "
            f"{tensor.name!r}, {clipping.lowest:.4g} to {clipping.highest:.4g}"
        )
        if clipping.clipped > MOST_CLIPPED * clipping.nonzero:
            raise InputError(f"{clipped}. {self._scaling_remedy(clipping)}")
        self.notes.append(
            Routine(
                f"The samples are taken as real values, and quantized to {tensor.dtype} for the input {tensor.name!r} "
                f"with its scale {tensor.scale:.6g} and zero point {tensor.zero_point}."
            )
        )
        if clipping.clipped > _USUALLY_CLIPPED * clipping.nonzero:
            self.notes.append(f"Warning: {clipped}, and are clipped.")
        elif clipping.clipped:
            self.notes.append(Routine(f"{clipped}, and are clipped."))

    def _scaling_remedy(self, clipping: "_Clipping") -> str:
        if self._form is _Form.PIXELS:
            return (
                f"Check that --image-scale is the range that pixels had in training, and not {self._rules.image_scale}."
            )
        remedies = ["Scale them as in training and calibration."]
        if clipping.are_whole:
            remedies.append(f"Are they pixels? {SCALE_REMEDY}")
            if self._rules.takes_stored_values:
                remedies.append(f"If they are quantized already, save them as {self._tensor.dtype} in a .npy file.")
        return " ".join(remedies)


class _Clipping:
    """Counts the real values that a quantized input cannot hold."""

    def __init__(self, tensor: Tensor) -> None:
        self._step = tensor.scale  # a value within one step of the range loses no more than rounding costs
        self.lowest, self.highest = dequantize(np.array(type_range(tensor.dtype)), tensor).tolist()
        self.total = 0
        self.nonzero = 0
        self.clipped = 0
        self.are_whole = True

    def add(self, real: Array) -> None:
        self.total += real.size
        self.nonzero += int(np.count_nonzero(real))
        self.clipped += int(np.count_nonzero((real < self.lowest - self._step) | (real > self.highest + self._step)))
        self.are_whole = self.are_whole and bool(np.all(real == np.rint(real)))


def _valid_ids(graph: Graph, tensor: Tensor) -> range | None:
    """For an input that chooses rows of a table, such as an embedding's: the rows that there are.

    The kernel clamps an id to stay within its memory, which would give another row's answer.
    """
    same_values = {tensor}
    table_lengths = []
    for op in graph.operators:
        if op.kind == "GATHER" and op.input(1) in same_values:
            axis, _ = gather_axes(op)
            table_lengths.append(op.input(0).shape[axis])
        elif op.kind in ("RESHAPE", "TRANSPOSE", "CAST") and op.input(0) in same_values:
            same_values.add(op.output)
    return range(min(table_lengths)) if table_lengths else None
