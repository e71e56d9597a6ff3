"""Keras files that are written without Keras."""

import io
import json
import zipfile

import h5py
import numpy as np

KERNEL = np.array([[1, 2], [3, 4], [5, 6]], np.float32)


def config(**settings):
    dense = {"name": "head", "units": 2, "use_bias": False, "batch_input_shape": [None, 3], **settings}
    return {"class_name": "Sequential", "config": [{"class_name": "Dense", "config": dense}]}


def write_h5(path, architecture=None, kernel=KERNEL):
    with h5py.File(path, "w") as file:
        root = file.create_group("model_weights") if architecture else file
        if architecture:
            file.attrs["model_config"] = np.bytes_(json.dumps(architecture))
        root.attrs["layer_names0"] = [b"head"]
        root.create_group("head").attrs["weight_names"] = [b"head/kernel:0"]
        root["head/head/kernel:0"] = kernel
    return path


def write_zip(path, weights_path="layers/dense/vars/0"):
    with h5py.File(path.with_suffix(".h5"), "w") as file:
        file[weights_path] = KERNEL
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config.json", json.dumps(config()))
        archive.write(path.with_suffix(".h5"), "model.weights.h5")
    return path


def write_sequential(path, input_settings, layers, weights=None):
    """`layers` has a class and its settings for each layer, and `weights` goes by the path in the HDF5 file."""
    entries = [{"class_name": "InputLayer", "config": {"name": "input", **input_settings}}]
    for index, (kind, settings) in enumerate(layers):
        entries.append({"class_name": kind, "config": {"name": f"layer_{index}", "trainable": True, **settings}})
    return write_keras_3(path, {"class_name": "Sequential", "config": {"layers": entries}}, weights)


def write_keras_3(path, architecture, weights=None):
    stored = io.BytesIO()
    with h5py.File(stored, "w") as file:
        file.update(weights or {})
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "3.0.0"}))
        archive.writestr("config.json", json.dumps(architecture))
        archive.writestr("model.weights.h5", stored.getvalue())
    return path
