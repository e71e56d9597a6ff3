"""A layer's packed variants: each of its own, with the blocks unpacked all at once or a batch at a time."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from packager.plan.layer import Layer, Variant
from packager.plan.layouts.packed import PackedParams
from packager.plan.packing.bits import BitsCoding
from packager.plan.packing.codes import CodesCoding
from packager.plan.packing.coding import Coding
from packager.plan.packing.floats import FloatsCoding
from packager.sizes import divide_up

CODECS: dict[str, type[Coding]] = {codec.layout.name: codec for codec in (BitsCoding, CodesCoding, FloatsCoding)}

_LEAST_BYTES = 96  # that can repay the params
_MOST_PARAMS = 0xFFFF
_BATCHES_TRIED = (1, 2, 4, 16)  # in a parcel, beside a batch for each block

# Instructions.
_STEP_COST = 290
_BATCH_COST = 90


@lru_cache(maxsize=512)  # variants that differ only in their tile have the same blocks
def _coding(codec: str, constants: bytes, block_count: int) -> Coding | None:
    return CODECS[codec].of(np.frombuffer(constants, "<u4").reshape(block_count, -1))


@dataclass(frozen=True, eq=False)
class Packable:
    """One variant of a layer, and its constants in one codec."""

    layer: Layer
    inner: Variant
    coding: Coding

    @staticmethod
    def of(layer: Layer, inner: Variant, codec: str) -> "Packable | None":
        """None where packing would not make the image smaller."""
        # Layers without weights stay as they are: the runtime and the host look some of them up by their layouts.
        if not layer.macs or layer.constant_bytes(inner) < _LEAST_BYTES:
            return None
        if CODECS[codec] is FloatsCoding and not _computes_with_floats(layer):
            return None
        coding = _coding(codec, layer.constants(inner), max(inner.block_count, 1))
        if coding is None:
            return None
        packable = Packable(layer, inner, coding)
        has_room_for_params = packable.own_params + len(inner.params.words()) <= _MOST_PARAMS
        return packable if has_room_for_params and packable.saved_bytes > 0 else None

    @property
    def block_count(self) -> int:
        return max(self.inner.block_count, 1)

    @property
    def block_bytes(self) -> int:
        return self.layer.constant_bytes(self.inner) // self.block_count

    @cached_property
    def own_params(self) -> int:
        return len(self.coding.params(self._packed_params(0, 1, 1), ()).words())

    @cached_property
    def saved_bytes(self) -> int:
        """As one parcel, and with its params counted."""
        packed_bytes = self.coding.parcel_bytes(self.block_count) + 4 * self.own_params
        return self.layer.constant_bytes(self.inner) - packed_bytes

    @property
    def instructions(self) -> float:
        """What unpacking it at once adds to an inference."""
        return _STEP_COST + self._decoding_cost

    @property
    def _decoding_cost(self) -> float:
        return self.coding.instructions

    def variants(self, page_bytes: int) -> list[Variant]:
        """From the largest batch to the smallest."""
        parcel_blocks = self._parcel_blocks(page_bytes)
        sizes = {divide_up(parcel_blocks, batches) for batches in _BATCHES_TRIED} | {1}
        return [self._variant(parcel_blocks, batch_blocks) for batch_blocks in sorted(sizes, reverse=True)]

    def _parcel_blocks(self, page_bytes: int) -> int:
        """All, where they fit the page. Otherwise the size that wastes the least, of those that fill half of it."""
        whole_bytes = self.coding.parcel_bytes(self.block_count)
        if not page_bytes or whole_bytes <= page_bytes:
            return self.block_count
        most = max(self.block_count * page_bytes // whole_bytes, 1)
        sizes = {blocks: self.coding.parcel_bytes(blocks) for blocks in range(most, divide_up(most, 2) - 1, -1)}
        fitting = [blocks for blocks, size in sizes.items() if size <= page_bytes]
        return min(fitting, key=lambda blocks: sizes[blocks] * divide_up(self.block_count, blocks), default=1)

    def _packed_params(self, first_param: int, parcel_blocks: int, batch_blocks: int) -> PackedParams:
        return PackedParams(
            layout=self.inner.params.id,
            block_bytes=self.block_bytes,
            block_count=self.block_count,
            first_param=first_param,
            parcel_blocks=parcel_blocks,
            batch_blocks=batch_blocks,
        )

    def _variant(self, parcel_blocks: int, batch_blocks: int) -> Variant:
        inner = self.inner
        starts = range(0, self.block_count, parcel_blocks)
        parcel_bytes = self.coding.parcel_bytes(parcel_blocks)
        batches = sum(divide_up(min(parcel_blocks, self.block_count - start), batch_blocks) for start in starts)
        per_step = _STEP_COST + batches * _BATCH_COST

        def pack() -> bytes:
            parcels = (self.coding.parcel(slice(start, start + parcel_blocks)) for start in starts)
            return b"".join(parcel.ljust(parcel_bytes, b"\0") for parcel in parcels)

        packed = self._packed_params(self.own_params, parcel_blocks, batch_blocks)
        return replace(
            inner,
            params=self.coding.params(packed, inner.params.words()),
            cost=lambda rows: inner.cost(rows) + per_step,
            first_step_cost=self._decoding_cost + (batches - 1) * self.layer.repeating_cost(inner, self.layer.rows),
            scratch_bytes=batch_blocks * self.block_bytes + inner.scratch_bytes,
            block_bytes=parcel_bytes,
            block_count=len(starts),
            pack=lru_cache(maxsize=1)(pack),
            keeps_scratch=True,
            inner_layouts=inner.layouts,
            packs=inner,
            makes_passes=batches > 1,
        )


def _computes_with_floats(layer: Layer) -> bool:
    return any(view.tensor.dtype == "float32" for view in (*layer.inputs, *layer.outputs))


@lru_cache(maxsize=4096)
def packables(layer: Layer, codec: str) -> dict[Variant, Packable]:
    """For each of the layer's variants that this codec makes smaller."""
    found = {variant: Packable.of(layer, variant, codec) for variant in layer.variants}
    return {variant: packable for variant, packable in found.items() if packable}


@lru_cache(maxsize=4096)
def packed_layer(layer: Layer, codec: str, page_bytes: int) -> Layer:
    """The same layer, with only packed variants."""
    variants = [each for packable in packables(layer, codec).values() for each in packable.variants(page_bytes)]
    return replace(layer, variants=tuple(variants))
