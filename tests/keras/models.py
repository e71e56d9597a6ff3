"""Builds varied models in a real Keras, saves each in every format, and records what Keras computes.

Run as `python -m tests.keras.models FOLDER`: one process pays for importing TensorFlow, and no test has it in memory.
"""

import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np

BUILDERS = {}
REFUSED = {}
VOCABULARY = 300
FORMATS = ("model.h5", "model.keras", "model.weights.h5")


def model(builder):
    BUILDERS[builder.__name__] = builder
    return builder


def refused(builder):
    REFUSED[builder.__name__] = builder
    return builder


def is_keras_3(keras):
    return keras.__name__ == "keras"


def chain(x, *layers):
    for layer in layers:
        x = layer(x)
    return x


@model
def preprocessing(keras, layers):
    """Keras 2 saves the mode "caffe" only as .h5, so `main` makes that model apart."""
    return with_preprocessing(keras, layers, ["tf", "torch", "caffe"] if is_keras_3(keras) else ["tf", "torch"])


def with_preprocessing(keras, layers, modes):
    """Each mode before a convolution with padding and one without, and with the channels first."""
    preprocess = keras.applications.imagenet_utils.preprocess_input
    image = keras.Input((5, 4, 3))
    pixels = layers.Rescaling(60.0, offset=120.0)(image)
    outputs = []
    for mode in modes:
        gain = 0.02 if mode == "caffe" else 1.0
        for padding in ("valid", "same"):
            outputs.append(layers.Rescaling(gain)(layers.Conv2D(2, 3, padding=padding)(preprocess(pixels, mode=mode))))
        planes = preprocess(layers.Permute((3, 1, 2))(pixels), data_format="channels_first", mode=mode)
        outputs.append(layers.Rescaling(gain)(planes))
    return keras.Model(image, outputs)


@model
def crops(keras, layers):
    image = keras.Input((9, 12, 2))
    smooth = layers.AveragePooling2D(3, 1, padding="same")(image)
    sizes = [(4, 7), (9, 12), (11, 5), (10, 20)]
    outputs = [crop(*size)(smooth) for size in sizes for crop in (layers.CenterCrop, layers.RandomCrop)]
    return keras.Model(image, outputs)


@model
def convolutions_2d(keras, layers):
    return keras.Sequential(
        [
            keras.Input((13, 12, 3)),
            layers.Rescaling(0.5, offset=-1.0),
            layers.ZeroPadding2D(((1, 0), (2, 1))),
            layers.Conv2D(8, (3, 2), strides=(2, 1), padding="same", use_bias=False, name="z_first"),
            layers.BatchNormalization(scale=False),
            layers.ReLU(6.0),
            layers.Conv2D(
                6,
                3,
                dilation_rate=2,
                padding="same",
                groups=2,
                activation="relu",
                name="a second é" if is_keras_3(keras) else "a/b",
            ),
            layers.BatchNormalization(center=False),
            layers.DepthwiseConv2D(2, depth_multiplier=2),
            layers.PReLU(shared_axes=[1, 2]),
            layers.SeparableConv2D(4, 3, padding="same", depth_multiplier=2, activation="tanh"),
            layers.Conv2D(8, 2, groups=4, activation=layers.LeakyReLU(0.1)),
            layers.Cropping2D(((0, 1), (1, 0))),
            layers.AveragePooling2D(3, 2, padding="same"),
            layers.MaxPooling2D((1, 2), 1),
            layers.SpatialDropout2D(0.2),
            layers.Flatten(),
            layers.BatchNormalization(renorm=not is_keras_3(keras)),
            layers.Dropout(0.5),
            layers.Dense(5, activation="softmax"),
        ]
    )


