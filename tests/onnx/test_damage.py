"""A damaged file is refused or read; it never raises anything but an InputError. What is read also runs."""

import contextlib
import random
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper, numpy_helper

from packager.errors import InputError
from packager.formats.onnx.operators.registry import CONVERTERS
from packager.formats.onnx.reader import read_onnx
from packager.reference.execute import Reference
from packager.simplify.fuse import fuse
from packager.simplify.prepare import prepare
from tests.onnx.models import OnnxNet
from tests.onnx.node_cases import cases_by_operator, forms

NUMBERS = [0, 1, 1, 2, 2, 3, 4, 7, -1, -1, -2, -5, 300, 2**15, 2**31, -(2**31) - 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 0.5, 2.0, 1e-30, 3e38, np.inf, -np.inf, np.nan]
TYPES = ["float32", "int64", "int32", "int8", "uint8", "bool", "uint64", "float16"]
LARGEST_TO_RUN = 2**16


def read_and_run(content):
    """Whether it was read."""
    try:
        graph = fuse(prepare(read_onnx(content, Path("model.onnx"))))
    except InputError:
        return False
    if all(tensor.size <= LARGEST_TO_RUN for tensor in graph.tensors()):
        outputs = Reference(graph).invoke([np.ones(tensor.shape, tensor.dtype) for tensor in graph.inputs])
        assert [output.shape for output in outputs] == [tensor.shape for tensor in graph.outputs]
    return True


def quantized_network():
    """It has what the node tests lack: several layers, the quantizer's operators, and sequences."""
    net = OnnxNet()
    grid = (0.05, np.uint8(120))
    own = {"domain": "com.microsoft"}
    weights = net.random.integers(256, size=(2, 2, 3, 3)).astype(np.uint8)
    x = net.QuantizeLinear(net.input((1, 2, 4, 4)), *grid)
    x = net.QLinearConv(x, *grid, weights, [0.01, 0.02], np.uint8([3, 200]), *grid, np.int32([5, 6]), pads=[1] * 4)
    x = net.QLinearAdd(net.MaxPool(x, kernel_shape=[1, 1]), *grid, x, *grid, *grid, **own)
    x = net.QLinearAveragePool(x, *grid, 0.03, np.uint8(9), kernel_shape=[2, 2], **own)
    x = net.QLinearConcat(*grid, x, 0.03, np.uint8(9), x, *grid, axis=1, **own)
    x = net.Relu(net.BatchNormalization(net.DequantizeLinear(x, *grid), *abs(net.weights(4, 4))))
    x = net.ConcatFromSequence(net.SplitToSequence(net.Mul(x, net.HardSigmoid(x, alpha=1 / 6)), axis=1), axis=2)
    x = net.QuantizeLinear(net.Flatten(x), *grid)
    x = net.QGemm(x, *grid, np.ones((3, 36), np.int8), 0.01, np.int8(0), np.int32([1, 2, 3]), *grid, transB=1, **own)
    return net.model(net.DequantizeLinear(net.QLinearSoftmax(x, *grid, *grid, axis=1, opset=13, **own), *grid))


def damage_an_attribute(rng, graph):
    node = rng.choice(graph.node)
    known = CONVERTERS.get(f"{node.domain}.{node.op_type}".lstrip("."))
    if node.attribute and rng.random() < 0.6:
        attribute = rng.choice(node.attribute)
        attribute.i = rng.choice(NUMBERS)
        attribute.f = rng.choice(FLOATS)
        if attribute.ints:
            attribute.ints[rng.randrange(len(attribute.ints))] = rng.choice(NUMBERS)
        if rng.random() < 0.2:
            del attribute.ints[-1:]
            attribute.s = attribute.s[1:]
        if rng.random() < 0.1:
            attribute.type = rng.choice(AttributeProto.AttributeType.values())
    elif known and known.attributes:
        value = rng.choice([rng.choice(NUMBERS), rng.choice(FLOATS), rng.choices(NUMBERS, k=rng.randint(1, 4))])
        node.attribute.append(helper.make_attribute(rng.choice(sorted(known.attributes)), value))


