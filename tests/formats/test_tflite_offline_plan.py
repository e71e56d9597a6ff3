"""A .tflite file with our placement of its tensors gives the same outputs in TFLite Micro."""

import io
import itertools
import re
import zipfile

import numpy as np
import pytest

from packager.errors import UnsupportedError
from packager.formats.tflite.arena import ArenaBlock, place_tensors
from packager.formats.tflite.offline_plan import add_offline_plan
from packager.formats.tflite.writer import write_tflite
from packager.graph.model import DYNAMIC
from tests.formats.tflite_files import editable, made, pack, pack_with_weights_outside, unpack, weights_of
from tests.simplify import networks
from tests.simplify.networks import Network, assert_same
from tests.support import corpus
from tests.support.oracles import run_in_litert, run_in_tflite_micro
from tests.support.outside import require_module
from tests.support.speed import mostly_slow

NOT_FOR_TFLITE_MICRO = {"cnn_float16", "cnn_legacy_uint8", "kws_hybrid", "resnet_hybrid", "person_detect_vela"}


@pytest.fixture
def saving(capfd):
    """Plans a model, checks it in TFLite Micro, and returns how much smaller its arena is."""
    runtime = require_module("tflite_micro.python.tflite_micro.runtime")

    def arena(content):
        runtime.Interpreter.from_bytes(content, arena_size=8 << 20).print_allocations()
        return int(re.search(r"Arena allocation total (\d+)", capfd.readouterr().err)[1])

    def check(content, samples):
        planned = add_offline_plan(content)
        assert_same(*(run_in_tflite_micro(each, samples, keep_state=True) for each in (planned, content)))
        saved = arena(content) - arena(planned)
        assert saved >= 0
        return saved

    return check


@pytest.mark.slow
@pytest.mark.parametrize("case", sorted(set(corpus.cases("model.tflite")) - NOT_FOR_TFLITE_MICRO))
def test_corpus(saving, case):
    saved = saving(corpus.model_path(case).read_bytes(), corpus.vectors(case)[0])
    assert saved >= (18_432 if case == "vww_int8" else 0)


@pytest.mark.slow
def test_random_networks(saving):
    built = [networks.branching(seed, ("int8", "float32")[seed % 2], depth=2 + seed % 12) for seed in range(80)]
    assert sum(saving(write_tflite(graph), net.samples(2)) > 0 for net, graph in built) >= 10


@pytest.mark.parametrize("seed", mostly_slow(range(20)))
def test_kernels_with_large_scratch_buffers_and_variables(saving, seed):
    net = Network(seed, (1, 4, 4, 3))
    x = net.conv(net.remember(net.input), net.choose(2, 9))
    for _ in range(3):
        channels = net.choose(1, 2, 7)
        layer = net.conv(x, channels)
        _, weights, bias = net.operators.pop().inputs
        options = {"padding": "SAME", "stride_w": 1, "stride_h": 1}
        x = net.add("TRANSPOSE_CONV", x, weights, bias, list(layer.shape), **options)
        x = net.conv(net.add("ADD", x, net.add("MEAN", x, [1], keep_dims=True)), net.choose(2, 16))
    saving(write_tflite(net.graph(x)), net.samples())


@pytest.mark.parametrize("seed", mostly_slow(range(30)))
def test_blocks_that_meet_in_time_never_share_bytes(seed):
    random = np.random.default_rng(seed)
    blocks = [
        ArenaBlock(random.integers(1, 500), step, step + random.integers(4)) for step in random.integers(0, 12, 25)
    ]
    placed = list(zip(place_tensors(blocks[:20], blocks[20:]), blocks[:20], strict=True))
    assert all(offset >= 0 and offset % 16 == 0 for offset, _ in placed)
    for (low, below), (high, above) in itertools.combinations(sorted(placed), 2):
        assert low + below.size <= high or below.last < above.first or above.last < below.first


def test_everything_else_in_the_file_survives():
    net, graph = networks.classifier(0, "float32")
    model = editable(graph)
    model.buffers.append(made("Buffer", data=list(b"1.14.0")))
    model.metadata = [made("Metadata", name="min_runtime_version", buffer=len(model.buffers) - 1)]
    model.signatureDefs = [made("SignatureDef", signatureKey="serving_default", inputs=[], outputs=[])]
    file = io.BytesIO(pack_with_weights_outside(model))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    content = file.getvalue()
    samples = net.samples()
    planned = add_offline_plan(content)
    assert zipfile.ZipFile(io.BytesIO(planned)).read("labels.txt") == b"cat\ndog\n"
    assert_same(run_in_litert(planned, samples), run_in_litert(content, samples))
    assert (len(planned) - len(content)) % 16 == 0
    assert add_offline_plan(planned) == planned
    rest = unpack(planned)
    original = unpack(content)
    assert rest.metadata.pop().name == b"OfflineMemoryAllocation"
    assert rest.buffers.pop().data.view("<i4")[2] == len(model.subgraphs[0].tensors)
    weights_of(rest)[1].offset -= len(planned) - len(content)
    assert pack(rest) == pack(original)


@pytest.mark.parametrize(("kind", "size"), [("WHILE", 4), ("CUSTOM:mine", 4), ("RELU", DYNAMIC)])
def test_memory_that_the_file_does_not_state_is_refused(kind, size):
    net = Network(0, (1, 4))
    graph = net.graph(net.move("RELU", net.input))
    graph.operators[0].kind = kind
    graph.outputs[0].shape = (1, size)
    with pytest.raises(UnsupportedError, match=kind):
        add_offline_plan(write_tflite(graph))
