"""The microfrontend, the float spectrogram and the wake word's decision, with their tables."""

import math

import numpy as np

from packager.graph.fft import fft_points, fft_radices, fft_twiddles, split_factors
from packager.graph.fixed_point import type_range
from packager.graph.microfrontend import (
    FeatureFactor,
    Microfrontend,
    log_corrections,
    smoothing_steps,
    split_twiddles,
    twiddles,
)
from packager.graph.model import Array, Operator
from packager.graph.operators.audio import SpectrogramOptions
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts.audio import MicrofrontendLayout, SpectrogramLayout, WakeWordLayout
from packager.plan.layouts.elementwise import OutputLimits
from packager.plan.lowering.geometry import vector_view
from packager.sizes import pad_bytes, round_up
from packager.target.instruction_sets import InstructionSet

_COMPLEX_BYTES = 8


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    match op.kind:
        case "MICROFRONTEND":
            return [_microfrontend(op, isa)]
        case "SPECTROGRAM":
            return [_spectrogram(op, isa)]
        case "WAKE_WORD":
            return [_wake_word(op)]
    return None


def _places(radices: list[int]) -> Array:
    """Where each point must lie for the stages to work in place: at its number with the digits reversed."""
    return np.arange(math.prod(radices)).reshape(radices[::-1]).transpose().ravel()


def _block(*tables: Array) -> bytes:
    return pad_bytes(b"".join(table.tobytes() for table in tables), 4)


def _filled(table: Array, length: int) -> Array:
    """With zeros after it, up to this length."""
    return np.concatenate([table, np.zeros((length - len(table), *table.shape[1:]), table.dtype)])


def _microfrontend(op: Operator, isa: InstructionSet) -> Layer:
    settings: Microfrontend = op.options["settings"]
    frames, noise = op.operands
    block = _microfrontend_block(settings)
    factor = FeatureFactor.of(op.options["factor"])
    zero = op.output.zero_point
    _, highest = type_range(op.output.dtype)
    params = MicrofrontendLayout(
        points=settings.points,
        smoothing_bits=settings.smoothing_bits,
        smoothing=(smoothing_steps(settings.even_smoothing), smoothing_steps(settings.odd_smoothing)),
        min_signal_remaining=smoothing_steps(settings.min_signal_remaining),
        pcan=settings.pcan,
        snr_shift=settings.snr_shift if settings.pcan else 0,
        log=settings.log,
        correction_bits=settings.correction_bits,
        scale_shift=settings.scale_shift,
        multiplier=factor.multiplier,
        shift=factor.shift,
        limits=OutputLimits(lowest=0, highest=highest - zero, zero=zero),
    )
    per_point = 12 * len(fft_radices(settings.points)) + 45
    per_frame = per_point * settings.points + 280 * settings.bands
    cost = frames.shape[0] * per_frame * isa.plain_prices.microfrontend_slowness
    variant = Variant(params, cost=lambda rows: cost, scratch_bytes=4 * settings.points).with_block(block)
    return Layer(
        op.name,
        op.kind,
        outputs=(vector_view(op, op.output, settings.bands), View.flat(noise)),
        inputs=(vector_view(op, frames, settings.frame_length),),
        variants=(variant,),
    )


def _microfrontend_block(settings: Microfrontend) -> bytes:
    points = settings.points
    radices = fft_radices(points)
    lengths = np.cumprod(radices[:-1])  # of the transforms that each later stage joins
    turns = [np.outer(np.arange(length), [1, 2, 3]).ravel() / (4 * length) for length in lengths]
    triangles = settings.triangles
    return _block(
        settings.gain_curves.astype("<i2"),
        log_corrections().astype("<u2"),
        _filled(settings.window, 2 * points).astype("<i2"),
        _places(radices).astype("<u2"),
        _filled(twiddles(np.concatenate(turns)), points).astype("<i2"),
        split_twiddles(points).astype("<i2"),
        np.stack([triangles.falling, triangles.rising], axis=1).astype("<u2"),
        triangles.corners.astype("<u2"),
    )


def _spectrogram(op: Operator, isa: InstructionSet) -> Layer:
    options = SpectrogramOptions(**op.options)
    signals = op.input(0)
    window = op.input(1).values * np.float32(signals.scale)
    weights = op.optional_input(2)
    points = fft_points(options.fft_length)
    radices = fft_radices(points)
    bands = [] if weights is None else _sparse_bands(weights.values)
    block = _block(
        window.astype("<f4"),
        fft_twiddles(points).astype("<c8"),
        split_factors(options.fft_length).astype("<c8"),
        _filled(_places(radices), round_up(points, 2)).astype("<u2"),
        *bands,
    )
    params = SpectrogramLayout(
        fft_length=options.fft_length,
        window_length=len(window),
        frames=options.frames,
        step=options.step,
        first=options.first,
        reflects=options.reflects,
        preemphasis=options.preemphasis,
        magnitude=options.magnitude,
        has_bands=weights is not None,
        radices=tuple(radices),
    )
    per_frame = _frame_cost(params, sum(len(table) for table in bands), isa)
    variant = Variant(
        params,
        cost=lambda rows: 60 + rows * per_frame,
        scratch_bytes=_COMPLEX_BYTES * (points + max(radices, default=1)),
    ).with_block(block)
    return Layer(
        op.name,
        op.kind,
        outputs=(vector_view(op, op.output, op.output.shape[-1]),),
        inputs=(vector_view(op, signals, max(signals.shape[1:])),),
        variants=(variant,),
        window=Window(),
        whole_inputs=frozenset({0}),
        exact=False,
    )


def _sparse_bands(weights: Array) -> list[Array]:
    """For each band its first bin and count, and then the weights from its first that is not 0 to its last."""
    tables = []
    for row in weights:
        used = np.flatnonzero(row)
        first, end = (used[0], used[-1] + 1) if len(used) else (0, 0)
        tables += [np.array([first, end - first], "<u2"), row[first:end].astype("<f4")]
    return tables


def _frame_cost(params: SpectrogramLayout, weight_count: int, isa: InstructionSet) -> float:
    points = math.prod(params.radices)
    bins = params.fft_length // 2 + 1
    # For each point, a stage of radix 2 or 4 has up to 8 float operations, and any other 8 for each unit of its radix.
    stage_operations = sum(2 * radix if radix in (2, 4) else 8 * radix for radix in params.radices)
    operations = points * stage_operations + 2 * params.window_length + 10 * bins + 2 * weight_count
    bookkeeping = points * stage_operations + 16 * params.window_length + 12 * bins + 4 * weight_count
    roots = isa.float_cost(5 * bins) if params.magnitude else 0
    return isa.float_cost(operations) + bookkeeping + roots


def _wake_word(op: Operator) -> Layer:
    score, state = op.operands
    params = WakeWordLayout(threshold=op.options["threshold"], pause=op.options["pause"])
    return Layer(
        op.name,
        op.kind,
        outputs=(View.flat(op.output), View.flat(state)),
        inputs=(View.flat(score),),
        variants=(Variant(params, cost=lambda rows: 100 + 10 * state.size),),
    )
