"""The forms that a .tflite file can take, and the limits of its reader."""

import copy

import numpy as np
import pytest

from packager.errors import InputError, UnsupportedError
from packager.formats.tflite.reader import parse_tflite, read_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph import limits
from packager.graph.model import Graph, Operator, Tensor
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from tests.formats.tflite_files import editable, made, pack, pack_with_weights_outside, schema, unpack, weights_of
from tests.simplify import networks
from tests.simplify.networks import Network, assert_same
from tests.support.command import mcupack
from tests.support.oracles import run_in_litert, run_in_tflite_micro


def dense(dtype="int8", depth=7, units=3):
    net = Network(0, (1, depth), dtype)
    return net, editable(net.graph(net.dense(net.input, units)))


def test_a_file_is_read_and_then_let_go(tmp_path):
    net, model = dense()
    path = tmp_path / "model.tflite"
    path.write_bytes(pack(model) + b"PK\x05\x06" + bytes(18))
    graph = read_tflite(path)
    path.write_bytes(b"")
    np.testing.assert_array_equal(graph.operators[0].input(1).data, net.operators[0].input(1).data)
    for unreadable in (path, tmp_path / "absent", tmp_path):
        with pytest.raises(InputError):
            read_tflite(unreadable)


def test_old_operator_codes_absent_operands_and_absent_options():
    _, model = dense()
    model.operatorCodes[0].builtinCode = 0
    model.subgraphs[0].operators[0] = made("Operator", inputs=[0, 1, -1], outputs=[3])
    (op,) = parse_tflite(pack(model)).operators
    assert (op.kind, op.inputs[2]) == ("FULLY_CONNECTED", None)
    assert (op.options["fused_activation_function"], op.options["keep_num_dims"]) == ("NONE", False)


def test_one_zero_point_stands_for_all_channels_and_a_bias_may_name_any_axis():
    _, model = dense()
    parameters = made("QuantizationParameters", scale=[1, 2, 3], zeroPoint=[0], quantizedDimension=3)
    model.subgraphs[0].tensors[2].quantization = parameters
    quantization = parse_tflite(pack(model)).operators[0].input(2).quantization
    assert (quantization.zero_points.tolist(), quantization.axis) == ([0, 0, 0], 0)


def test_int4_weights():
    net = Network(0, (1, 2, 2, 7))
    model = editable(net.graph(net.conv(net.input, 3, (1, 1))))
    tensor, buffer = weights_of(model)
    tensor.type = schema.TensorType.INT4
    buffer.data = buffer.data[:11]
    tensor.quantization.scale = tensor.quantization.scale * 16
    model.subgraphs[0].tensors[2].quantization.scale = tensor.quantization.scale * net.input.scale
    samples = net.samples()
    assert_same(run(prepare(parse_tflite(pack(model))), samples), run_in_tflite_micro(pack(model), samples))


def test_weights_outside_the_flatbuffer():
    net, model = dense("float32")
    content = pack_with_weights_outside(model)
    samples = net.samples()
    assert_same(run(prepare(parse_tflite(content)), samples), run_in_litert(content, samples), 1e-5)
    with pytest.raises(InputError, match="cut off"):
        parse_tflite(content[:-1])


