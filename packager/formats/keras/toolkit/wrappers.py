"""Takes the toolkit's wrappers off their layers, and says what a quantizing one rounds.

A wrapper's config has the inner layer under "layer". A quantizing one also has "quantize_config", an object whose
class decides what is rounded and how. It replaces the inner layer's activation by

    {"class_name": "QuantizeAwareActivation", "config": {"activation": "relu" or {"class_name": "NoOpActivation"}}}

A QuantizeLayer wraps nothing. It rounds its input with the object under "quantizer".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from packager.errors import UnsupportedError
from packager.formats.keras.forms import COUNT, NUMBER
from packager.formats.keras.topology import KerasLayer, ToolkitWrapper

PRUNING = ("PruneLowMagnitude",)
CLUSTERING = ("ClusterWeights", "ClusterWeightsRNN", "ClusterWeightsMHA")
QUANTIZING = ("QuantizeWrapper", "QuantizeWrapperV2")
QUANTIZE_LAYER = "QuantizeLayer"
_WRAPPERS = (*PRUNING, *CLUSTERING, *QUANTIZING, "QuantizeAnnotate")
_PACKAGE = "tensorflow_model_optimization"

# The parts of a layer that can have a range, in the order in which the ranges are stored.
KERNEL = "kernel"
BEFORE_ACTIVATION = "pre_activation"
AFTER_ACTIVATION = "post_activation"
OUTPUT = "output"

_ROUNDED_BEFORE = ("softmax", "sigmoid", "tanh", "gelu")
_ROUNDED_AFTER = ("linear", "relu", "swish", "gelu")
_ACTIVATION_LAYERS_WITH_A_RANGE = ("relu", "relu6", "swish", "gelu")
_SCHEMES = ("Default8Bit", "DefaultNBit")
_LEARNING_QUANTIZERS = ("AllValuesQuantizer", "LastValueQuantizer", "MovingAverageQuantizer")


@dataclass(frozen=True)
class Rounding:
    bits: int
    is_narrow: bool = False
    fixed_ends: tuple[float, float] | None = None  # None where they are learned, and so stored


def unwrapped(outer: KerasLayer, module: Any, parse: Callable[[Any], KerasLayer]) -> KerasLayer:
    """The layer that stands for `outer`: itself, unless it is the toolkit's. `parse` reads an inner layer."""
    if module is not None and not str(module).startswith(_PACKAGE):
        return outer
    if outer.kind == QUANTIZE_LAYER:
        outer.is_custom = False
        outer.wrapper = ToolkitWrapper(outer.kind, outer.config)
        return outer
    if outer.kind not in _WRAPPERS:
        return outer
    inner = parse(outer.config.get("layer"))
    if inner.wrapper or inner.children:  # the toolkit makes neither, and the wrapper is then refused as unknown
        return outer
    inner.wrapper = ToolkitWrapper(outer.kind, outer.config, inner.name, _unwrap_activation(inner))
    inner.name = outer.name
    inner.label = outer.name
    inner.calls = outer.calls
    if outer.has("batch_input_shape"):
        inner.config["batch_input_shape"] = outer.config["batch_input_shape"]
    return inner


def _unwrap_activation(layer: KerasLayer) -> str | None:
    """Restores the plain activation. Returns its name if it was quantization-aware."""
    aware = None
    kind, settings = _class_and_settings(layer.config.get("activation"))
    if kind == "QuantizeAwareActivation":
        aware = layer.config["activation"] = settings.get("activation")
    if _class_and_settings(layer.config.get("activation"))[0] == "NoOpActivation":
        layer.config["activation"] = "linear"
    return aware if isinstance(aware, str) else None


def _class_and_settings(saved: Any) -> tuple[str, dict[str, Any]]:
    match saved:
        case {"class_name": str(kind), "config": dict(settings)}:
            return kind, settings
    return "", {}


def stores_weights(layer: KerasLayer) -> bool:
    """Whether it has a wrapper that stores something, such as a count of steps, even where the layer has no weights."""
    return layer.wrapper is not None and layer.wrapper.kind in (*PRUNING, *QUANTIZING, QUANTIZE_LAYER)


