"""Files with the toolkit's layers, written without it."""

import json

import h5py
import numpy as np

INPUT = {"class_name": "InputLayer", "config": {"name": "input", "batch_input_shape": [None, 6]}}


def _object(kind, **config):
    return {"class_name": kind, "config": config}


def dense(name, kernel, activation="linear"):
    """Each of these functions gives a layer's architecture, and its weights by name."""
    bias = np.linspace(-0.3, 0.3, kernel.shape[1])
    layer = _object("Dense", name=name, units=kernel.shape[1], activation=activation)
    return layer, {f"{name}/kernel:0": kernel, f"{name}/bias:0": bias}


def wrapped(kind, inner, own, **settings):
    layer, weights = inner
    name = f"outer_{layer['config']['name']}"
    own = {f"{name}/{role}:0": values for role, values in own.items()}
    return _object(kind, name=name, layer=layer, **settings), weights | own


def rounding(low, high):
    quantizer = _object("AllValuesQuantizer", num_bits=8, per_axis=False, symmetric=False, narrow_range=False)
    weights = {"first/first_min:0": low, "first/first_max:0": high, "first/optimizer_step:0": -1}
    return _object("QuantizeLayer", name="first", quantizer=quantizer), weights


def aware_dense(name, kernel, activation, low, high, config="Default8BitQuantizeConfig"):
    part = "pre_activation" if activation == "softmax" else "post_activation"
    peak = np.abs(kernel).max()
    own = {"optimizer_step": -1, "kernel_min": -peak, "kernel_max": peak, f"{part}_min": low, f"{part}_max": high}
    inner = dense(name, kernel, _object("QuantizeAwareActivation", activation=activation))
    settings = _object(config, weight_attrs=["kernel"], activation_attrs=["activation"], quantize_output=False)
    return wrapped("QuantizeWrapperV2", inner, own, quantize_config=settings)


def write_h5(path, *layers):
    architecture = _object("Sequential", layers=[INPUT, *(layer for layer, _ in layers)])
    with h5py.File(path, "w") as file:
        file.attrs["model_config"] = json.dumps(architecture)
        root = file.create_group("model_weights")
        root.attrs["layer_names"] = [layer["config"]["name"] for layer, _ in layers]
        for layer, weights in layers:
            group = root.create_group(layer["config"]["name"])
            group.attrs["weight_names"] = list(weights)
            group.update(weights)
    return path
