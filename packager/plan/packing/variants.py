"""A layer's packed variants: each of its own, with the blocks unpacked all at once or a batch at a time."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np

from packager.plan.batches import MOST_PARAMS, ScratchBatches, batch_sizes
from packager.plan.layer import Layer, Variant
from packager.plan.packing.bits import BitsCoding
from packager.plan.packing.codes import CodesCoding
from packager.plan.packing.coding import Coding
from packager.plan.packing.floats import FloatsCoding
from packager.sizes import divide_up

CODECS: dict[str, type[Coding]] = {codec.layout.name: codec for codec in (BitsCoding, CodesCoding, FloatsCoding)}

_LEAST_BYTES = 96  # that can repay the params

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
        coding = _coding(codec, layer.constants(inner), layer.stored_blocks(inner).count)
        if coding is None:
            return None
        packable = Packable(layer, inner, coding)
        has_room_for_params = packable.own_params + len(inner.params.words()) <= MOST_PARAMS
        return packable if has_room_for_params and packable.saved_bytes > 0 else None

    @property
    def block_count(self) -> int:
        return self.layer.stored_blocks(self.inner).count

    @property
    def block_bytes(self) -> int:
        return self.layer.stored_blocks(self.inner).block_bytes

    @cached_property
    def own_params(self) -> int:
        """The words before the inner layer's, which are as many however it is batched."""
        any_batches = ScratchBatches(self.layer, self.inner, parcel_blocks=1, batch_blocks=1)
        return len(self.coding.params(any_batches.params(first_param=0), inner_params=()).words())

    @cached_property
    def saved_bytes(self) -> int:
        """As one parcel, and with its params counted."""
        packed_bytes = self.coding.parcel_bytes(self.block_count) + 4 * self.own_params
        return self.layer.constant_bytes(self.inner) - packed_bytes

    @property
    def instructions(self) -> float:
        """What unpacking it at once adds to an inference."""
        return _STEP_COST + self.coding.instructions

    def variants(self, page_bytes: int) -> list[Variant]:
        """From the largest batch to the smallest."""
        parcel_blocks = self._parcel_blocks(page_bytes)
        sizes = batch_sizes(parcel_blocks) | {1}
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

    def _variant(self, parcel_blocks: int, batch_blocks: int) -> Variant:
        batches = ScratchBatches(self.layer, self.inner, parcel_blocks, batch_blocks)
        parcel_bytes = self.coding.parcel_bytes(parcel_blocks)

        @cache
        def pack() -> bytes:
            parcels = (self.coding.parcel(slice(blocks.start, blocks.stop)) for blocks in batches.parcels)
            return b"".join(parcel.ljust(parcel_bytes, b"\0") for parcel in parcels)

        return batches.variant(
            self.coding.params(batches.params(self.own_params), self.inner.params.words()),
            step_cost=_STEP_COST + batches.count * _BATCH_COST,
            filling_cost=self.coding.instructions,
            parcel_bytes=parcel_bytes,
            pack=pack,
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