def roundings(layer: KerasLayer) -> dict[str, Rounding]:
    """How each part of the layer is rounded, in the order of their stored ranges."""
    if layer.wrapper is None:
        return {}
    if layer.wrapper.kind == QUANTIZE_LAYER:
        return _of_quantizer(layer.wrapper.config.get("quantizer"))
    if layer.wrapper.kind in QUANTIZING:
        return _of_quantize_config(layer, layer.wrapper.config.get("quantize_config"))
    return {}


def _of_quantizer(saved: Any) -> dict[str, Rounding]:
    kind, settings = _class_and_settings(saved)
    if saved is None or kind == "NoQuantizer":
        return {}
    if kind == "FixedQuantizer":
        return {OUTPUT: _fixed(settings)}
    if kind not in _LEARNING_QUANTIZERS:
        raise _custom("quantizer", kind)
    if settings.get("per_axis") is True:
        raise UnsupportedError("its quantizer has a range for each channel")
    bits = COUNT.check("num_bits", settings.get("num_bits"))
    return {OUTPUT: Rounding(bits, is_narrow=settings.get("narrow_range") is True)}


def _of_quantize_config(layer: KerasLayer, saved: Any) -> dict[str, Rounding]:
    kind, settings = _class_and_settings(saved)
    match kind:
        case "NoOpQuantizeConfig":
            return {}
        case "OutputOnlyConfig":  # of a plain layer before a quantization-aware one
            whole = _of_quantize_config(layer, settings.get("quantize_config"))
            return {part: rounding for part, rounding in whole.items() if part != KERNEL}
        case "FixedQuantizeConfig":
            learned = _of_quantize_config(layer, settings.get("config"))
            return {part: rounding if part == KERNEL else _fixed(settings) for part, rounding in learned.items()}
    return _of_default_config(layer, kind, settings)


def _fixed(settings: dict[str, Any]) -> Rounding:
    """The toolkit rounds to 8 bits here, whatever num_bits says."""
    low, high = (NUMBER.check(name, settings.get(name)) for name in ("init_min", "init_max"))
    return Rounding(8, is_narrow=settings.get("narrow_range") is True, fixed_ends=(low, high))


def _of_default_config(layer: KerasLayer, kind: str, settings: dict[str, Any]) -> dict[str, Rounding]:
    assert layer.wrapper
    scheme = next((scheme for scheme in _SCHEMES if kind.startswith(scheme)), None)
    if scheme is None:
        raise _custom("quantize_config", kind)
    of_results = Rounding(COUNT.check("num_bits_activation", settings.get("num_bits_activation", 8)))
    of_weights = Rounding(COUNT.check("num_bits_weight", settings.get("num_bits_weight", 8)), is_narrow=True)
    rounds_output = settings.get("quantize_output", True) is True

    match kind.removeprefix(scheme):
        case "OutputQuantizeConfig":
            parts = {OUTPUT: rounds_output}
        case "ActivationQuantizeConfig":
            parts = {OUTPUT: rounds_output and str(layer.config.get("activation")) in _ACTIVATION_LAYERS_WITH_A_RANGE}
        case "QuantizeConfig" | "ConvQuantizeConfig" | "ConvTransposeQuantizeConfig":
            parts = {
                KERNEL: _names_the_kernel(settings.get("weight_attrs")),
                BEFORE_ACTIVATION: layer.wrapper.aware_activation in _ROUNDED_BEFORE,
                AFTER_ACTIVATION: layer.wrapper.aware_activation in _ROUNDED_AFTER,
                OUTPUT: rounds_output,
            }
        case _:
            raise _custom("quantize_config", kind)
    return {part: of_weights if part == KERNEL else of_results for part, is_rounded in parts.items() if is_rounded}


def _names_the_kernel(weight_attrs: Any) -> bool:
    match weight_attrs:
        case []:
            return False
        case ["kernel" | "depthwise_kernel"]:
            return True
    raise UnsupportedError("it quantizes other weights than one kernel")


def _custom(setting: str, kind: str) -> UnsupportedError:
    return UnsupportedError(
        f"its {setting} is of the custom class {kind or None}, whose rounding is Python code and is not in the file"
    )