@model
def convolutions_1d(keras, layers):
    x = keras.Input((20, 3))
    causal = chain(
        x,
        layers.Normalization(),
        layers.Conv1D(4, 3, padding="causal", dilation_rate=2),
        layers.BatchNormalization(),
        layers.Activation("relu"),
    )
    y = chain(
        layers.Add()([causal, layers.Conv1D(4, 1)(x)]),
        layers.ZeroPadding1D((1, 2)),
        layers.SeparableConv1D(5, 3, strides=2),
        layers.DepthwiseConv1D(2, depth_multiplier=2, padding="same"),
        layers.Cropping1D((1, 0)),
        layers.MaxPooling1D(2),
        layers.UpSampling1D(3),
        layers.AveragePooling1D(3, 2, padding="same"),
        layers.Conv1DTranspose(3, 3, strides=2),
    )
    return keras.Model(x, [layers.GlobalMaxPooling1D()(y), layers.GlobalAveragePooling1D(keepdims=True)(y), y])


@model
def channels_first(keras, layers):
    first = {"data_format": "channels_first"}
    x = keras.Input((3, 8, 7))
    y = chain(
        x,
        layers.ZeroPadding2D((1, 0), **first),
        layers.Conv2D(4, 3, **first),
        layers.BatchNormalization(axis=1),
        layers.PReLU(shared_axes=[2]),
        layers.MaxPooling2D(2, **first),
        layers.UpSampling2D((1, 2), **first),
        layers.Cropping2D((1, 0), **first),
    )
    y = layers.Concatenate(axis=1)([y, layers.Softmax(axis=1)(y)])
    flat = [layers.Flatten(**first)(y), layers.Flatten()(y), layers.GlobalAveragePooling2D(**first)(y)]
    return keras.Model(x, [layers.Dense(3)(layers.Concatenate()(flat)), y, layers.Dense(2)(y)])


@model
def activations(keras, layers):
    names = ["relu", "sigmoid", "tanh", "elu", "selu", "swish", "hard_sigmoid"]
    names += ["softsign", "softplus", "mish", "softmax"]
    if is_keras_3(keras):
        names += ["relu6", "leaky_relu", "hard_swish", "hard_tanh", "log_softmax"]
    others = [layers.LeakyReLU(), layers.ELU(0.5), layers.ReLU(1.5, negative_slope=0.1), layers.LayerNormalization()]
    x = keras.Input((6,))
    y = layers.Dense(7)(x)
    joined = layers.Concatenate()([layer(y) for layer in [*map(layers.Activation, names), *others]])
    return keras.Model(x, [joined, layers.Activation("exponential")(y)])


@model
def gelu(keras, layers):
    return keras.Sequential([keras.Input((6,)), layers.Dense(8, activation="gelu"), layers.Dense(2)])


@model
def merging(keras, layers):
    left = keras.Input((4, 5), name="z")
    right = keras.Input((5,), name="a")
    shared = layers.Dense(5, activation="sigmoid")
    a = shared(left)
    b = layers.RepeatVector(4)(shared(right))
    kinds = (layers.Add, layers.Subtract, layers.Average, layers.Maximum, layers.Minimum)
    merged = layers.Concatenate(axis=1)([*(kind()([a, b]) for kind in kinds), layers.Multiply()([a, right, b])])
    turned = chain(merged, layers.Permute((2, 1)), layers.Reshape((-1, 8)), layers.BatchNormalization(axis=1))
    products = [layers.Dot(2)([a, left]), layers.Dot(1)([right, shared(right)])]
    return keras.Model([left, right], [turned, *products])


@model
def nested(keras, layers):
    tied = layers.Dense(4)
    inner_input = keras.Input((4,))
    frozen = layers.Dense(4, trainable=False)
    hidden = chain(inner_input, frozen, layers.BatchNormalization(), tied, layers.Dense(4, activation="tanh"))
    inner = keras.Model(inner_input, [hidden, layers.Dense(4)(hidden)], name="inner")
    deep = keras.Sequential([layers.Dense(4), keras.Sequential([layers.BatchNormalization(), layers.Dense(4)])])
    x = keras.Input((4,))
    first, second = inner(x)
    return keras.Model(x, [inner(layers.Dense(4)(tied(deep(deep(first)))))[1], second])


@model
def repeated_names(keras, layers):
    def block(name):
        x = keras.Input((4,))
        inner = keras.Sequential([layers.Dense(4, name="same"), layers.BatchNormalization(name="norm")], name="part")
        return keras.Model(x, layers.Dense(4, name="last", trainable=name == "one")(inner(x)), name=name)

    x = keras.Input((4,))
    return keras.Model(x, block("two")(block("one")(x)))


