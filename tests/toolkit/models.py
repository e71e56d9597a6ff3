"""Prunes, clusters and quantizes models with the real model optimization toolkit, and records what they compute.

Run as `python -m tests.toolkit.models FOLDER [NAME...]`, so that no test has TensorFlow in memory.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np

BUILDERS = {}
FORMATS = ("model.h5", "model.keras", "model.weights.h5")
# A layer with several masks gives them all one name, so Keras cannot save it as .h5.
WITHOUT_H5 = ("pruned_sequences",)
# The converter takes seconds for each.
CONVERTED = ("aware_cnn", "aware_branches", "aware_in_part", "aware_4_bits", "pruned_cnn", "clustered_cnn")

keras = layers = tf = tfmot = None  # imported by `main`
random = np.random.default_rng(0)


def model(builder):
    BUILDERS[builder.__name__] = builder
    return builder


def samples(built, count):
    return random.normal(0, 1, (count, *built.input_shape[1:])).astype("float32")


def randomized(built):
    """Fresh biases are zero and fresh normalizations do nothing, which would hide mistakes."""
    for weight in built.weights:
        if "variance" in weight.name:
            weight.assign(random.uniform(0.5, 2, weight.shape))
        elif "gamma" in weight.name:
            weight.assign(random.uniform(0.5, 2, weight.shape) * random.choice([-1, 1], weight.shape))
        elif len(weight.shape) == 1:
            weight.assign(random.normal(0, 0.3, weight.shape))
    return built


def trained(built, steps=2):
    """A few steps, run eagerly, set the masks and ranges, and move the weights after them."""
    optimizer = keras.optimizers.legacy.SGD(0.05)
    for _ in range(steps):
        with tf.GradientTape() as tape:
            outputs = built(samples(built, 16), training=True)
            loss = tf.reduce_mean((outputs - random.uniform(size=outputs.shape)) ** 2)
        gradients = tape.gradient(loss, built.trainable_weights, unconnected_gradients="zero")
        optimizer.apply_gradients(zip(gradients, built.trainable_weights, strict=True))
    # An activation's range starts at -6..6 and takes thousands of steps to settle, so each gets another by hand.
    for weight in built.weights:
        if any(f"/{role}_m" in weight.name for role in ("output", "pre_activation", "post_activation")):
            weight.assign(weight * random.uniform(0.3, 0.9))
    return built


def cnn():
    stack = [
        layers.Conv2D(6, 3, input_shape=(12, 12, 2)),
        layers.BatchNormalization(),
        layers.ReLU(6.0),
        layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(8, 2, use_bias=False, activation="relu"),
        layers.Flatten(),
        layers.Dropout(0.1),
        layers.Dense(12, activation="relu"),
        layers.Dense(4, activation="softmax"),
    ]
    return randomized(keras.Sequential(stack))


def sequences():
    steps = keras.Input((6, 4))
    x = layers.SeparableConv1D(5, 2)(steps)
    x = layers.Bidirectional(layers.GRU(3, return_sequences=True))(x)
    x = layers.MultiHeadAttention(2, 3)(x, x)
    x = layers.LSTM(4)(x)
    return randomized(keras.Model(steps, layers.Dense(3)(x)))


def pruned(built):
    schedule = tfmot.sparsity.keras.ConstantSparsity(0.6, begin_step=0, frequency=1)
    built = tfmot.sparsity.keras.prune_low_magnitude(built, schedule)
    for weight in built.weights:
        if "pruning_step" in weight.name:
            weight.assign(1)
    return trained(built)


def clustered(built, **settings):
    from tensorflow_model_optimization.python.core.clustering.keras.experimental import cluster

    start = tfmot.clustering.keras.CentroidInitialization.LINEAR
    return trained(cluster.cluster_weights(built, 6, start, **settings))


def aware(built, *scheme):
    toolkit = tfmot.quantization.keras
    return trained(toolkit.quantize_apply(toolkit.quantize_annotate_model(built), *scheme))


@model
def aware_cnn():
    return aware(cnn())


@model
def aware_branches():
    image = keras.Input((8, 8, 3))
    x = layers.Conv2D(6, 3, strides=2)(layers.ZeroPadding2D()(image))
    x = layers.LeakyReLU(0.2)(layers.BatchNormalization()(x))
    branch = layers.SeparableConv2D(6, 3, padding="same")(x)
    x = layers.ReLU()(layers.Add()([x, branch]))
    wide = layers.Conv2DTranspose(3, 2, strides=2, activation="relu")(x)
    x = layers.Concatenate()([wide, layers.UpSampling2D()(x), image])
    x = layers.Conv2D(8, 1, activation="tanh")(layers.AveragePooling2D()(x))
    x = layers.Dense(8)(layers.GlobalAveragePooling2D()(x))
    x = layers.ReLU()(layers.BatchNormalization()(x))
    return aware(randomized(keras.Model(image, layers.Dense(5, activation="sigmoid")(x))))


@model
def aware_apart_from_weights():
    """Where a ReLU is a layer of its own, the toolkit learns no range for the weights before it."""
    stack = [layers.Conv2D(4, 3, input_shape=(6, 6, 2), name="plain"), layers.ReLU(), layers.Flatten(), layers.Dense(3)]
    return aware(randomized(keras.Sequential(stack)))


@model
def aware_in_part():
    annotated = tfmot.quantization.keras.quantize_annotate_layer
    stack = [
        layers.Conv1D(4, 3, activation="relu", input_shape=(10, 3), name="before"),
        layers.Flatten(),
        annotated(layers.Dense(12, activation="relu")),
        annotated(layers.Dense(8, activation="relu")),
        layers.Dense(3, name="after"),
    ]
    return trained(tfmot.quantization.keras.quantize_apply(randomized(keras.Sequential(stack))))


@model
def aware_4_bits():
    n_bit = tfmot.quantization.keras.experimental.default_n_bit
    return aware(cnn(), n_bit.DefaultNBitQuantizeScheme(num_bits_weight=4, num_bits_activation=4))


@model
def aware_first_wrapper():
    """QuantizeWrapper, which came before QuantizeWrapperV2, stores the weights in another order."""
    config = aware(cnn()).to_json().replace("QuantizeWrapperV2", "QuantizeWrapper")
    with tfmot.quantization.keras.quantize_scope():
        return trained(randomized(keras.models.model_from_json(config)))


@model
def aware_after_pruning():
    stripped = tfmot.sparsity.keras.strip_pruning(pruned(cnn()))
    return aware(stripped, tfmot.experimental.combine.Default8BitPrunePreserveQuantizeScheme())


@model
def aware_after_clustering():
    sparse = tfmot.sparsity.keras.strip_pruning(pruned(cnn()))
    stripped = tfmot.clustering.keras.strip_clustering(clustered(sparse, preserve_sparsity=True))
    return aware(stripped, tfmot.experimental.combine.Default8BitClusterPreserveQuantizeScheme(preserve_sparsity=True))


@model
def aware_nested():
    base = aware(randomized(keras.Sequential([layers.Dense(8, activation="relu", input_shape=(5,)), layers.Dense(6)])))
    head = aware(randomized(keras.Sequential([layers.Dense(3, input_shape=(6,))])))
    features = keras.Input((5,))
    return keras.Model(features, head(base(features)))


@model
def aware_fixed_input():
    from tensorflow_model_optimization.python.core.quantization.keras import quantize

    with tfmot.quantization.keras.quantize_scope():
        return trained(quantize.fix_input_output_range(aware(cnn()), input_min=-2.0, input_max=3.0))


@model
def annotated():
    return tfmot.quantization.keras.quantize_annotate_model(cnn())


@model
def pruned_cnn():
    return pruned(cnn())


@model
def pruned_sequences():
    steps = keras.Input((6, 4))
    x = layers.SeparableConv1D(5, 2)(steps)
    x = layers.MultiHeadAttention(2, 3)(x, x)
    return pruned(randomized(keras.Model(steps, layers.LSTM(5)(x))))


@model
def pruned_nested():
    features = keras.Input((4,))
    base = keras.Sequential([layers.Dense(4, input_shape=(4,)), layers.BatchNormalization(), layers.Dense(4)])
    return pruned(randomized(keras.Model(features, layers.Dense(3)(base(features)))))


@model
def clustered_cnn():
    return clustered(cnn())


@model
def clustered_by_channel():
    sparse = tfmot.sparsity.keras.strip_pruning(pruned(cnn()))
    built = clustered(sparse, cluster_per_channel=True, preserve_sparsity=True)
    # No file holds its mask of zeros. After a call, as in validation, the stored choices of centroids show it.
    built(samples(built, 1))
    return built


@model
def clustered_sequences():
    return clustered(sequences())


def save(name, folder):
    built = BUILDERS[name]()
    folder.mkdir(parents=True, exist_ok=True)
    # Saved before it is called again, as after training, since a call applies the masks to the stored weights.
    if name not in WITHOUT_H5:
        built.save(str(folder / "model.h5"))
    built.save(str(folder / "model.keras"))
    built.save_weights(str(folder / "model.weights.h5"))
    (folder / "model.json").write_text(built.to_json())
    if name in CONVERTED:
        (folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(built).convert())
    inputs = samples(built, 20)
    np.savez(folder / "vectors.npz", input_0=inputs, output_0=built(inputs, training=False))


def main(root, names):
    global keras, layers, tf, tfmot, random
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    import tensorflow as tf
    import tensorflow_model_optimization as tfmot
    import tf_keras as keras
    from tf_keras import layers

    warnings.simplefilter("ignore")
    for name in names or BUILDERS:
        random = np.random.default_rng(0)
        keras.utils.set_random_seed(0)
        save(name, root / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
