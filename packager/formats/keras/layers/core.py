"""Dense layers, and the layers that act only in training."""

from typing import Any

from packager.formats.keras.forms import COUNT
from packager.formats.keras.layers.activations import activate
from packager.formats.keras.layers.registry import converts, listed_inputs
from packager.formats.keras.topology import KerasLayer
from packager.formats.keras.values import KerasBuilder, Value


@converts("Dense", "units activation use_bias")
def _dense(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    units = layer.setting("units", COUNT)
    weights = layer.weight("kernel", (x.shape[-1], units)).T
    tensor = build.emit("FULLY_CONNECTED", build.arranged(x), weights, layer.bias((units,)), keep_num_dims=x.rank > 2)
    return activate(build, layer, Value.plain(tensor))


@converts(
    "Dropout SpatialDropout1D SpatialDropout2D GaussianDropout GaussianNoise AlphaDropout ActivityRegularization "
    "Identity RandomFlip RandomRotation RandomZoom RandomTranslation RandomContrast RandomBrightness",
    settings=None,
    takes=listed_inputs,
)
def _unchanged(build: KerasBuilder, layer: KerasLayer, inputs: list[Value]) -> Any:
    return inputs[0] if len(inputs) == 1 else inputs
