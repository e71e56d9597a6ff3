"""A model is told of the known differences that it has, and of no others."""

import numpy as np
import pytest

from packager.formats.tflite.writer import write_tflite
from packager.graph.model import DYNAMIC
from packager.reference.departures import KNOWN_DIFFERENCES, OPEN_SIZE, PADDED_BLOCKS, SIMULATED_INTEGERS, departures
from packager.reference.execute import run
from packager.simplify.fuse import fuse
from packager.simplify.prepare import prepare, try_prepare
from tests.simplify import networks
from tests.simplify.networks import Network, assert_same
from tests.simplify.rewrite_cases import built
from tests.support.graphs import GraphBuilder, random_case
from tests.support.oracles import run_in_litert, run_in_tflite_micro


def sentences(graph):
    return [departure.sentence for departure in departures(fuse(prepare(graph)))]


def agrees_with_tflite_micro(graph, samples):
    theirs = run_in_tflite_micro(write_tflite(graph), samples)
    return all(map(np.array_equal, run(prepare(graph), samples), theirs))


def test_an_open_batch_around_a_dilated_convolution():
    net = Network(0, (1, 12, 3))
    blocks = net.move("SPACE_TO_BATCH_ND", net.input, [2], [[0, 0]])
    convolved = net.conv(net.move("EXPAND_DIMS", blocks, 1), 4, (1, 3), padding="VALID")
    result = net.move("BATCH_TO_SPACE_ND", net.move("SQUEEZE", convolved, squeeze_dims=(1,)), [2], [[0, 0]])
    graph = net.graph(result)
    samples = net.samples()
    assert agrees_with_tflite_micro(graph, samples)
    assert sentences(graph) == []

    for op in graph.operators:
        op.input(0).shape = (DYNAMIC, *op.input(0).shape[1:])
    assert not agrees_with_tflite_micro(graph, samples)
    assert_same(run(prepare(graph), samples), run_in_litert(write_tflite(graph), samples))
    (departure,) = departures(prepare(graph))
    assert departure.sentence == OPEN_SIZE.sentence
    assert "'conv_2d_2'" in str(departure)


def test_padding_by_space_to_batch_is_reported_wherever_results_differ():
    """TFLite Micro pads with whatever its arena held, so a reported model may agree by chance."""
    outcomes = set()
    for seed in range(24):
        net, graph = networks.dilated(seed)
        reported = sentences(graph) == [PADDED_BLOCKS.sentence]
        agrees = agrees_with_tflite_micro(graph, net.samples(2))
        assert reported or agrees, seed
        outcomes.add((reported, agrees))
    assert outcomes >= {(True, False), (False, True)}


def single(kind, dtype, shape, output):
    builder = GraphBuilder()
    builder.add(kind, [builder.input(shape, dtype, (0.1, 0))], quantization=output, beta=1.0)
    return builder.graph()


def dynamic_range():
    builder = GraphBuilder()
    builder.add("FULLY_CONNECTED", [builder.input((1, 2)), builder.constant([[1, 2]], "int8", (0.1, 0))])
    return builder.graph()


EXAMPLES = {
    "computes in uint8": lambda: networks.branching(0, "uint8", depth=1)[1],
    "float layer with quantized weights": dynamic_range,
    "weights have a zero point": lambda: random_case("CONV_2D-int8-asymmetric", 0).graph,
    "RELU6": lambda: single("RELU6", "int8", (1, 4), (0.2, 0)),
    "int32 bias": lambda: random_case("DEPTHWISE_CONV_2D-int16-int32_bias", 0).graph,
    "int8 DIV": lambda: random_case("DIV-int8", 0).graph,
    "int8 NEG": lambda: random_case("NEG-int8", 0).graph,
    "negative number": lambda: single("RSQRT", "int8", (1, 4), (0.1, 0)),
    "SOFTMAX": lambda: single("SOFTMAX", "int8", (1, 512), (1 / 256, -128)),
    "differ in scale": lambda: built("CONCATENATION-int8-joining", 0).graph(),
    "scale is 0": lambda: built("ADD-int8-zeros_with_the_scale_0", 0).graph(),
    "comparison": lambda: built("LESS-int8-comparison", 0).graph(),
    "index outside": lambda: built("EMBEDDING_LOOKUP-float32-lookup", 0).graph(),
    "CAST of a float": lambda: random_case("CAST-float32-to_int8", 0).graph,
}


@pytest.mark.parametrize("words", EXAMPLES)
def test_each_case_is_found(words):
    assert any(words in sentence for sentence in sentences(EXAMPLES[words]()))


def test_each_case_has_an_example():
    without = [each for each in KNOWN_DIFFERENCES if not any(words in each.case for words in EXAMPLES)]
    # Three have tests of their own, here and in tests/toolkit. The last is never reported.
    assert without == [OPEN_SIZE, PADDED_BLOCKS, SIMULATED_INTEGERS, KNOWN_DIFFERENCES[-1]]


@pytest.mark.parametrize("seed", range(10))
def test_an_ordinary_model_has_none(seed):
    _, branching = networks.branching(seed)
    _, with_open_batch = networks.classifier(seed)
    assert sentences(branching) == sentences(with_open_batch) == []


def test_a_refused_operator_has_none():
    graph = random_case("CONV_2D-int8-asymmetric", 0).graph
    del graph.operators[0].inputs[1:]
    prepared, problems = try_prepare(graph)
    assert problems
    assert departures(prepared) == []