@model
def arithmetic(keras, layers):
    x = keras.Input((6, 4))
    y = 2.0 - layers.Dense(4)(x / 3.0) * np.array([1, -2, 3, 4], "float32")
    y = (y + x)[:, 1:, ::-1] / (abs(x[:, :-1]) + 1.0)
    if is_keras_3(keras):
        ops = keras.ops
        y = ops.transpose(ops.concatenate([ops.clip(-y, -1.0, 2.0), ops.square(ops.tanh(y))], axis=-1), (0, 2, 1))
        z = ops.squeeze(ops.mean(ops.expand_dims(ops.sqrt(y * y + 1.0), -1), axis=[1]), -1)
        y = ops.pad(ops.reshape(ops.maximum(y, 0.5), (-1, 10, 4)), [[0, 0], [1, 2], [0, 0]])
    else:
        import tensorflow as tf

        y = tf.transpose(tf.concat([tf.clip_by_value(-y, -1.0, 2.0), tf.tanh(y) ** 2], -1), (0, 2, 1))
        z = tf.squeeze(tf.reduce_mean(tf.expand_dims(tf.sqrt(y * y + 1.0), -1), axis=[1]), -1)
        y = tf.pad(tf.reshape(tf.maximum(y, 0.5), (tf.shape(y)[0], 10, 4)), [[0, 0], [1, 2], [0, 0]])
    return keras.Model(x, [layers.Add()([z, z]), layers.Dense(2)(y[..., 0] if is_keras_3(keras) else y[:, :, 0])])


@model
def split_and_stacked(keras, layers):
    x = keras.Input((4, 5, 3))
    y = layers.Conv2D(6, 2)(x)
    if is_keras_3(keras):
        ops = keras.ops
        first, second = ops.split(y, 2, axis=-1)
        parts = ops.split(y, [1, 3], axis=2)
    else:
        import tensorflow as ops

        first, second = ops.split(y, 2, axis=-1)
        parts = ops.split(y, [1, -1, 1], 2)
    return keras.Model(x, [ops.stack([second, layers.Dense(3)(first)], axis=2), parts[1], parts[2] * parts[0]])


@model
def recurrent(keras, layers):
    x = keras.Input((5, 3))
    y = chain(
        x,
        layers.LSTM(4, return_sequences=True, recurrent_activation="hard_sigmoid"),
        layers.Bidirectional(layers.GRU(3, return_sequences=True)),
        layers.GRU(4, return_sequences=True, reset_after=False, go_backwards=True),
        layers.TimeDistributed(layers.Dense(4)),
    )
    last = layers.Bidirectional(layers.LSTM(2, use_bias=False), merge_mode="ave")(y)
    return keras.Model(x, [last, layers.SimpleRNN(3, activation="relu")(y), y])


@model
def decoder(keras, layers):
    return keras.Sequential(
        [
            keras.Input((2, 3, 4, 2)),
            layers.TimeDistributed(keras.Sequential([layers.Conv2D(3, 2), layers.BatchNormalization()])),
            layers.Reshape((4, 3, 3)),
            layers.Conv2DTranspose(4, 3, strides=2, padding="same"),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.Conv2DTranspose(3, (2, 3), strides=(3, 1)),
            layers.UpSampling2D((1, 2), interpolation="bilinear"),
            layers.Resizing(9, 7),
            layers.RandomFlip(),
            layers.Normalization(mean=[1.0, 2.0, 3.0], variance=[4.0, 1.0, 0.5]),
            layers.Normalization(axis=None, mean=1.0, variance=3.0, invert=True),
        ]
    )


@model
def attention(keras, layers):
    x = keras.Input((5, 6))
    memory = keras.Input((4, 3))
    y = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True))
    across = layers.MultiHeadAttention(3, 2, value_dim=4, use_bias=False, output_shape=3)
    y = across(query=y, value=memory, key=layers.Dense(2)(memory))
    return keras.Model([x, memory], [y, layers.Attention(use_scale=True)([y, memory])])


