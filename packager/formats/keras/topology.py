"""A Keras model as a tree of layers and their calls, whichever version of Keras saved it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from packager.errors import InputError, UnsupportedError
from packager.formats.keras.forms import Checked, Form, is_in_use
from packager.graph.model import Array, Shape

FUNCTIONAL = ("Functional", "Model")
WRONG_ARCHITECTURE = "Use the architecture that these weights were trained with."


def malformed(detail: str) -> InputError:
    return InputError(f"The Keras architecture is damaged: {detail}. Save the model again.")


@dataclass(frozen=True)
class KerasLink:
    """One output of one call of a layer in the same model."""

    layer: str
    call: int
    output: int


@dataclass
class KerasCall:
    """Arguments as Keras passed them, with a KerasLink in place of each tensor."""

    args: list[Any]
    kwargs: dict[str, Any] = field(default_factory=dict)

    def leaves(self) -> list[Any]:
        return flatten([self.args, self.kwargs])

    def links(self) -> list[KerasLink]:
        return [leaf for leaf in self.leaves() if isinstance(leaf, KerasLink)]

    def mapped(self, function: Callable[[Any], Any]) -> "KerasCall":
        return KerasCall(map_leaves(self.args, function), map_leaves(self.kwargs, function))


@dataclass
class ToolkitWrapper:
    """What the model optimization toolkit had put around a layer. `toolkit/` reads it."""

    kind: str
    config: dict[str, Any]  # unchecked
    inner_name: str = ""  # the layer has taken the wrapper's name, but its weights go by this one
    aware_activation: str | None = None  # the name of the layer's activation, if the wrapper rounds around it
    ranges: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # the two ends of each that was learned


@dataclass(eq=False)
class KerasLayer:
    """A layer, a model, or an operation that Keras recorded between layers."""

    name: str
    kind: str  # the class; for an operation, its function
    config: dict[str, Any]  # unchecked; read it through `setting` and `is_on`
    keras_version: int  # the major one, on which a few definitions depend
    label: str  # the name, qualified by the enclosing models where it is not unique
    is_operation: bool = False
    is_custom: bool = False
    calls: list[KerasCall] = field(default_factory=list)
    children: list["KerasLayer"] = field(default_factory=list)  # of a model or a TimeDistributed
    inputs: list[KerasLink] = field(default_factory=list)  # of a functional model
    outputs: list[KerasLink] = field(default_factory=list)
    weights: dict[str, Array] = field(default_factory=dict)
    wrapper: ToolkitWrapper | None = None
    keras_release: tuple[int, int] | None = None  # of the outermost model: the major and minor version, if recorded

    @property
    def is_model(self) -> bool:
        return self.kind in (*FUNCTIONAL, "Sequential") and not self.is_operation

    def walk(self) -> Iterator["KerasLayer"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def has(self, setting: str) -> bool:
        return self.config.get(setting) is not None

    def setting(self, name: str, form: Form[Checked], default: Checked | None = None) -> Checked:
        """Refuses a value of another form, and a missing one that has no default."""
        return form.check(name, self.config[name] if self.has(name) else default)

    def is_on(self, setting: str, default: bool = False) -> bool:
        return is_in_use(self.config.get(setting, default))

    def weight(self, name: str, shape: Shape) -> Array:
        if name not in self.weights:
            raise UnsupportedError(f"its {name} cannot be told from the weights of the refused layers beside it")
        stored = self.weights[name]
        if stored.shape != shape:
            raise InputError(
                f"Layer '{self.label}' needs a {name} of shape {shape}, but the stored one has shape {stored.shape}. "
                + WRONG_ARCHITECTURE
            )
        values = stored.astype(np.float32)
        if not np.isfinite(values).all():
            raise InputError(f"The {name} of layer '{self.label}' holds NaN or an infinity. Use an earlier checkpoint.")
        return values

    def bias(self, shape: Shape, name: str = "bias") -> Array:
        """Zeros, for a layer that has none."""
        return self.weight(name, shape) if name in self.weights else np.zeros(shape, np.float32)


def flatten(nested: Any) -> list[Any]:
    """The leaves of lists and dictionaries, in Keras's order."""
    if isinstance(nested, dict):
        nested = [nested[key] for key in sorted(nested)]
    if isinstance(nested, list):
        return [leaf for item in nested for leaf in flatten(item)]
    return [nested]


def map_leaves(nested: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(nested, dict):
        return {key: map_leaves(item, function) for key, item in nested.items()}
    if isinstance(nested, list):
        return [map_leaves(item, function) for item in nested]
    return function(nested)
