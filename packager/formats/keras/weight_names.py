"""The weights that each supported layer has, in the order in which Keras creates them."""

from packager.formats.keras.notation import parse_layer
from packager.formats.keras.topology import KerasLayer, malformed

ATTENTION_PROJECTIONS = ("query", "key", "value", "output")

_KERNELS = {
    **dict.fromkeys(("Dense", "Conv1D", "Conv2D", "Conv1DTranspose", "Conv2DTranspose"), ("kernel",)),
    **dict.fromkeys(("DepthwiseConv1D", "DepthwiseConv2D"), ("kernel",)),
    **dict.fromkeys(("SeparableConv1D", "SeparableConv2D"), ("depthwise_kernel", "pointwise_kernel")),
    **dict.fromkeys(("LSTM", "GRU", "SimpleRNN"), ("kernel", "recurrent_kernel")),
}
_MOVING = ("moving_mean", "moving_variance")
_RENORM = ("moving_stddev", "renorm_mean", "renorm_stddev")
_ADAPTED = ("mean", "variance", "count")
NEVER_TRAINED = (*_MOVING, *_RENORM, *_ADAPTED)


def weight_names(layer: KerasLayer) -> list[str]:
    if layer.is_operation:
        return []
    if layer.kind in _KERNELS:
        return [*_KERNELS[layer.kind], *_bias(layer)]
    match layer.kind:
        case "Bidirectional":
            return [f"{side}_{name}" for side, inner in directions(layer).items() for name in weight_names(inner)]
        case "MultiHeadAttention":
            roles = ["kernel", *_bias(layer)]
            return [f"{projection}_{role}" for projection in ATTENTION_PROJECTIONS for role in roles]
        case "BatchNormalization":
            renorm = _RENORM if layer.is_on("renorm") else ()
            return [*_gamma_and_beta(layer), *_MOVING, *renorm]
        case "LayerNormalization" | "GroupNormalization":
            return _gamma_and_beta(layer)
        case "Normalization" if not layer.has("mean"):
            return list(_ADAPTED)
        case "Attention" if layer.is_on("use_scale"):
            return ["scale"]
        case "Embedding":
            return ["embeddings"]
        case "PReLU":
            return ["alpha"]
        case "STFTSpectrogram":
            mode = layer.config.get("mode")
            return [f"{mode}_kernel"] if mode in ("real", "imag") else ["real_kernel", "imag_kernel"]
    return []


def directions(bidirectional: KerasLayer) -> dict[str, KerasLayer]:
    """The layers under "forward" and "backward", each with those weights that have been loaded for it."""
    config = bidirectional.config
    backward_key = "backward_layer" if bidirectional.has("backward_layer") else "layer"
    forward = parse_layer(config.get("layer"), bidirectional.keras_version)
    backward = parse_layer(config.get(backward_key), bidirectional.keras_version)
    if "Bidirectional" in (forward.kind, backward.kind):
        raise malformed(f"the Bidirectional '{bidirectional.label}' holds another")
    backward.config["go_backwards"] = not forward.is_on("go_backwards")
    sides = {"forward": forward, "backward": backward}
    for side, inner in sides.items():
        inner.label = bidirectional.label
        for name, values in bidirectional.weights.items():
            if name.startswith(f"{side}_"):
                inner.weights[name.removeprefix(f"{side}_")] = values
    return sides


def _bias(layer: KerasLayer) -> list[str]:
    return ["bias"] if layer.is_on("use_bias", default=True) else []


def _gamma_and_beta(layer: KerasLayer) -> list[str]:
    settings = {"gamma": "scale", "beta": "center"}
    return [name for name, setting in settings.items() if layer.is_on(setting, default=True)]
