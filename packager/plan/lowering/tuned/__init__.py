"""Layouts that suit one kind of core. Where they offer no variant for a layer, the plain layout serves.

An instruction set's prices name a folder of tuned kernels, and the module of that name here lowers to them.
"""

import importlib
from typing import Any, Protocol, cast

from packager.plan.layer import Variant
from packager.plan.lowering.addition import Addition
from packager.plan.lowering.filter import Filter
from packager.target.instruction_sets import InstructionSet


class TunedLowering(Protocol):
    """What each of these modules defines. `prices` is of the folder's own subclass of TunedPrices."""

    def filter_variants(self, layer: Filter, prices: Any) -> list[Variant]: ...

    def addition_variants(self, layer: Addition, prices: Any) -> list[Variant]: ...


def _lowering(folder: str) -> TunedLowering:
    return cast(TunedLowering, importlib.import_module(f"{__name__}.{folder}"))


def filter_variants(layer: Filter, isa: InstructionSet) -> list[Variant]:
    return _lowering(isa.tuned.folder).filter_variants(layer, isa.tuned) if isa.tuned else []


def addition_variants(layer: Addition, isa: InstructionSet) -> list[Variant]:
    return _lowering(isa.tuned.folder).addition_variants(layer, isa.tuned) if isa.tuned else []
