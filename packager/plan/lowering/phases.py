"""The layout phases: a transposed convolution as ordinary ones, on the quickest kernels that a core has for those.

Along one axis, input i adds its product with weight k to output i * stride + k - pad. So the outputs
q * stride + phase, for all q, take from input q + d with the weight phase + pad - d * stride, wherever there is one.
That is a convolution with a stride of 1. Integer sums do not depend on their order, so the outputs keep their bits.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from operator import attrgetter

import numpy as np

from packager.graph.model import Array
from packager.plan.layer import Variant, Window
from packager.plan.layouts.wide import Phase, PhasesLayout
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.geometry import GeometryAxis
from packager.sizes import divide_up, round_up

_MOST_PHASES = 64  # each stores the biases and rescales again
_BAND_PIXELS = 48  # enough to repay a kernel's setting itself up

# Instructions.
_STEP_COST = 250
_PHASE_COST = 90
_BAND_COST = 60
_ROW_COST = 80
_PIXEL_COST = 14
_COPIED_WORD_COST = 4
_COPIED_BYTE_COST = 5

Convolver = Callable[[Filter], list[Variant]]  # the variants of an ordinary convolution


def phased_variants(layer: Filter, convolver: Convolver) -> list[Variant]:
    """From the fastest to that with the least scratch. `layer` has the transposed convolution's weights, unturned."""
    strides = layer.window
    if strides.stride_y * strides.stride_x > _MOST_PHASES:
        return []
    if strides.stride_y > layer.output.height or strides.stride_x > layer.output.width:
        return []
    phases = [_phase(layer, y, x) for y in range(strides.stride_y) for x in range(strides.stride_x)]
    # A step of a phase does not follow on from the one before, so it can keep nothing in its scratch.
    choices = [[each for each in convolver(phase) if not (each.keeps_scratch or each.superseded)] for phase in phases]
    if not all(choices):
        return []

    def fastest(band: int) -> tuple[Variant, ...]:
        return tuple(min(variants, key=lambda variant: variant.cost(band)) for variants in choices)

    first = phases[0].output
    tall_band = min(divide_up(_BAND_PIXELS, first.width), first.height)
    smallest = tuple(min(variants, key=attrgetter("scratch_bytes")) for variants in choices)
    ways = dict.fromkeys([(tall_band, fastest(tall_band)), (1, fastest(1)), (1, smallest)])
    return [_Phased(layer, phases, inner, band).variant() for band, inner in ways]


@dataclass(frozen=True, eq=False)
class _PhaseAxis:
    size: int  # of the phase's output
    pad: int
    weights: Array  # for each tap, its index in the transposed window; outside that, it stands for a weight of zero

    @classmethod
    def of(cls, phase: int, transposed: GeometryAxis) -> "_PhaseAxis":
        stride = transposed.stride
        offset = phase + transposed.pad
        size = divide_up(transposed.outputs - phase, stride)
        nearest = min(divide_up(offset - transposed.taps + 1, stride), 0)  # as no window has a negative padding
        farthest = offset // stride
        # Kernels take a window of one tap to mean that the output has the input's size.
        if nearest == farthest and size != transposed.inputs:
            farthest += 1
        return cls(size, pad=-nearest, weights=offset - stride * np.arange(nearest, farthest + 1))

    def pick(self, weights: Array, axis: int) -> Array:
        """The phase's own along this axis."""
        taps = weights.shape[axis]
        then_zeros = np.insert(weights, taps, 0, axis)
        return then_zeros.take(np.where((self.weights >= 0) & (self.weights < taps), self.weights, taps), axis)


def _phase(layer: Filter, y: int, x: int) -> Filter:
    """The convolution whose first output is pixel (y, x) of the layer's."""
    down = _PhaseAxis.of(y, layer.down)
    across = _PhaseAxis.of(x, layer.across)
    tensor = replace(layer.output.tensor, shape=(1, down.size, across.size, layer.output.channels))
    return replace(
        layer,
        output=replace(layer.output, tensor=tensor, height=down.size, width=across.size),
        window=Window(height=len(down.weights), width=len(across.weights), pad_top=down.pad, pad_left=across.pad),
        weights=across.pick(down.pick(layer.weights, axis=1), axis=2),
    )


@dataclass(frozen=True, eq=False)
class _Phased:
    layer: Filter
    phases: list[Filter]
    inner: tuple[Variant, ...]  # one for each phase
    band: int

    def variant(self) -> Variant:
        band_bytes = round_up(self.band * self.phases[0].output.row_bytes, 4)
        return Variant(
            PhasesLayout(band=self.band, program=self._program()),
            cost=self._cost,
            scratch_bytes=band_bytes + max(variant.scratch_bytes for variant in self.inner),
            block_bytes=sum(variant.block_bytes * variant.block_count for variant in self.inner),
            block_count=1,
            pack=lambda: b"".join(variant.pack() for variant in self.inner),
            sweep_pixels=sum(variant.sweep_pixels or variant.tile for variant in self.inner),
            inner_layouts=frozenset(variant.layout for variant in self.inner),
        )

    def _program(self) -> tuple[int, ...]:
        records: list[int] = []
        inner_params: list[int] = []
        fixed_params = len(PhasesLayout(band=self.band, program=()).words())
        first_inner_param = fixed_params + len(self.phases) * len(fields(Phase))
        constants = 0
        for phase, variant in zip(self.phases, self.inner, strict=True):
            params = variant.params.words()
            records += Phase(
                layout=variant.params.id,
                first_param=first_inner_param + len(inner_params),
                param_count=len(params),
                constants=constants,
                block_bytes=variant.block_bytes,
                block_count=variant.block_count,
                height=phase.window.height,
                width=phase.window.width,
                pad_top=phase.window.pad_top,
                pad_left=phase.window.pad_left,
            ).words()
            inner_params += params
            constants += variant.block_bytes * variant.block_count
        return (*records, *inner_params)

    def _cost(self, rows: int) -> float:
        """Each phase has its share of the rows. Where that is less than one, it runs in only some of the steps."""
        share = rows / self.layer.window.stride_y
        phase_rows = max(round(share), 1)
        whole_bands, last_rows = divmod(phase_rows, self.band)
        pixel_bytes = self.layer.output.pixel_bytes
        copying = pixel_bytes * _COPIED_BYTE_COST if pixel_bytes % 4 else pixel_bytes // 4 * _COPIED_WORD_COST
        total = 0.0
        for phase, variant in zip(self.phases, self.inner, strict=True):
            total += _PHASE_COST + whole_bands * (_BAND_COST + variant.cost(self.band))
            if last_rows:
                total += _BAND_COST + variant.cost(last_rows)
            total += phase_rows * (_ROW_COST + phase.output.width * (_PIXEL_COST + copying))
        return _STEP_COST + total * share / phase_rows
