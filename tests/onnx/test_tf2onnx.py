"""Keras models that tf2onnx has converted. They keep their channels last, and transpose around their convolutions."""

import numpy as np
import pytest

from packager.reference.execute import Reference
from tests.onnx.models import assert_close, graph_of, kinds_in, run_in_onnxruntime
from tests.support.outside import require_module

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def images(layers):
    x = layers.Input((12, 10, 3))
    y = layers.Conv2D(8, 3, strides=2, padding="same")(layers.Rescaling(0.5, -1)(x))
    y = layers.ReLU(6)(layers.BatchNormalization(gamma_initializer="random_normal")(y))
    y = layers.Add()([y, layers.SeparableConv2D(8, 3, padding="same", dilation_rate=2, activation="swish")(y)])
    up = [layers.UpSampling2D(interpolation=method)(y) for method in ("nearest", "bilinear")]
    y = layers.Concatenate()([*up, layers.Conv2DTranspose(4, 3, strides=2, padding="same")(y)])
    y = layers.AveragePooling2D(3, 2, padding="same")(layers.MaxPooling2D(2, 1)(layers.ZeroPadding2D(1)(y)))
    return x, layers.Dense(4, activation="softmax")(layers.Flatten()(y))


def sequences(layers):
    x = layers.Input((10, 3))
    y = layers.MaxPooling1D()(layers.Conv1D(6, 3, padding="causal", activation="elu")(x))
    y = layers.Bidirectional(layers.LSTM(4, return_sequences=True))(y)
    return x, layers.Dense(2)(layers.GRU(5)(y))


def attention(layers):
    x = layers.Input((6, 8))
    y = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    return x, layers.GlobalAveragePooling1D()(layers.Dense(5, activation="gelu")(y))


@pytest.mark.parametrize(("build", "opset"), [(images, 11), (images, 18), (sequences, 13), (attention, 15)])
def test_outputs(build, opset):
    keras = require_module("tf_keras")
    tensorflow = require_module("tensorflow")
    converter = require_module("tf2onnx.convert")
    keras.utils.set_random_seed(0)
    model = keras.Model(*build(keras.layers))
    signature = [tensorflow.TensorSpec(model.input_shape, name="x")]
    converted, _ = converter.from_function(tensorflow.function(model), signature, opset=opset)

    sample = np.random.default_rng(0).normal(size=(1, *model.input_shape[1:])).astype(np.float32)
    graph = graph_of(converted)
    actual = Reference(graph).invoke([sample])
    assert_close(actual, [model(sample).numpy()])
    if build is attention:  # onnxruntime lacks the Erfc that its GELU is written with
        assert "GELU" in kinds_in(graph)
    else:
        assert_close(actual, run_in_onnxruntime(converted, [sample]))
    assert kinds_in(graph).count("RECURRENT") == (3 if build is sequences else 0)
