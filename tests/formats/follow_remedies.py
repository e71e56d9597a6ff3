"""Saves a model in each form that is refused, and runs the Python in the refusal, as its reader would.

Run as `python -m tests.formats.follow_remedies FOLDER`, so that no test has TensorFlow in memory.
"""

import contextlib
import json
import pickle
import sys
import textwrap
from pathlib import Path

import numpy as np

from packager import api
from packager.errors import InputError

# For each form, the file that is refused and the one that its remedy makes.
FILES = {
    "saved_model": ("model", "model.tflite"),
    "frozen_graph": ("model.pb", "model.tflite"),
    "tfjs": ("model.json", "model.h5"),
    "own_code": ("model.h5", "model.tflite"),
    "pickled_keras": ("model.pkl", "model.keras"),
    "pickled_scikit_learn": ("model.pkl", "model.onnx"),
}
INPUTS = np.random.default_rng(0).normal(size=(5, 4)).astype("float32")


def dense_model(keras, *last):
    return keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, "relu"), keras.layers.Dense(2), *last])


def write_tfjs(model):
    """As TF.js's layers format has it, in two shards."""
    entries = [{"name": weight.name.removesuffix(":0"), "shape": list(weight.shape)} for weight in model.weights]
    values = np.concatenate([weight.ravel() for weight in model.get_weights()])
    paths = ["group1-shard1of2.bin", "group1-shard2of2.bin"]
    for path, shard in zip(paths, np.array_split(values, 2), strict=True):
        shard.tofile(path)
    topology = {"model_config": json.loads(model.to_json())}
    saved = {"modelTopology": topology, "weightsManifest": [{"paths": paths, "weights": entries}]}
    Path("model.json").write_text(json.dumps(saved))


def save(form):
    """Writes the file that is refused. Returns the model."""
    import keras
    import tensorflow as tf
    import tf_keras
    from sklearn.linear_model import LinearRegression
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model = dense_model(keras)
    match form:
        case "saved_model":
            model.export("model", verbose=False)
        case "frozen_graph":
            function = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec((1, 4)))
            frozen = convert_variables_to_constants_v2(function).graph.as_graph_def()
            Path("model.pb").write_bytes(frozen.SerializeToString())
        case "tfjs":
            model = dense_model(tf_keras)
            write_tfjs(model)
        case "own_code":
            model = dense_model(keras, keras.layers.Lambda(lambda x: x * x + 1))
            model.save("model.h5")
        case "pickled_keras":
            Path("model.pkl").write_bytes(pickle.dumps(model))
        case "pickled_scikit_learn":
            model = LinearRegression().fit(INPUTS, INPUTS[:, :1] ** 2)
            Path("model.pkl").write_bytes(pickle.dumps(model))
    return model


def python_in_refusal(path):
    """The indented lines at its end."""
    try:
        api.load(path).inputs  # noqa: B018  (a model is read when it is first needed)
    except InputError as error:
        lines = str(error).splitlines()
    last_sentence = max(number for number, line in enumerate(lines) if not line.startswith(" "))
    return textwrap.dedent("\n".join(lines[last_sentence + 1 :]))


def main(root):
    import tensorflow as tf

    for form, (refused, _) in FILES.items():
        (root / form).mkdir(parents=True)
        with contextlib.chdir(root / form):
            model = save(form)
            np.save("expected.npy", model.predict(INPUTS))
            exec(python_in_refusal(refused), {"tf": tf, "model": model})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