def sparse_model(block, seed):
    """Weights of shape (4, 8) in blocks, of which about half are stored, behind a DENSIFY."""
    net, model = dense("float32", depth=8, units=4)
    tensor, buffer = weights_of(model)
    stored = np.random.default_rng(seed).random((4 // block[0], 8 // block[1])) < 0.5
    rows = made("DimensionMetadata", denseSize=len(stored))
    columns = made("DimensionMetadata", format=schema.DimensionType.SPARSE_CSR, arraySegmentsType=1, arrayIndicesType=3)
    columns.arraySegments = made("Int32Vector", values=[0, *stored.sum(axis=1).cumsum()])
    columns.arrayIndices = made("Uint8Vector", values=stored.nonzero()[1].tolist())
    axes = [axis for axis in (0, 1) if block[axis] > 1]
    levels = [rows, columns, *(made("DimensionMetadata", denseSize=block[axis]) for axis in axes)]
    sparsity = made("SparsityParameters", traversalOrder=list(range(len(levels))), blockMap=axes, dimMetadata=levels)
    buffer.data = buffer.data[: 4 * stored.sum() * block[0] * block[1]]
    main = model.subgraphs[0]
    main.tensors.append(made("Tensor", shape=tensor.shape, buffer=tensor.buffer, sparsity=sparsity))
    tensor.buffer = 0
    model.operatorCodes.append(made("OperatorCode", builtinCode=124, deprecatedBuiltinCode=124))
    main.operators.insert(0, made("Operator", opcodeIndex=1, inputs=[4], outputs=[1]))
    return net, model, columns


@pytest.mark.parametrize("block", [(1, 1), (1, 4), (2, 2), (2, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_weights(block, seed):
    net, model, columns = sparse_model(block, seed)
    samples = net.samples()
    assert_same(run(prepare(parse_tflite(pack(model))), samples), run_in_litert(pack(model), samples), 1e-5)
    columns.arrayIndices.values[0] = 8
    with pytest.raises(InputError, match="sparse"):
        parse_tflite(pack(model))


def blockwise(model):
    parameters = weights_of(model)[0].quantization
    parameters.detailsType = 2
    parameters.details = made("BlockwiseQuantization", blockSize=32)


def newer_operator(model):
    model.operatorCodes[0].builtinCode = 999


@pytest.mark.parametrize(
    ("edit", "name"),
    [
        (lambda model: setattr(weights_of(model)[0], "externalBuffer", 1), "external_buffer"),
        (lambda model: setattr(weights_of(model)[0], "type", schema.TensorType.INT2), "int2"),
        (lambda model: setattr(weights_of(model)[0], "type", 99), "type 99"),
        (lambda model: setattr(model.subgraphs[0].operators[0].builtinOptions, "quantSpec", [1]), "newer TFLite"),
        (lambda model: setattr(model.subgraphs[0].operators[0].builtinOptions, "weightsFormat", 9), "weights_format"),
        (blockwise, "blockwise"),
        (newer_operator, "BUILTIN_999"),
    ],
)
def test_newer_features_can_be_read_and_are_refused_by_name(edit, name):
    _, model = dense()
    edit(model)
    graph = parse_tflite(pack(model))
    with pytest.raises(UnsupportedError, match=name):
        prepare(graph)


def test_compressed_weights_are_refused():
    _, model = dense()
    model.metadata = [made("Metadata", name="COMPRESSION_METADATA")]
    with pytest.raises(UnsupportedError, match="compressed"):
        parse_tflite(pack(model))


@pytest.mark.parametrize(
    ("shape", "cause"), [([1] * (limits.MAX_RANK + 1), "dimensions"), ([2, limits.MAX_TENSOR_ELEMENTS], "elements")]
)
def test_tensors_past_a_limit(shape, cause):
    _, model = dense()
    model.subgraphs[0].tensors[0].shape = shape
    with pytest.raises(InputError, match=f"{cause} in the tensor 'input'; the limit is"):
        parse_tflite(pack(model))


def test_operators_past_the_limit():
    _, model = dense()
    model.subgraphs[0].operators = [made("Operator")] * (limits.MAX_OPERATORS + 1)
    with pytest.raises(InputError, match="operators; the limit is"):
        parse_tflite(pack(model))


def test_operators_out_of_order():
    model = editable(networks.classifier(0)[1])
    model.subgraphs[0].operators.reverse()
    with pytest.raises(InputError, match="read but has no values"):
        parse_tflite(pack(model))


@pytest.mark.parametrize(("kind", "folds"), [("QUANTIZE", True), ("NEG", False)])
def test_an_initializer_may_convert_its_constants_but_not_compute(kind, folds):
    net, graph = networks.streaming(0)
    model = editable(graph)
    initializer = model.subgraphs[1]
    model.buffers.append(made("Buffer", data=np.linspace(-2, 2, 8, dtype=np.float32).view(np.uint8)))
    initializer.tensors[1].buffer = 0
    initializer.tensors.append(made("Tensor", shape=[1, 2, 1, 4], buffer=len(model.buffers) - 1))
    code = getattr(schema.BuiltinOperator, kind)
    model.operatorCodes.append(made("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code))
    step = made(
        "Operator", opcodeIndex=len(model.operatorCodes) - 1, inputs=[len(initializer.tensors) - 1], outputs=[1]
    )
    initializer.operators.insert(0, step)
    graph = parse_tflite(pack(model))
    samples = net.samples()
    if folds:
        assert_same(run(prepare(graph), samples), run_in_tflite_micro(pack(model), samples))
    else:
        with pytest.raises(UnsupportedError, match="CALL_ONCE"):
            prepare(graph)


def test_layers_get_short_names_of_their_own():
    names = {
        "net/relu/Relu;net/conv2d_4/Conv2D;net/conv1/Conv2D1;net/conv1/BiasAdd/ReadVariableOp": "conv1",
        "net/conv1/BiasAdd": "conv1#2",
        "MobilenetV1/MobilenetV1/Conv2d_0/Relu6": "Conv2d_0",
        "StatefulPartitionedCall:0": "conv_2d",
        "net/" + "block/" * 20 + "x" * 45 + "/Relu": "x" * 45,
    }
    source = Tensor("input", (1,), "float32")
    operators = [Operator("CONV_2D", "", [source, source], [Tensor(name, (1,), "float32")]) for name in names]
    graph = parse_tflite(write_tflite(Graph([source], [], operators)))
    assert [op.name for op in graph.operators] == list(names.values())


def with_signatures(*names):
    """A subgraph for each name. The first gives one output, the second two, and so on."""
    _, model = dense()
    first = model.subgraphs[0]
    model.subgraphs = [copy.copy(first) for _ in names]
    for index, subgraph in enumerate(model.subgraphs):
        subgraph.outputs = list(first.outputs) * (index + 1)
    model.signatureDefs = [made("SignatureDef", signatureKey=name, subgraphIndex=at) for at, name in enumerate(names)]
    return pack(model)


def test_serving_default_is_read_wherever_it_stands_and_another_can_be_chosen():
    content = with_signatures("train", "serving_default", "save")
    assert len(parse_tflite(content).outputs) == 2
    assert len(parse_tflite(content, "save").outputs) == 3
    with pytest.raises(InputError, match=r"no signature 'infer'.*train, serving_default, save"):
        parse_tflite(content, "infer")


def test_several_signatures_without_a_default_need_a_choice():
    assert len(parse_tflite(with_signatures("infer")).outputs) == 1
    with pytest.raises(InputError, match="--signature: encode, decode"):
        parse_tflite(with_signatures("encode", "decode"))


def test_the_planned_file_starts_with_the_chosen_signature(tmp_path):
    """TFLite Micro knows no signatures, and runs the first subgraph."""
    (tmp_path / "both.tflite").write_bytes(with_signatures("encode", "decode"))
    for count, signature in enumerate(["encode", "decode"], start=1):
        mcupack("pack", tmp_path / "both.tflite", "--signature", signature, "-o", tmp_path / "planned.tflite")
        assert len(unpack((tmp_path / "planned.tflite").read_bytes()).subgraphs[0].outputs) == count
