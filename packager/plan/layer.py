"""What lowering hands to the planner: layers, and the ways in which each can run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from packager.graph.model import Tensor
from packager.plan.layouts.cached import InRamLayout
from packager.plan.layouts.definition import Layout
from packager.sizes import pad_bytes, round_up

MAX_EXTENT = 0xFFFF  # of a view's height and width, and of every field of a window


@dataclass(frozen=True)
class View:
    """A tensor as a layer sees it: rows of pixels of channels. A constant one is stored in the layer's block."""

    tensor: Tensor
    height: int
    width: int
    channels: int

    @classmethod
    def flat(cls, tensor: Tensor) -> "View":
        """All of it as one pixel."""
        return cls(tensor, 1, 1, tensor.size)

    @classmethod
    def rows(cls, tensor: Tensor) -> "View":
        """The view that neighbouring layers agree on: the first axis past the batch counts rows, the last channels."""
        *outer, channels = tensor.shape or (1,)
        height = math.prod(outer[:2]) if len(outer) > 2 else math.prod(outer)
        width = math.prod(outer) // height
        if max(height, width) > MAX_EXTENT:
            return cls.flat(tensor)
        return cls(tensor, height, width, channels)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @cached_property
    def pixel_bytes(self) -> int:
        return self.channels * self.tensor.itemsize

    @cached_property
    def row_bytes(self) -> int:
        return self.width * self.pixel_bytes


@dataclass(frozen=True)
class Window:
    """The input pixels that one output pixel reads. The default is the pixel at the same place."""

    height: int = 1
    width: int = 1
    stride_y: int = 1
    stride_x: int = 1
    dilation_y: int = 1
    dilation_x: int = 1
    pad_top: int = 0
    pad_left: int = 0

    @property
    def row_span(self) -> int:
        """The input rows from its first to its last."""
        return (self.height - 1) * self.dilation_y + 1


@dataclass(frozen=True, eq=False)
class Variant:
    """One way to run a layer: a layout, with its constants, its scratch and its price."""

    params: Layout  # its class is the layout
    cost: Callable[[int], float]  # estimated instructions of one step over this many rows
    scratch_bytes: int = 0
    block_bytes: int = 0  # a multiple of 4; constant inputs are placed after these bytes
    block_count: int = 0  # with more than one, the kernel must run any range of them
    pack: Callable[[], bytes] = bytes  # all blocks; called only when an image is written
    keeps_scratch: bool = False  # fills its scratch in the step that starts at row 0, and relies on it in later ones
    # How far an output may overlap its input. A windowed kernel takes a step's output pixels in raster order, `tile`
    # at a time, counted from the step's first pixel.
    tile: int = 1
    gathers: bool = False  # it has read all that a tile needs before it writes any of the tile
    elementwise: bool = False  # it goes up through the elements, and reads each before it writes the same one
    sweep_pixels: int | None = None  # for which it reads its blocks once, where that is not its tile
    inner_layouts: frozenset[str] = frozenset()  # of the layers that a scan or a wrapping layout runs
    # Another layout does its work better, so it serves only a request that lacks that one. Left to choose, the planner
    # would mix the two to save a few bytes of RAM, and the model would carry the code of both.
    superseded: bool = False
    # The layout of a variant that this one supersedes. Where other layers need that kernel anyway, letting it stand in
    # here saves flash.
    stand_in: str | None = None
    # Only a variant with a wrapping layout has these.
    packs: "Variant | None" = None  # whose blocks it unpacks or copies to its scratch, with the layer's constant inputs
    first_step_cost: float = 0  # on top of `cost`
    makes_passes: bool = False  # over its input, one for each batch of blocks; so a step writes apart from it

    @property
    def layout(self) -> str:
        return self.params.name

    @property
    def layouts(self) -> frozenset[str]:
        """All whose kernels it needs."""
        return self.inner_layouts | {self.layout}

    @property
    def is_copy(self) -> bool:
        """Whether it runs from a copy of its blocks in RAM."""
        return isinstance(self.params, InRamLayout)

    @property
    def is_packed(self) -> bool:
        return self.packs is not None and not self.is_copy

    @property
    def must_run_whole(self) -> bool:
        """Otherwise it would unpack or copy its blocks again in every step."""
        return self.packs is not None and self.makes_passes

    def with_block(self, block: bytes) -> "Variant":
        """For a layout whose constants are one block."""
        return replace(self, block_bytes=len(block), block_count=1, pack=lambda: block)

    def in_one_step(self, time_steps: int) -> "Variant":
        """For a layer that has no window, and so takes as its one row the time steps that `cost` takes for rows."""
        return replace(self, cost=lambda rows: self.cost(time_steps))


@dataclass(frozen=True)
class StoredBlocks:
    """A layer's constants as an image counts them."""

    count: int
    block_bytes: int


@dataclass(frozen=True, eq=False)
class Layer:
    """One unit of an image that a kernel runs. An operator becomes none, one or several."""

    name: str
    kind: str  # of the operator that it comes from
    outputs: tuple[View, ...]  # everything that it writes, state tensors included
    inputs: tuple[View, ...]
    variants: tuple[Variant, ...]
    # With a window, the layer has one output and runs on any range of its rows, through rings. The window applies to
    # each input that is not constant and is not listed in `whole_inputs`. Without one, the layer runs in one step, and
    # its outputs share no memory with its inputs.
    window: Window | None = None
    whole_inputs: frozenset[int] = frozenset()  # such as the small side of a broadcast
    # It steps through the rows of its one input instead, keeps totals in its scratch, and writes its output after the
    # last row. Its window is the default one.
    accumulates: bool = False
    exact: bool = True  # false where float arithmetic may differ from the reference's in the last bits
    # It ranks its inputs' values, so a change in their last bits may change all of its outputs. Its first output starts
    # with the best score, unless it has only one.
    chooses: bool = False
    macs: int = 0

    @cached_property
    def rows(self) -> int:
        """What its steps count through."""
        if self.accumulates:
            return self.inputs[0].height
        return self.outputs[0].height if self.window else 1

    def window_over(self, position: int) -> Window | None:
        """For the input at this position. None where each step reads all of it."""
        return None if position in self.whole_inputs else self.window

    def constant_bytes(self, variant: Variant) -> int:
        """The variant's blocks, and the constant inputs."""
        operands = sum(round_up(tensor.nbytes, 4) for tensor in self._constants_after_blocks(variant))
        return variant.block_bytes * variant.block_count + operands

    def stored_blocks(self, variant: Variant) -> StoredBlocks:
        """Constant inputs lie in a layer's only block, so with them it has one even where its layout has none."""
        constant_bytes = self.constant_bytes(variant)
        if not constant_bytes:
            return StoredBlocks(count=0, block_bytes=0)
        count = max(variant.block_count, 1)
        return StoredBlocks(count, block_bytes=constant_bytes // count)

    def constants(self, variant: Variant) -> bytes:
        stored = variant.pack()
        for tensor in self._constants_after_blocks(variant):
            stored += pad_bytes(tensor.values.tobytes(), 4)
        assert len(stored) == self.constant_bytes(variant), "a variant packs the size that it stated"
        return stored

    def _constants_after_blocks(self, variant: Variant) -> list[Tensor]:
        return [] if variant.packs else [view.tensor for view in self.inputs if view.tensor.is_constant]

    @cached_property
    def fastest_variant(self) -> Variant:
        """In one step."""
        return min(self.variants, key=lambda variant: variant.cost(self.rows) + variant.first_step_cost)

    def keeps_scratch(self, variant: Variant) -> bool:
        return self.accumulates or variant.keeps_scratch
