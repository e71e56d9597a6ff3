"""Converts recurrent models with TensorFlow's own converter: `python -m tests.recurrent.converted FOLDER`.

NAME.tflite is the file, and NAME.npz has samples with Keras's outputs for them.
"""

import sys
from pathlib import Path

import numpy as np

STEPS = 6


def stacked(layers, x):
    x = layers.Bidirectional(layers.GRU(4, return_sequences=True, reset_after=False, use_bias=False))(x)
    x = layers.SimpleRNN(3, return_sequences=True, go_backwards=True, activation="relu")(x)
    return layers.LSTM(4, recurrent_activation="hard_sigmoid")(x)


def with_states(layers, x):
    _, state = layers.GRU(4, return_state=True)(x)
    return layers.LSTM(4, "relu", return_sequences=True, return_state=True)(x, initial_state=[state, state])


def masked(layers, x):
    x = layers.Bidirectional(layers.GRU(3, return_sequences=True))(layers.Masking()(x))
    return layers.LSTM(4, activation="elu")(x)


def wide(layers, x):
    return layers.Dense(2)(layers.GRU(24)(x))


# Each has the version of Keras, the model, the batch size and how it is converted.
FILES = {
    "stacked": (3, stacked, 1, "float"),
    "stacked_flex": (2, stacked, None, "flex"),
    "states": (2, with_states, 1, "float"),
    "states_flex": (3, with_states, None, "flex"),
    "masked": (3, masked, 1, "float"),
    "masked_flex": (2, masked, None, "flex"),
    "batch_of_three": (3, with_states, 3, "float"),
    "dynamic_range": (3, wide, 1, "dynamic range"),
    "int8": (3, wide, 1, "int8"),
    "int8_stacked": (2, stacked, 1, "int8"),
}


def quantized(content):
    """TensorFlow's calibrator crashes on a WHILE, from version 2.14 on. So its quantizer gets made-up ranges."""
    from tensorflow.lite.python import convert, schema_py_generated
    from tensorflow.lite.tools import flatbuffer_utils

    model = flatbuffer_utils.convert_bytearray_to_object(content)
    random = np.random.default_rng(0)
    for tensor in (tensor for subgraph in model.subgraphs for tensor in subgraph.tensors):
        if tensor.type == schema_py_generated.TensorType.FLOAT32 and model.buffers[tensor.buffer].data is None:
            tensor.quantization = schema_py_generated.QuantizationParametersT()
            tensor.quantization.min = [-random.uniform(3, 4)]
            tensor.quantization.max = [random.uniform(3, 4)]
    return convert.mlir_quantize(flatbuffer_utils.convert_object_to_bytearray(model))


def write(folder, name):
    import keras
    import tensorflow as tf
    import tf_keras

    version, build, batch, how = FILES[name]
    library = keras if version == 3 else tf_keras
    x = library.Input(batch_shape=(batch, STEPS, 3))
    model = library.Model(x, build(library.layers, x))
    random = np.random.default_rng(0)
    model.set_weights([random.normal(0, weight.shape[0] ** -0.5, weight.shape) for weight in model.get_weights()])

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if how == "flex":
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
        converter._experimental_lower_tensor_list_ops = False
    if how == "dynamic range":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    content = converter.convert()
    (folder / f"{name}.tflite").write_bytes(quantized(content) if how == "int8" else content)

    samples = random.normal(size=(3, STEPS, 3)).astype(np.float32)
    samples[0, :2] = samples[1, 2] = samples[1, 4:] = 0
    by_sample = [tf.nest.flatten(model(part)) for part in np.split(samples, 3 // (batch or 1))]
    np.savez(folder / name, samples, *map(np.concatenate, zip(*by_sample, strict=True)))


if __name__ == "__main__":
    for each in FILES:
        write(Path(sys.argv[1]), each)