@model
def normalizations(keras, layers):
    x = keras.Input((3, 2, 6))
    y = layers.GroupNormalization(2)(x)
    rows = layers.Reshape((6, 6))(layers.GroupNormalization(-1, center=False)(y))
    return keras.Model(x, [layers.UnitNormalization(axis=1)(y), layers.Dot((1, 2), normalize=True)([rows, rows])])


@model
def embedding(keras, layers):
    ids = keras.Input((7,), name="ids")
    extra = keras.Input((3,))
    words = chain(ids, layers.Embedding(VOCABULARY, 8), layers.Conv1D(4, 3), layers.GlobalAveragePooling1D())
    return keras.Model([ids, extra], layers.Dense(3)(layers.Concatenate()([words, extra])))


@model
def any_size(keras, layers):
    x = keras.Input((None, None, 2), name="image")
    return keras.Model(x, layers.GlobalMaxPooling2D()(layers.Conv2D(3, 2)(x)))


@refused
def unsupported(keras, layers):
    class Doubler(layers.Layer):
        def call(self, x):
            return 2 * x

    x = keras.Input((4, 3), batch_size=1)
    y = chain(
        layers.Dropout(0.5, name="always")(layers.Dense(3, name="fine")(x), training=True),
        layers.Lambda(lambda it: it, name="code"),
        Doubler(name="own"),
        layers.ReLU(threshold=1.0, name="stepped"),
        layers.RNN(layers.GRUCell(2, recurrent_activation=lambda it: it), name="remembers"),
    )
    return keras.Model(x, y)


def _randomize(built, random):
    def draw(weight):
        is_positive = any(word in weight.name for word in ("variance", "stddev"))
        fan_in = np.prod(weight.shape[:-1]) if len(weight.shape) > 1 else 4
        values = random.uniform(0.5, 2, weight.shape) if is_positive else random.normal(0, fan_in**-0.5, weight.shape)
        return np.zeros(weight.shape, int) if "count" in weight.name else values.astype("float32")

    for weight in built.weights:
        weight.assign(draw(weight))
    for layer in built.layers:
        if hasattr(layer, "finalize_state"):
            layer.finalize_state()


def _save(built, folder):
    folder.mkdir(parents=True)
    built.save(str(folder / "model.h5"))
    built.save(str(folder / "model.keras"))
    built.save_weights(str(folder / "model.weights.h5"))
    (folder / "model.json").write_text(built.to_json())


def draw_samples(random, name, shape):
    return random.integers(0, VOCABULARY, shape, "int32") if name == "ids" else random.normal(0, 1, shape).astype("f4")


def _record(built, path, random):
    inputs = [draw_samples(random, x.name, (3, *(size or 5 for size in x.shape[1:]))) for x in built.inputs]
    outputs = built(inputs if len(inputs) > 1 else inputs[0], training=False)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    arrays = {f"input_{index}": x for index, x in enumerate(inputs)}
    np.savez(path, **arrays, **{f"output_{index}": np.asarray(y) for index, y in enumerate(outputs)})


def main(root):
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"  # without it, not every CPU runs channels_first
    import keras
    import tf_keras

    warnings.simplefilter("ignore")
    for version, package in (("keras2", tf_keras), ("keras3", keras)):
        for name, builder in {**BUILDERS, **REFUSED}.items():
            random = np.random.default_rng(1)
            built = builder(package, package.layers)
            folder = root / version / name
            _randomize(built, random)
            _save(built, folder)
            if name in BUILDERS:
                _record(built, folder / "vectors.npz", random)
        # A checkpoint from another instance of a model: other weights, and other automatic names.
        for name in ("convolutions_2d", "nested"):
            built = BUILDERS[name](package, package.layers)
            folder = root / version / name
            _randomize(built, random)
            built.save_weights(str(folder / ("best.h5" if package is tf_keras else "best.weights.h5")))
            _record(built, folder / "best.npz", random)
    caffe = with_preprocessing(tf_keras, tf_keras.layers, ["caffe"])
    caffe.save(str(root / "caffe.h5"))
    _record(caffe, root / "caffe.npz", random)
    (root / "done.json").write_text(json.dumps({"keras": keras.__version__, "tf_keras": tf_keras.__version__}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
