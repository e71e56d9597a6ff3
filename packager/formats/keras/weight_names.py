"""The weights that each supported layer has, in the order in which Keras creates them."""

from packager.formats.keras.notation import parse_layer
from packager.formats.keras.topology import KerasLayer, malformed
from packager.graph.limits import check_limit

ATTENTION_PROJECTIONS = ("query", "key", "value", "output")
DENSE_CELLS = ("LSTMCell", "GRUCell", "SimpleRNNCell")
_WITH_THEIR_OWN_CELL = ("LSTM", "GRU", "SimpleRNN", "ConvLSTM1D", "ConvLSTM2D")
RECURRENT_KINDS = (*_WITH_THEIR_OWN_CELL, "RNN")

_KERNELS = {
    **dict.fromkeys(("Dense", "Conv1D", "Conv2D", "Conv1DTranspose", "Conv2DTranspose"), ("kernel",)),
    **dict.fromkeys(("DepthwiseConv1D", "DepthwiseConv2D"), ("kernel",)),
    **dict.fromkeys(("SeparableConv1D", "SeparableConv2D"), ("depthwise_kernel", "pointwise_kernel")),
    **dict.fromkeys((*_WITH_THEIR_OWN_CELL, *DENSE_CELLS), ("kernel", "recurrent_kernel")),
}
_MAX_CELLS = 100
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
        case "RNN":
            return [f"cell_{index}_{name}" for index, cell in enumerate(cells(layer)) for name in weight_names(cell)]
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
        inner.name = f"{bidirectional.name}/{side}"
        # Both sides put out zeros for a masked step, or one would have a step's neighbour in its place.
        inner.config["zero_output_for_mask"] = inner.is_on("return_sequences")
        _hand_down(bidirectional, inner, prefix=f"{side}_")
    return sides


def cells(layer: KerasLayer) -> list[KerasLayer]:
    """Those of an RNN, each with the weights that have been loaded for it. Any other recurrent layer is its own."""
    if layer.kind != "RNN":
        return [layer]
    found = [parse_layer(layer.config.get("cell"), layer.keras_version)]
    if found[0].kind == "StackedRNNCells" and not found[0].is_custom:
        saved = found[0].config.get("cells")
        if not isinstance(saved, list) or not saved:
            raise malformed(f"the RNN '{layer.label}' has no cells")
        check_limit("cells in one RNN", len(saved), _MAX_CELLS)
        found = [parse_layer(cell, layer.keras_version) for cell in saved]
    for index, cell in enumerate(found):
        if cell.kind in ("RNN", "Bidirectional"):
            raise malformed(f"the RNN '{layer.label}' has a layer for a cell")
        _hand_down(layer, cell, prefix=f"cell_{index}_")
    return found


def _hand_down(outer: KerasLayer, inner: KerasLayer, prefix: str) -> None:
    inner.label = outer.label
    for name, values in outer.weights.items():
        if name.startswith(prefix):
            inner.weights[name.removeprefix(prefix)] = values


def _bias(layer: KerasLayer) -> list[str]:
    return ["bias"] if layer.is_on("use_bias", default=True) else []


def _gamma_and_beta(layer: KerasLayer) -> list[str]:
    settings = {"gamma": "scale", "beta": "center"}
    return [name for name, setting in settings.items() if layer.is_on(setting, default=True)]
