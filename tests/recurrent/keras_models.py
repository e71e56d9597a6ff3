"""Saves recurrent models with real Keras 2 and Keras 3: `python -m tests.recurrent.keras_models FOLDER`.

FOLDER/VERSION/NAME/ has the model as model.h5 and model.keras, and vectors.npz with its outputs for some samples.
Those run one after another, so a stateful model carries its state from each to the next.
"""

import sys
from pathlib import Path

import numpy as np

STEPS = 5
PADDING = -1.0
BUILDERS = {}


def model(build):
    BUILDERS[build.__name__] = build
    return build


def sequence(keras, name="x", shape=(3,)):
    return keras.Input((STEPS, *shape), batch_size=1, name=name)


def vectors(keras, count, shape=(4,)):
    return [keras.Input(shape, batch_size=1, name=f"state_{index}") for index in range(count)]


@model
def stateful(keras, layers):
    return keras.Sequential(
        [
            sequence(keras),
            layers.LSTM(4, stateful=True, return_sequences=True),
            layers.Bidirectional(layers.GRU(3, stateful=True, return_sequences=True)),
            layers.RNN([layers.SimpleRNNCell(3), layers.LSTMCell(2)], stateful=True),
            layers.Dense(2),
        ]
    )


@model
def states(keras, layers):
    x = sequence(keras)
    first = vectors(keras, 2)
    y, *encoded = layers.LSTM(4, return_sequences=True, return_state=True)(x, initial_state=first)
    y, last = layers.GRU(4, return_state=True, go_backwards=True)(y, initial_state=encoded[1])
    both = layers.Bidirectional(layers.LSTM(4, return_sequences=True, return_state=True), merge_mode=None)
    return keras.Model([x, *first], [y, last, *both(x, initial_state=[*encoded, last, y])])


@model
def cells(keras, layers):
    x = sequence(keras)
    stack = [layers.GRUCell(3, reset_after=False), layers.LSTMCell(4, "elu"), layers.SimpleRNNCell(2, use_bias=False)]
    y, *final = layers.RNN(stack, return_sequences=True, return_state=True, go_backwards=True)(x)
    y = layers.Bidirectional(layers.RNN(layers.LSTMCell(3), return_sequences=True), merge_mode="ave")(y)
    y = layers.RNN(layers.GRUCell(4, activation="softsign", recurrent_activation="relu6"))(y)
    return keras.Model(x, [y, final[0], *final[1]])


@model
def masked(keras, layers):
    return keras.Sequential(
        [
            sequence(keras, "padded"),
            layers.Masking(PADDING),
            layers.Dense(4, "relu"),
            layers.Bidirectional(layers.GRU(3, return_sequences=True)),
            layers.Dropout(0.5),
            layers.LSTM(4, return_sequences=True, go_backwards=True),
            layers.LayerNormalization(),
            layers.RNN([layers.GRUCell(3), layers.SimpleRNNCell(2)], go_backwards=True),
        ]
    )


@model
def masked_branches(keras, layers):
    x = sequence(keras, "padded")
    (first,) = vectors(keras, 1)
    masked_x = layers.Masking(PADDING)(x)
    y, last = layers.GRU(4, return_sequences=True, return_state=True)(masked_x, initial_state=first)
    y = layers.Add()([y, layers.BatchNormalization()(layers.Dense(4)(masked_x))])
    y = layers.Concatenate()([y, masked_x])
    by_step = layers.TimeDistributed(layers.Dense(3))(y)
    zeroed = layers.SimpleRNN(2, return_sequences=True, zero_output_for_mask=True)(by_step)
    unmasked = layers.LSTM(2)(layers.Conv1D(2, 2)(y))  # a convolution drops the mask
    return keras.Model([x, first], [layers.GlobalAveragePooling1D()(y), last, zeroed, unmasked])


@model
def text(keras, layers):
    ids = sequence(keras, "ids", shape=())
    y = layers.Embedding(9, 4, mask_zero=True)(ids)
    return keras.Model(ids, layers.Dense(2)(layers.Bidirectional(layers.LSTM(3))(y)))


