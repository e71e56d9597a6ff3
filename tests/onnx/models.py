"""Builds small ONNX models, and runs them in mcupack's reference and in onnxruntime."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from packager.formats.onnx.reader import read_onnx
from packager.reference.execute import Reference
from packager.simplify.fuse import fuse
from packager.simplify.prepare import prepare
from tests.support.outside import require_module

IR_VERSION = 10


class OnnxNet:
    """net = OnnxNet(); y = net.Relu(net.input((1, 4))); model = net.model(y)

    An operand is a name, None for one that is left out, or values for an initializer.
    """

    def __init__(self, opset=20, seed=0):
        self.opset = opset
        self.random = np.random.default_rng(seed)
        self.nodes = []
        self.inputs = []
        self.initializers = []
        self.samples = []

    def input(self, shape=None, values=None, declared=None):
        """With random floats as its sample, unless `values` are given."""
        values = self.weights(*shape) if values is None else values
        name = f"input_{len(self.inputs)}"
        code = helper.np_dtype_to_tensor_dtype(values.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, code, declared or values.shape))
        self.samples.append(values)
        return name

    def weights(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def add(self, kind, *operands, outputs=1, domain="", **attributes):
        name = f"{kind.lower()}_{len(self.nodes)}"
        results = [f"{name}:{index}" for index in range(outputs)]
        names = [self._name_of(operand) for operand in operands]
        self.nodes.append(helper.make_node(kind, names, results, name, domain=domain, **attributes))
        return results[0] if outputs == 1 else results

    def __getattr__(self, kind):
        return lambda *operands, **attributes: self.add(kind, *operands, **attributes)

    def _name_of(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        values = np.asarray(operand)
        if values.dtype == np.float64 and not isinstance(operand, np.ndarray):
            values = values.astype(np.float32)
        self.initializers.append(numpy_helper.from_array(values, f"constant_{len(self.initializers)}"))
        return self.initializers[-1].name

    def model(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.inputs, results, self.initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def graph_of(model, input_shapes=None):
    """As every command would prepare it."""
    return fuse(prepare(read_onnx(model.SerializeToString(), Path("model.onnx"), input_shapes), input_shapes))


def kinds_in(graph):
    return [op.kind for op in graph.operators if op.kind not in ("RESHAPE", "TRANSPOSE")]


def run_in_onnxruntime(model, inputs):
    """Without the optimizations, whose fused int8 kernels are far off on some processors."""
    runtime = require_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    has_integer_operators = any(node.op_type.startswith(("QLinear", "QGemm")) for node in model.graph.node)
    if has_integer_operators and any(each.data_type == onnx.TensorProto.UINT8 for each in model.graph.initializer):
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = runtime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, {each.name: values for each, values in zip(session.get_inputs(), inputs, strict=True)})


def assert_close(actual, expected, tolerance=1e-4, name=""):
    assert len(actual) == len(expected)
    for got, want in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), name
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, atol=tolerance, rtol=tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(got, want, err_msg=name)


def assert_runs_like_onnxruntime(model, inputs):
    """Returns the prepared graph."""
    graph = graph_of(model)
    assert_close(Reference(graph).invoke(inputs), run_in_onnxruntime(model, inputs))
    return graph


def saved(model, path):
    onnx.save(model, path)
    return path
