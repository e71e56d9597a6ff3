"""The layers of the trained models that the peer was measured on, by the names of their cases.

To add one, write a function like those below, and give it a line in ARCHITECTURES. Where the corpus is at hand, a test
compares the operators, shapes and options with the trained model's.
"""

from dataclasses import dataclass

from packager.graph.model import Shape, Tensor
from tools.benchmarks.network import Layers, RandomNetwork

# The stride and the output channels of each block of MobileNetV1 at a quarter of its width.
_MOBILENET_BLOCKS = ((1, 16), (2, 32), (1, 32), (2, 64), (1, 64), (2, 128), *[(1, 128)] * 5, (2, 256), (1, 256))
# Of each block's output channels, how many the trained visual wake words model reads. The rest have weights of zero.
_VWW_LIVE_CHANNELS = (16, 32, 32, 64, 60, 106, 57, 30, 19, 15, 25, 31, 22)


def _flattened(network: RandomNetwork, x: Tensor) -> Tensor:
    return network.reshape(x, (1, x.size))


def _classified(network: RandomNetwork, x: Tensor, classes: int) -> Tensor:
    return network.softmax(network.dense(x, classes, activation="NONE"))


def _keyword_spotter(network: RandomNetwork) -> Tensor:
    """MLPerf Tiny's depthwise separable CNN."""
    x = network.convolution(network.input, 64, (10, 4), stride=2)
    for _ in range(4):
        x = network.depthwise(x, (3, 3))
        x = network.convolution(x, 64)
    return _classified(network, _flattened(network, network.average(x)), 12)


def _visual_wake_words(network: RandomNetwork) -> Tensor:
    """MLPerf Tiny's MobileNetV1, with as many unread channels in each layer as its training left."""
    x = network.convolution(network.input, 8, (3, 3), stride=2)
    live_channels = x.shape[-1]
    for (stride, channels), live_afterwards in zip(_MOBILENET_BLOCKS, _VWW_LIVE_CHANNELS, strict=True):
        x = network.depthwise(x, (3, 3), stride=stride)
        network.leave_unread(x, live_channels)
        x = network.convolution(x, channels)
        live_channels = live_afterwards
    x = _flattened(network, network.average(x))
    network.leave_unread(x, live_channels)
    return _classified(network, x, 2)


def _person_detector(network: RandomNetwork) -> Tensor:
    """TFLite Micro's MobileNetV1 for gray pictures, which reads all of its channels."""
    x = network.depthwise(network.input, (3, 3), multiplier=8, stride=2, activation="RELU6")
    for stride, channels in _MOBILENET_BLOCKS:
        x = network.depthwise(x, (3, 3), stride=stride, activation="RELU6")
        x = network.convolution(x, channels, activation="RELU6")
    x = network.convolution(network.average(x), 2, activation="NONE")
    return network.softmax(_flattened(network, x))


def _resnet(network: RandomNetwork) -> Tensor:
    """MLPerf Tiny's ResNet-8."""
    x = network.convolution(network.input, 16, (3, 3))
    for stride, channels in ((1, 16), (2, 32), (2, 64)):
        branch = network.convolution(x, channels, (3, 3), stride=stride)
        branch = network.convolution(branch, channels, (3, 3), activation="NONE")
        shortcut = x if stride == 1 else network.convolution(x, channels, stride=stride, activation="NONE")
        x = network.add(shortcut, branch)
    return _classified(network, _flattened(network, network.average(x)), 10)


def _anomaly_detector(network: RandomNetwork) -> Tensor:
    """MLPerf Tiny's dense autoencoder."""
    x = network.input
    for units in (128, 128, 128, 128, 8, 128, 128, 128, 128):
        x = network.dense(x, units)
    return network.dense(x, network.input.size, activation="NONE")


def _wake_word(network: RandomNetwork) -> Tensor:
    """MLPerf Tiny's streaming wake word model: separable convolutions along time."""
    x = network.input
    for taps, channels in ((3, 128), (5, 128), (10, 128), (15, 32)):
        x = network.depthwise(x, (taps, 1), padding="VALID", activation="NONE")
        x = network.convolution(x, channels, padding="VALID")
    return _classified(network, _flattened(network, x), 3)


def _micro_speech(network: RandomNetwork) -> Tensor:
    """TFLite Micro's example."""
    x = network.reshape(network.input, (1, 49, 40, 1))
    x = network.depthwise(x, (10, 8), multiplier=8, stride=2)
    return _classified(network, x, 4)


@dataclass(frozen=True)
class Architecture:
    input_shape: Shape
    layers: Layers


ARCHITECTURES = {
    "kws_int8": Architecture((1, 49, 10, 1), _keyword_spotter),
    "vww_int8": Architecture((1, 96, 96, 3), _visual_wake_words),
    "person_detect": Architecture((1, 96, 96, 1), _person_detector),
    "resnet_int8": Architecture((1, 32, 32, 3), _resnet),
    "ad01_int8": Architecture((1, 640), _anomaly_detector),
    "wakeword_int8": Architecture((1, 30, 1, 40), _wake_word),
    "micro_speech": Architecture((1, 1960), _micro_speech),
}