def damage_a_constant(rng, graph):
    tensor = rng.choice(graph.initializer)
    values = numpy_helper.to_array(tensor).copy()
    with np.errstate(all="ignore"):
        match rng.randrange(3):
            case 0 if values.size:
                number = rng.choice(FLOATS if values.dtype.kind == "f" else NUMBERS)
                values.flat[rng.randrange(values.size)] = np.array(number).astype(values.dtype)
            case 1:
                values = values.astype(rng.choice(TYPES))
            case _:
                values = np.resize(values, changed_shape(rng, values.shape))
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def changed_shape(rng, shape):
    sizes = list(shape)
    place = rng.randint(0, len(sizes))
    sizes[place : place + rng.randint(0, 1)] = rng.choices([0, 1, 1, 2, 3], k=rng.randint(0, 1))
    return rng.choice([sizes, sizes, sizes, []])


def damage_an_input(rng, graph):
    declared = rng.choice(graph.input)
    shape = [size.dim_value for size in declared.type.tensor_type.shape.dim]
    code = declared.type.tensor_type.elem_type
    if rng.random() < 0.3:
        code = helper.np_dtype_to_tensor_dtype(np.dtype(rng.choice(TYPES)))
    else:
        shape = changed_shape(rng, shape)
    declared.CopyFrom(helper.make_tensor_value_info(declared.name, code, shape))


def damage_the_wiring(rng, graph):
    node = rng.choice(graph.node)
    names = ["", *(name for each in graph.node for name in each.input)]
    place = rng.randint(0, len(node.input))
    inputs = list(node.input)
    inputs[place : place + rng.randint(0, 1)] = rng.choices(names, k=rng.randint(0, 1))
    node.input[:] = inputs


def change_an_operator(rng, graph):
    node = rng.choice(graph.node)
    node.domain, _, node.op_type = rng.choice(sorted(CONVERTERS)).rpartition(".")
    kept = [
        each
        for each in node.attribute
        if each.name in CONVERTERS[f"{node.domain}.{node.op_type}".lstrip(".")].attributes
    ]
    del node.attribute[:]
    node.attribute.extend(kept)


def damaged(rng, original):
    model = onnx.ModelProto.FromString(original.SerializeToString())
    graph = model.graph
    ways = [damage_an_attribute, damage_an_attribute, damage_the_wiring, change_an_operator]
    ways += [damage_a_constant] * 3 if graph.initializer else []
    ways += [damage_an_input] * 2 if graph.input else []
    for way in rng.choices(ways, k=rng.choice([1, 1, 2, 3])):
        with contextlib.suppress(TypeError, ValueError):  # a type that NumPy cannot convert
            way(rng, graph)
    if rng.random() < 0.1:
        model.opset_import[0].version = rng.randint(7, 29)
    return model.SerializeToString()


def damaged_node_case(seed):
    rng = random.Random(seed)
    cases = rng.choice(list(cases_by_operator().values()))
    plain = [case for case in cases if "_expanded" not in case.name]
    return damaged(rng, rng.choice(list(forms(rng.choice(plain)))).model)


def with_damaged_bytes(seed, content):
    rng = random.Random(seed)
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        content[rng.randrange(len(content))] = rng.choice([0, 1, 0x7F, 0x80, 0xFF, rng.randrange(256)])
    return bytes(content)


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(0, 4000, 1000))
def test_damaged_nodes_of_every_operator(first_seed):
    assert sum(read_and_run(damaged_node_case(seed)) for seed in range(first_seed, first_seed + 1000)) > 100


@pytest.mark.slow
def test_damaged_nodes_of_a_quantized_network():
    model = quantized_network()
    assert read_and_run(model.SerializeToString())
    assert sum(read_and_run(damaged(random.Random(seed), model)) for seed in range(300)) > 10


@pytest.mark.slow
def test_damaged_bytes():
    content = quantized_network().SerializeToString()
    assert sum(read_and_run(with_damaged_bytes(seed, content)) for seed in range(400)) > 10


def test_a_file_that_is_cut_off_anywhere_is_refused():
    net = OnnxNet()
    model = net.model(net.MatMul(net.input((1, 3)), net.weights(3, 2)))
    del model.opset_import[1:]
    content = model.SerializeToString()
    assert not any(read_and_run(content[:length]) for length in range(len(content)))