@model
def explicit_mask(keras, layers):
    """As Keras 3 records its masks up to 3.15."""
    ops = getattr(keras, "ops", None)
    x = sequence(keras, "padded")
    ids = sequence(keras, "ids", shape=())
    (first,) = vectors(keras, 1)
    if ops:
        spread = ops.broadcast_to(ops.expand_dims(ops.not_equal(ids, 0), -1), (1, STEPS, 2))
        either = ops.logical_or(spread, ops.zeros_like(spread))
        mask = ops.logical_and(ops.any(ops.not_equal(x, PADDING), axis=-1), ops.any(either, axis=-1))
    else:
        import tensorflow as tf

        mask = tf.math.not_equal(ids, 0)
    y = layers.Concatenate()([x, layers.Embedding(9, 2)(ids)])
    y = layers.GRU(4, return_sequences=True)(y, initial_state=first, mask=mask)
    return keras.Model([x, ids, first], layers.LSTM(2, return_sequences=True)(y))


@model
def nested(keras, layers):
    inner = keras.Sequential([keras.Input((STEPS, 4)), layers.GRU(3, return_sequences=True)])
    return keras.Sequential([sequence(keras, "ids", ()), layers.Embedding(9, 4, mask_zero=True), inner, layers.GRU(2)])


@model
def convolutional(keras, layers):
    x = sequence(keras, shape=(6, 5, 2))
    y, *encoded = layers.ConvLSTM2D(3, (3, 2), strides=(2, 1), return_sequences=True, return_state=True)(x)
    y = layers.BatchNormalization()(y)
    y = layers.ConvLSTM2D(3, 2, padding="same", dilation_rate=2, go_backwards=True)(y, initial_state=encoded)
    return keras.Model(x, layers.Dense(2)(layers.Flatten()(y)))


@model
def convolutional_1d(keras, layers):
    recurrent = layers.ConvLSTM1D(2, 3, use_bias=False, stateful=True, return_sequences=True, activation="relu")
    return keras.Sequential([sequence(keras, shape=(6, 2)), recurrent, layers.Bidirectional(layers.ConvLSTM1D(2, 2))])


def draw_samples(random, name, shape):
    """An input called ids or padded has masked steps: at the end, at the start, in the middle, and then none."""
    if name == "ids":
        values = random.integers(1, 9, shape).astype(np.int32)
    else:
        values = random.normal(size=shape).astype(np.float32)
    if name in ("ids", "padded"):
        padding = 0 if name == "ids" else PADDING
        values[0::4, -2:] = values[1::4, :2] = values[2::4, 2] = padding
    return values


def write(keras, build, folder):
    built = build(keras, keras.layers)
    random = np.random.default_rng(0)
    for weight in built.weights:
        values = random.normal(0, np.prod(weight.shape[:-1]) ** -0.5, weight.shape)
        weight.assign(np.abs(values) + 0.5 if "variance" in weight.name else values)
    folder.mkdir(parents=True)
    for file in ("model.h5", "model.keras"):
        built.save(folder / file)

    names = [tensor.name for tensor in built.inputs]
    if isinstance(built, keras.Sequential):  # Keras 3 gives its input another name
        names = [built.get_config()["layers"][0]["config"]["name"]]
    inputs = [draw_samples(random, name, (4, *each.shape[1:])) for name, each in zip(names, built.inputs, strict=True)]
    results = []
    for sample in range(4):
        arguments = [values[sample : sample + 1] for values in inputs]
        result = built(arguments if len(arguments) > 1 else arguments[0])
        results.append(result if isinstance(result, list) else [result])
    arrays = {f"input_{index}": values for index, values in enumerate(inputs)}
    arrays |= {f"output_{index}": np.concatenate(parts) for index, parts in enumerate(zip(*results, strict=True))}
    np.savez(folder / "vectors.npz", **arrays)


if __name__ == "__main__":
    import keras as keras3
    import tf_keras

    for version, library in (("keras2", tf_keras), ("keras3", keras3)):
        for each, builder in BUILDERS.items():
            write(library, builder, Path(sys.argv[1]) / version / each)
