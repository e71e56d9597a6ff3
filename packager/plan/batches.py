"""Running a layer's blocks a *batch* at a time, as paging, packing and the variants for a flash cache all do.

The kernel makes one *pass* over its input for each batch. A wrapping layout may first bring the batch into its scratch.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from packager.plan.layer import Layer, StoredBlocks, Variant
from packager.plan.layouts.definition import Layout
from packager.plan.layouts.packed import PackedParams
from packager.sizes import divide_up

MOST_PARAMS = 0xFFFF  # of a layer in an image, so of a wrapping layout and its inner one together
_BATCH_COUNTS = (1, 2, 4, 16)

# Instructions that a kernel spends again in each pass: to set itself up, and to go through its input.
_REPEATED_STEP_COST = 150
_REPEATED_PIXEL_COST = 50
_REPEATED_GATHERED_BYTE_COST = 2.5


def batch_sizes(block_count: int) -> set[int]:
    """The numbers of blocks in a batch that are worth trying."""
    return {divide_up(block_count, batches) for batches in _BATCH_COUNTS}


def further_pass_cost(layer: Layer, variant: Variant, rows: int) -> float:
    """What a kernel does for all its blocks together, it does again in each pass. This is a rough guess at it."""
    output = layer.outputs[0]
    pixels = output.height * output.width * rows / layer.rows
    depth = layer.macs / output.tensor.size
    gathering = _REPEATED_GATHERED_BYTE_COST * depth if variant.gathers else 0
    return _REPEATED_STEP_COST + pixels * (_REPEATED_PIXEL_COST + gathering)


@dataclass(frozen=True, eq=False)
class ScratchBatches:
    """A variant whose blocks are copied or unpacked to the scratch. packager/plan/layouts/packed.py has the terms."""

    layer: Layer
    inner: Variant
    parcel_blocks: int
    batch_blocks: int

    @property
    def _blocks(self) -> StoredBlocks:
        return self.layer.stored_blocks(self.inner)

    @property
    def parcels(self) -> list[range]:
        """The blocks in each."""
        blocks = range(self._blocks.count)
        return [blocks[start : start + self.parcel_blocks] for start in blocks[:: self.parcel_blocks]]

    @property
    def count(self) -> int:
        return sum(divide_up(len(parcel), self.batch_blocks) for parcel in self.parcels)

    def params(self, first_param: int) -> PackedParams:
        return PackedParams(
            layout=self.inner.params.id,
            block_bytes=self._blocks.block_bytes,
            block_count=self._blocks.count,
            first_param=first_param,
            parcel_blocks=self.parcel_blocks,
            batch_blocks=self.batch_blocks,
        )

    def variant(
        self, params: Layout, *, step_cost: float, filling_cost: float, parcel_bytes: int, pack: Callable[[], bytes]
    ) -> Variant:
        """The wrapping layout spends `step_cost` in each step, and `filling_cost` to bring in all the blocks once."""
        inner = self.inner
        further_passes = self.count - 1
        return replace(
            inner,
            params=params,
            cost=lambda rows: inner.cost(rows) + step_cost,
            first_step_cost=filling_cost + further_passes * further_pass_cost(self.layer, inner, self.layer.rows),
            scratch_bytes=self.batch_blocks * self._blocks.block_bytes + inner.scratch_bytes,
            block_bytes=parcel_bytes,
            block_count=len(self.parcels),
            pack=pack,
            keeps_scratch=True,
            inner_layouts=inner.layouts,
            packs=inner,
            makes_passes=further_passes > 0,
        )
