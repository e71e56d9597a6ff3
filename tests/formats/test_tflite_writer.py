"""The .tflite files that we write are read back whole, by us and by the interpreters."""

import numpy as np
import pytest
import tflite

from packager.errors import UnsupportedError
from packager.formats.tflite.option_schemas import OPTIONS_SCHEMAS
from packager.formats.tflite.reader import parse_tflite, read_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph.model import Graph, Operator, Tensor
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from tests.formats.tflite_files import unpack
from tests.simplify import networks
from tests.simplify.networks import assert_same
from tests.support import corpus
from tests.support.oracles import run_in_litert, run_in_tflite_micro

# The reader resolves these, so they do not come back as they went.
RESOLVED = {"VAR_HANDLE", "CALL_ONCE", "READ_VARIABLE", "ASSIGN_VARIABLE", "RESHAPE"}


def unusual_value(field):
    if field.element:
        return (1, 0, 1)
    if field.names:
        return field.names[1]
    if isinstance(field.default, bool):
        return not field.default
    return "text" if isinstance(field.default, str) else field.default + 1


def single(kind, options):
    source = Tensor("source", (1,), "float32")
    result = Tensor("result", (1,), "float32")
    return Graph([source], [result], [Operator(kind, "layer", [source, source], [result], options)])


def test_every_operator_and_option_comes_back_and_litert_sees_the_same_table():
    for kind in sorted(OPTIONS_SCHEMAS.keys() - RESOLVED - {"WHILE"}):  # whose options must name real subgraphs
        table = OPTIONS_SCHEMAS[kind].table
        options = {name: unusual_value(field) for name, field in table.fields.items()}
        content = write_tflite(single(kind, options))
        (op,) = parse_tflite(content).operators
        assert (op.kind, op.options) == (kind, options)
        stored = unpack(content).subgraphs[0].operators[0]
        assert type(stored.builtinOptions).__name__ == f"{table.name}T"


def test_an_operator_that_tflite_lacks_is_refused():
    with pytest.raises(UnsupportedError, match="cannot hold"):
        write_tflite(single("RECURRENT", {}))


@pytest.mark.parametrize("seed", range(5))
def test_files_are_deterministic_aligned_and_load_in_both_interpreters(seed):
    net, graph = networks.branching(seed, "float32")
    content = write_tflite(graph)
    samples = net.samples(2)
    assert content == write_tflite(networks.branching(seed, "float32")[1]) == write_tflite(parse_tflite(content))
    model = tflite.Model.GetRootAs(content)
    start = np.frombuffer(content, np.uint8).ctypes.data
    starts = [model.Buffers(index).DataAsNumpy().ctypes.data - start for index in range(1, model.BuffersLength())]
    assert {position % 16 for position in starts} == {0}
    assert_same(run_in_litert(content, samples), run_in_tflite_micro(content, samples), 0.05)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_resource_variables_keep_their_state_and_initial_values(dtype):
    net, graph = networks.streaming(1, dtype)
    content = write_tflite(graph)
    samples = net.samples(20)
    expected = run(graph, samples, keep_state=True)
    assert_same(run_in_tflite_micro(content, samples, keep_state=True), expected, 1e-3)
    assert_same(run_in_litert(content, samples, keep_state=True), expected, 1)
    assert_same(run(prepare(parse_tflite(content)), samples, keep_state=True), expected)


@pytest.mark.parametrize("case", ["kws_int8", "lstm_int8", "cnn_dynamic_batch", "separable_se_int8", "cnn_float16"])
def test_versions_are_those_that_the_converter_declares(case):
    def versions(content):
        return {(max(c.builtinCode, c.deprecatedBuiltinCode), c.version) for c in unpack(content).operatorCodes}

    path = corpus.model_path(case)
    assert versions(write_tflite(read_tflite(path))) == versions(path.read_bytes())


@pytest.mark.parametrize("case", ["lstm_int8", "mnist_lstm_int8", "person_detect", "conv1d_accel_int8", "kws_hybrid"])
def test_prepared_models_run_in_tflite_micro(case):
    inputs, expected = corpus.vectors(case)
    content = write_tflite(prepare(read_tflite(corpus.model_path(case))))
    corpus.assert_within_bound(case, run_in_tflite_micro(content, inputs), expected)
