"""The converter of each Keras class. A setting that a converter does not declare is refused if it is in use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from packager.formats.keras.topology import KerasCall, KerasLayer, flatten
from packager.formats.keras.values import TENSOR, TENSORS, KerasBuilder, Value

Convert = Callable[[KerasBuilder, KerasLayer, Any], Any]  # gives a Value, or a list of them for several outputs
Function = TypeVar("Function", bound=Convert)


def only_input(call: KerasCall) -> Value:
    leaves = flatten(call.args)
    return TENSOR.check("input", leaves[0] if len(leaves) == 1 else leaves)


def listed_inputs(call: KerasCall) -> list[Value]:
    return TENSORS.check("input", flatten(call.args))


def whole_call(call: KerasCall) -> KerasCall:
    return call


@dataclass(frozen=True)
class LayerConverter:
    convert: Convert
    settings: frozenset[str] | None  # None where no setting matters at inference
    takes: Callable[[KerasCall], Any]  # picks the third argument of `convert` from the layer's call


CONVERTERS: dict[str, LayerConverter] = {}


def converts(
    kinds: str, settings: str | None = "", takes: Callable[[KerasCall], Any] = only_input
) -> Callable[[Function], Function]:
    """Registers a function for the classes in `kinds`. Both that and `settings` are names separated by spaces."""

    def register(function: Function) -> Function:
        declared = None if settings is None else frozenset(settings.split())
        for kind in kinds.split():
            CONVERTERS[kind] = LayerConverter(function, declared, takes)
        return function

    return register


def convert_layer(build: KerasBuilder, layer: KerasLayer, call: KerasCall) -> Value:
    converter = CONVERTERS[layer.kind]
    return converter.convert(build, layer, converter.takes(call))
