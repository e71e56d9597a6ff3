"""What a refusal for flash says about the weights: where they lie, and whether fewer bits could make them fit."""

from dataclasses import replace

from packager.fit.verdict import Budget, Judge, Verdict
from packager.graph.model import Graph
from packager.graph.operators import traits
from packager.model.model import Model
from packager.quantize.findings import FEWEST_BITS, FEWEST_SHRUNK_WEIGHTS
from packager.wording import series

_LAYERS_NAMED = 3
# What packing adds, roughly: its code, and params for each layer.
_DECODER_BYTES = 1200
_LAYER_BYTES = 64


def heaviest_layers(verdict: Verdict) -> list[str]:
    layers = sorted(verdict.deployable.layers, key=lambda layer: -layer.constant_bytes)[:_LAYERS_NAMED]
    named = [f"{layer.name!r} ({layer.constant_bytes:,} bytes)" for layer in layers if layer.constant_bytes]
    if not named:
        return []
    listed = series(named, "and")
    is_packed = any(layer.codec for layer in verdict.deployable.layers)
    opening = "With its weights packed, the" if is_packed else "The"
    return [f"{opening} heaviest {'layer is' if len(named) == 1 else 'layers are'} {listed}."]


def shrinking_advice(model: Model, judge: Judge) -> list[str]:
    """From the number of weights alone, so it needs no samples and says nothing of accuracy."""
    if model.source.image:
        return []
    if model.source.shrinker:
        return ["That is with the fewest bits that --shrink can give."]
    graph = model.source.uncalibrated if model.is_float else model.source.graph
    counts = _weight_counts(graph)
    unpacked = judge.assess(graph, replace(Budget.of(model.options), may_pack=False))
    if not counts or not unpacked.shortfall("flash"):
        return []
    added_bytes = _DECODER_BYTES + _LAYER_BYTES * len(counts)
    bits = 8 * (1 - (unpacked.shortfall("flash") + added_bytes) / sum(counts))
    if bits >= FEWEST_BITS:
        return [
            f"--shrink, with --calibration, could make it fit, with about {bits:.1f} bits for each weight. "
            "It reports what that costs in accuracy."
        ]
    least_bytes = unpacked.flash_bytes + added_bytes - sum(counts) * (8 - FEWEST_BITS) // 8
    return [f"--shrink cannot make it fit: with {FEWEST_BITS} bits for each weight it needs about {least_bytes:,}."]


def _weight_counts(graph: Graph) -> list[int]:
    """Of each int8 filter or matrix that is worth shrinking."""
    weights = {op.input(1) for op in graph.operators if traits(op).weighted}
    sizes = [tensor.size for tensor in weights if tensor.is_constant and tensor.dtype == "int8"]
    return [size for size in sizes if size >= FEWEST_SHRUNK_WEIGHTS]
