"""What surrounds the operators: shapes, external data, functions, refusals, limits and the commands."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from packager import api
from packager.errors import InputError, UnsupportedError
from packager.formats.onnx.messages import MAX_FIELDS
from packager.formats.onnx.operators.registry import CONVERTERS, OPSETS, NodeConverter
from packager.graph.fixed_point import quantize
from packager.reference.execute import Reference
from tests.onnx.models import (
    OnnxNet,
    assert_close,
    assert_runs_like_onnxruntime,
    graph_of,
    kinds_in,
    run_in_onnxruntime,
    saved,
)
from tests.support.command import MODEL, ROOT, mcupack
from tests.support.oracles import run_in_tflite_micro


def small_cnn(declared=None):
    net = OnnxNet()
    x = net.input((1, 2, 8, 6), declared=declared)
    x = net.Relu(net.Conv(x, net.weights(4, 2, 3, 3), net.weights(4), pads=[1] * 4, strides=[2, 2]))
    x = net.GlobalAveragePool(net.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4))
    rows = net.Concat(net.Unsqueeze(net.Gather(net.Shape(x), 0), [0]), [-1], axis=0)
    return net, net.model(net.Gemm(net.Reshape(x, rows), net.weights(3, 4), net.weights(3), transB=1))


def shapes_of(tensors):
    return [tensor.shape for tensor in tensors]


# Shapes.


def test_an_open_batch_is_one():
    assert shapes_of(graph_of(small_cnn(["batch", 2, 8, 6])[1]).outputs) == [(1, 3)]


@pytest.mark.parametrize("given", ["2,8,6", "1,2,8,6"])
def test_other_open_sizes_need_the_flag(tmp_path, given):
    path = saved(small_cnn(["N", 2, "height", None])[1], tmp_path / "net.onnx")
    assert "--input-shape, as 1,2,N,N" in mcupack("check", path, "--target", "nucleo-f411re", status=2).err
    described = mcupack("inspect", path, "--json").json
    assert [layer["kind"] for layer in described["layers"]][:2] == ["Conv", "Relu"]
    assert mcupack("inspect", path, "--json", "--input-shape", given).json["unsupported"] == []


def test_sizes_of_the_same_name_are_the_same_wherever_the_batch_is():
    net = OnnxNet()
    steps = net.input((5, 1, 3), declared=["steps", "batch_size", 3])
    total = net.Add(steps, net.input((5, 1, 1), declared=["steps", "batch_size", 1]))
    with pytest.raises(UnsupportedError, match="as N,1,3"):
        graph_of(net.model(total))
    assert shapes_of(graph_of(net.model(total), {0: (5, 1, 3)}).inputs) == [(5, 1, 3), (5, 1, 1)]


def test_a_fixed_size_cannot_be_changed():
    with pytest.raises(InputError, match="does not suit the input"):
        graph_of(small_cnn()[1], {0: (1, 2, 9, 6)})


def test_outputs_may_be_inputs_constants_or_each_other():
    net = OnnxNet()
    x = net.input((1, 3))
    y = net.Relu(x)
    graph = assert_runs_like_onnxruntime(net.model(y, net.Identity(y), net.Identity(x), net.Shape(x)), net.samples)
    assert len({tensor.name for tensor in (*graph.inputs, *graph.outputs)}) == 5


def test_half_precision_is_computed_in_float32_with_a_note():
    net = OnnxNet()
    weights = net.weights(3, 2).astype(np.float16)
    graph = graph_of(net.model(net.MatMul(net.input(values=np.ones((1, 3), np.float16)), weights)))
    assert graph.notes == ["'input_0' is float16 in the file, and float32 here."]
    assert_close(Reference(graph).invoke([np.ones((1, 3), np.float32)]), [weights.astype(np.float32).sum(0)[None]])


# The file's structure.


def test_nodes_in_any_order_and_unneeded_ones():
    net, model = small_cnn()
    expected = run_in_onnxruntime(model, net.samples)
    net.NonZero("input_0")
    net.nodes.reverse()
    assert_close(Reference(graph_of(net.model(model.graph.output[0].name))).invoke(net.samples), expected)


def test_weights_as_lists_of_numbers_and_as_sparse_constants():
    net = OnnxNet()
    net.initializers.append(helper.make_tensor("listed", TensorProto.FLOAT, [3], [1.5, -2, 3]))
    model = net.model(net.Add(net.Mul(net.input((1, 3)), "listed"), "sparse"))
    values = numpy_helper.from_array(np.array([7], np.float32), "sparse")
    places = numpy_helper.from_array(np.array([[0, 2]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [1, 3]))
    assert_runs_like_onnxruntime(model, net.samples)


def with_function(net, output, nodes, **arguments):
    model = net.model(output)
    opsets = [helper.make_opsetid("", net.opset), helper.make_opsetid("local", 1)]
    model.functions.append(helper.make_function("local", "Block", ["x"], ["y"], nodes, opsets, **arguments))
    model.opset_import.append(opsets[1])
    return model


def test_the_files_own_functions():
    leaky = helper.make_node("LeakyRelu", ["x"], ["y"])
    leaky.attribute.append(onnx.AttributeProto(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT))
    net = OnnxNet()
    output = net.Block(net.Block(net.input((1, 9)), domain="local", slope=0.3), domain="local")
    model = with_function(net, output, [leaky], attribute_protos=[helper.make_attribute("slope", 0.7)])
    assert_runs_like_onnxruntime(model, net.samples)


def branches(x):
    def branch(kind):
        result = helper.make_tensor_value_info(kind, TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(kind, [x], [kind])], kind, [], [result])

    return {"then_branch": branch("Relu"), "else_branch": branch("Neg")}


@pytest.mark.parametrize("size", [3, 4])
def test_a_branch_on_a_shape(size):
    net = OnnxNet()
    x = net.Tanh(net.input((1, size)))
    assert_runs_like_onnxruntime(net.model(net.If(net.Equal(net.Size(x), 3), **branches(x))), net.samples)


# External data.


def with_external_data(folder, location="weights.data"):
    """The weights lie in `folder`/weights.data, and the model says that they lie at `location`."""
    net, model = small_cnn()
    expected = run_in_onnxruntime(model, net.samples)
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="weights.data", size_threshold=0)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        entry.value = location if entry.key == "location" else entry.value
    (folder / "net.onnx").write_bytes(model.SerializeToString())
    return folder / "net.onnx", net.samples[0], expected


def test_external_data_from_another_working_folder_and_through_a_link_to_the_models(tmp_path):
    _, sample, expected = with_external_data(tmp_path / "model", "./weights.data")
    (tmp_path / "link").symlink_to(tmp_path / "model")
    assert_close(api.run(tmp_path / "link" / "net.onnx", sample), expected)


@pytest.mark.parametrize("location", ["../outside.data", "absolute", "link.data", "linked/outside.data"])
def test_external_data_never_comes_from_outside_the_models_folder(tmp_path, location):
    outside = tmp_path / "outside.data"
    path, _, _ = with_external_data(tmp_path / "model", str(outside) if location == "absolute" else location)
    (path.parent / "weights.data").rename(outside)
    (path.parent / "link.data").symlink_to(outside)
    (path.parent / "linked").symlink_to(tmp_path)
    with pytest.raises(InputError, match="leads out of its folder"):
        api.inspect(path)


def test_external_data_that_is_missing_short_or_no_file(tmp_path):
    path, _, _ = with_external_data(tmp_path)
    os.truncate(tmp_path / "weights.data", 100)
    with pytest.raises(InputError, match=r"weights\.data is cut off"):
        api.inspect(path)
    (tmp_path / "weights.data").unlink()
    with pytest.raises(InputError, match=r"'weights\.data', which is not in its folder"):
        api.inspect(path)
    os.mkfifo(tmp_path / "weights.data")
    with pytest.raises(InputError, match="not in its folder"):
        api.inspect(path)


def test_no_output_overwrites_the_external_data(tmp_path):
    path, _, _ = with_external_data(tmp_path, "weights.bin")
    data = (tmp_path / "weights.data").rename(tmp_path / "weights.bin")
    before = data.read_bytes()
    mcupack("pack", path, "--target", "nucleo-f411re", "-o", data, status=2)
    assert data.read_bytes() == before


# Refusals.


def test_all_refusals_come_at_once_and_inspect_still_describes_the_file(tmp_path):
    net = OnnxNet()
    x = net.input((1, 2, 4, 4, 4))
    volume = net.Conv(x, net.weights(2, 2, 1, 1, 1))
    later = net.Relu(net.Atan(net.Atan(volume)), consumed_inputs=[0])
    branch = net.If(net.Greater(net.ReduceMax(x, keepdims=0), 0.0), **branches(x))
    path = saved(net.model(net.Mine(later, domain="my.own"), branch), tmp_path / "net.onnx")
    expected = [
        "Conv in 'conv_0': its input has 3 spatial axes",
        "Atan in 'atan_1', 'atan_2': this operator is not supported",
        "Relu in 'relu_3': its attribute consumed_inputs is not supported",
        "If in 'if_6': its condition must be constant",
        "my.own.Mine in 'mine_7': this operator is not supported",
    ]
    message = mcupack("check", path, "--target", "nucleo-f411re", status=2).err
    described = api.inspect(path)
    for start, listed in zip(expected, described.unsupported, strict=True):
        assert listed.startswith(start)
        assert start in " ".join(message.split())
    assert (described.format, described.parameters, len(described.layers)) == ("onnx", 5, 8)
    assert shapes_of(described.inputs) == [(1, 2, 4, 4, 4)]


@pytest.mark.parametrize("opset", [OPSETS[""][0] - 1, OPSETS[""][-1] + 1])
def test_an_opset_that_we_do_not_know(opset):
    net = OnnxNet(opset=opset)
    with pytest.raises(UnsupportedError, match=f"its opset is {opset}"):
        graph_of(net.model(net.Relu(net.input((1, 2)))))


def test_arithmetic_on_integers_that_float32_might_round():
    net = OnnxNet()
    with pytest.raises(UnsupportedError, match=r"Add in 'add_0': .* larger than 2\^23"):
        graph_of(net.model(net.Add(net.input(values=np.array([[2**24]])), 1)))


def test_a_fault_of_ours_is_not_called_the_models(monkeypatch):
    monkeypatch.setitem(CONVERTERS, "Relu", NodeConverter(lambda build, node: [][0], frozenset(), ""))
    with pytest.raises(IndexError):
        graph_of(small_cnn()[1])


# Limits.


def doubling(net, x):
    for _ in range(40):
        x = net.Concat(x, x, axis=0)
    return x


def many_large_constants(net, x):
    return net.Sum(*(net.ReduceSum(net.ConstantOfShape([2**24 + index])) for index in range(100)))


EXPLOSIONS = [
    lambda net, x: net.ConstantOfShape([2**40, 2**40]),
    lambda net, x: net.ConstantOfShape([0, 2**62]),
    lambda net, x: net.Range(0, 2**60, 1),
    lambda net, x: net.Expand(1.0, [2**20, 2**20]),
    lambda net, x: net.Tile(x, [1, 1, 2**31, 2**31]),
    lambda net, x: net.Pad(x, [0, 0, 0, 0, 0, 0, 0, 2**50], mode="edge"),
    lambda net, x: net.Resize(x, None, [1.0, 1, 1e9, 1e9]),
    lambda net, x: net.Add(net.ConstantOfShape([2**15, 1]), net.ConstantOfShape([1, 2**15])),
    lambda net, x: net.Gather(net.ConstantOfShape([2, 2**15]), net.Expand(0, [2**15])),
    lambda net, x: net.MatMul(net.ConstantOfShape([2**12, 2**11]), net.ConstantOfShape([2**11, 2**12])),
    lambda net, x: net.OneHot([1], 2**40, [0.0, 1.0]),
    lambda net, x: net.ConcatFromSequence(net.SplitToSequence(net.Expand(x, [2**20, 1, 1, 1])), axis=0),
    lambda net, x: doubling(net, net.ConstantOfShape([2**10])),
    doubling,
    many_large_constants,
]


@pytest.mark.parametrize("explode", EXPLOSIONS, ids=range(len(EXPLOSIONS)))
def test_a_small_file_cannot_ask_for_any_amount_of_work(explode):
    net = OnnxNet()
    with pytest.raises(InputError, match="the limit is"):
        graph_of(net.model(explode(net, net.input((1, 1, 2, 2)))))


def test_a_function_that_calls_itself():
    net = OnnxNet()
    calls = [helper.make_node("Block", ["x"], ["y"], domain="local")]
    with pytest.raises(InputError, match="levels of functions"):
        graph_of(with_function(net, net.Block(net.input((1, 2)), domain="local"), calls))


@pytest.mark.slow
def test_a_file_of_countless_empty_messages(tmp_path):
    empty_metadata = b"\x72\x00"
    (tmp_path / "net.onnx").write_bytes(small_cnn()[1].SerializeToString() + empty_metadata * (MAX_FIELDS + 1))
    with pytest.raises(InputError, match="fields in its file"):
        api.inspect(tmp_path / "net.onnx")


def test_long_lists_of_numbers_do_not_count_as_many_fields():
    net = OnnxNet()
    graph = graph_of(net.model(net.Size(net.Constant(value_ints=[300] * (MAX_FIELDS + 1)))))
    assert Reference(graph).invoke([]) == [MAX_FIELDS + 1]


def test_a_large_file_with_few_fields():
    net = OnnxNet()
    assert_runs_like_onnxruntime(net.model(net.MatMul(net.input((1, 4)), net.weights(4, MAX_FIELDS // 4))), net.samples)


# The commands.


def test_quantize_writes_a_file_that_tflite_micro_runs(tmp_path):
    net, model = small_cnn()
    samples = net.weights(40, 2, 8, 6)
    np.save(tmp_path / "samples.npy", samples)
    path = saved(model, tmp_path / "net.onnx")
    mcupack("quantize", path, "--calibration", tmp_path / "samples.npy", "-o", tmp_path / "net.tflite")
    quantized = api.load(tmp_path / "net.tflite")
    assert [(each.shape, each.dtype) for each in quantized.inputs] == [((1, 2, 8, 6), "int8")]
    stored = [quantize(samples, quantized.source.graph.inputs[0])]
    outputs = run_in_tflite_micro((tmp_path / "net.tflite").read_bytes(), stored)
    assert_close(outputs, api.run(quantized, samples))
    (exact,) = api.run(path, samples)
    assert np.abs(api.real_values(quantized, outputs)[0] - exact).max() < 0.03 * np.abs(exact).max()


@pytest.mark.parametrize("shut_out", [-np.inf, -1e4])
@pytest.mark.parametrize("spelling", ["added", "filled", "constant"])
def test_a_masked_softmax_survives_quantization(tmp_path, spelling, shut_out):
    net = OnnxNet()
    x = net.input((1, 5, 4))
    logits = net.MatMul(x, net.Transpose(x, perm=[0, 2, 1]))
    is_padding = net.Less(net.Transpose(net.Slice(x, [0], [1], [2]), perm=[0, 2, 1]), -5.0)
    masked = {
        "added": net.Add(logits, net.Expand(net.Where(is_padding, shut_out, 0.0), [1, 5, 5])),
        "filled": net.Where(is_padding, shut_out, logits),
        "constant": net.Add(logits, np.triu(np.full((5, 5), shut_out, np.float32), 1)),
    }
    path = saved(net.model(net.MatMul(net.Softmax(masked[spelling]), x)), tmp_path / "net.onnx")
    samples = net.weights(40, 5, 4) / 2
    samples[::2, -1, 0] = -6
    quantized = api.load(path, calibration=samples)
    (exact,) = api.run(path, samples)
    (actual,) = api.real_values(quantized, api.run(quantized, samples))
    assert np.abs(actual - exact).mean() < 0.03


def test_an_operand_is_not_expanded_where_broadcasting_does_it():
    net = OnnxNet()
    x = net.input((1, 4, 3))
    quotient = net.Div(x, net.Expand(net.ReduceL2(x, [1]), net.Shape(x)))
    assert "TILE" not in kinds_in(assert_runs_like_onnxruntime(net.model(quotient), net.samples))


def test_inspect_shows_the_files_nodes_and_constants(tmp_path):
    _, model = small_cnn()
    path = saved(model, tmp_path / "net.onnx")
    described = api.inspect(path)
    convolution = described.layers[0]
    assert (convolution.output_shape, convolution.parameters, convolution.macs) == ((1, 4, 4, 3), 76, 864)
    assert [layer.kind for layer in described.layers[1:]] == ["Relu", "MaxPool", "GlobalAveragePool", "Reshape", "Gemm"]
    stored = numpy_helper.to_array(model.graph.initializer[0])
    np.testing.assert_array_equal(api.tensor_values(path, "constant_0"), stored)


@pytest.mark.slow
def test_a_tflite_file_is_read_without_the_onnx_package():
    program = f"import sys; from packager import api; api.inspect({str(MODEL)!r}); sys.exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
