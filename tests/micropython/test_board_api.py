"""The `mcupack` module, as a program on the board uses it."""

from contextlib import nullcontext

import numpy as np
import pytest

from packager.deploy.micropython.channel import BoardError
from packager.device.board import PushRequest
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.progress import silent
from packager.reference.execute import run as run_reference
from packager.simplify.prepare import prepare
from packager.target.instruction_sets import X64
from tests.support.graphs.builder import GraphBuilder
from tests.support.graphs.cases import assert_same_outputs, random_case
from tests.support.micropython import Board, answer, dense_model, infer_all, request_for, unix_with, value

WAYS = ("in-place", "copied", "paged")
LABELS = ("no", 'it\'s "quoted" \\', "größe", "")
GRAPH = dense_model(sizes=(12, 200, 4))
SAMPLE = np.array([[-128, 127, 0, -1, 5, 90, -90, 3, 2, 1, 40, -7]], np.int8)
EXPECTED = run_reference(GRAPH, [SAMPLE])[0][0].tolist()
TYPES = {"int8": "b", "uint8": "B", "bool": "B", "int16": "h", "int32": "i", "float32": "f", "int64": "q"}


def passing_through(dtypes):
    b = GraphBuilder()
    inputs = [b.input((2, 2), dtype, (0.5, 1) if dtype == "int8" else None) for dtype in dtypes]
    return prepare(b.graph([b.add("RESHAPE", [each, b.constant([4])]) for each in inputs]))


@pytest.fixture(scope="module")
def run():
    with Board(unix_with(romfs_bytes=65536)) as board:
        for weights in WAYS:
            board.push(request_for(GRAPH, weights, weights, labels=LABELS))
        board.push(request_for(passing_through(TYPES), "types"))
        with board.program() as run:
            run(f"import gc, mcupack, micropython\nfrom array import array\nsample = {SAMPLE[0].tolist()}")
            run("model, types = mcupack.load('copied'), mcupack.load('types')")
            yield run


@pytest.mark.parametrize("weights", WAYS)
def test_each_way_of_holding_weights(run, weights):
    run(f"m = mcupack.load({weights!r})")
    assert value(run, "(m.weights, list(m.predict(sample)))") == (weights, EXPECTED)


@pytest.mark.parametrize("weights", WAYS)
def test_the_raw_path_allocates_nothing_and_survives_collections(run, weights):
    run(f"""
m = mcupack.load({weights!r})
def infer(source, result):
    micropython.heap_lock()
    for i in range(12):
        m.inputs[0][i] = source[i]
    m.reset()
    gc.collect()
    m.run()
    for i in range(4):
        result[i] = m.outputs[0][i]
    micropython.heap_unlock()
    return result
gc.collect()
litter = [bytearray(b'\\xaa' * size) for size in range(1, 900)]
""")
    assert value(run, "infer(sample, [0] * 4)") == EXPECTED
    assert value(run, "all(min(each) == 0xAA == max(each) for each in litter)")
    run("del litter")


def test_a_collection_between_pages_does_no_harm(run):
    run("m = mcupack.load('paged')\nread = m._read_page\nm._read_page = lambda n: (gc.collect(), bytes(999), read(n))")
    assert value(run, "list(m.predict(sample))") == EXPECTED


@pytest.mark.parametrize(
    "form",
    [
        "tuple(sample)",
        "array('b', sample)",
        "array('i', sample)",
        "memoryview(array('h', sample))",
        "memoryview(array('b', [7] + sample))[1:]",
    ],
)
def test_every_form_of_input_gives_the_same(run, form):
    assert value(run, f"list(model.predict({form}))") == EXPECTED


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("model.predict(array('b', range(11)))", "ValueError: expected 12 bytes .* got 11"),
        ("model.predict(bytes(12))", r"TypeError: unsigned bytes.*predict_real.*array\('b'\).*raw"),
        ("model.predict(bytearray(range(200, 212)))", "TypeError: unsigned bytes"),
        ("model.predict(memoryview(bytearray(12)))", "TypeError: unsigned bytes"),
        ("model.predict(memoryview(bytes(12)))", "TypeError: unsigned bytes"),
        ("model.predict(array('B', range(12)))", "TypeError: unsigned bytes"),
        ("types.inputs[1].set(memoryview(array('b', [0, -1, 0, 0])))", "ValueError: -1 is outside 0..255"),
        ("types.inputs[2].set(bytes([0, 1, 2, 0]))", "ValueError: 2 is outside 0..1"),
        ("model.predict_real(bytes(range(200, 212)))", "ValueError: most values are outside -62.5..65.0"),
        ("model.predict_real([-100] * 7 + [0] * 5)", "ValueError: most values are outside"),
        ("model.predict_real([float('nan')] * 12)", "ValueError"),
        ("model.predict(b'')", "ValueError: expected 12"),
        ("model.predict([sample])", "ValueError: expected 12 values in a flat sequence, got 1"),
        ("model.predict([0.5] * 12)", "TypeError: .*predict_real"),
        ("model.predict(array('f', sample))", "TypeError: .*predict_real"),
        ("model.predict([128] * 12)", "ValueError: 128 is outside -128..127"),
        ("model.predict('twelve chars')", "TypeError: expected bytes, an array or a list"),
        ("model.predict(sample, sample)", "TypeError: the model takes 1 inputs, got 2"),
        ("model.predict_real([1.0])", "ValueError: expected 12"),
        ("model.inputs[0][12]", "IndexError"),
        ("types.inputs[2][0] = 2", "ValueError: 2 is outside 0..1"),
        ("types.inputs[3].set(array('H', [40000] * 4))", "ValueError: 40000 is outside"),
        ("types.inputs[4].set(array('f', [1.0] * 4))", "TypeError"),
        ("model.label(4)", "IndexError: no label 4"),
        ("model.label(-1)", "IndexError"),
        ("mcupack.load('kws')", r"ValueError: no model named 'kws'; the board has \['copied'"),
        ("m = mcupack.load('paged'); m.close(); m.run()", "ValueError: the model is closed"),
    ],
)
def test_bad_calls_are_refused(run, code, message):
    with pytest.raises(BoardError, match=message):
        run(code)


def test_every_type_of_tensor(run):
    rows = [[-128, 127, 0, 1], [255, 0, 1, 2], [1, 0, 0, 1], [-32768, 32767, 0, 1], [-(2**31), 2**31 - 1, 0, 1]]
    rows += [[-1.5, 2.0, 0.0, 0.25], [-(2**63), 2**63 - 1, 0, 1]]
    assert value(run, "''.join(each.typecode for each in types.inputs)") == "".join(TYPES.values())
    assert value(run, f"[list(each) for each in types.predict(*{rows})]") == rows
    assert value(run, "[[each[i] for i in range(-4, 0)] for each in types.outputs]") == rows
    run(f"arrays = [array(each.typecode, row) for each, row in zip(types.inputs, {rows})]")
    assert value(run, "[list(each) for each in types.predict(*arrays)]") == rows
    run("types.inputs[5].set(array('i', [1, 2, 3, 4]))")
    assert value(run, "list(types.inputs[5].get())") == [1.0, 2.0, 3.0, 4.0]


def test_real_values_round_away_from_zero_and_saturate(run):
    assert value(run, "(types.inputs[0].shape, types.inputs[0].scale, types.inputs[0].zero_point)") == ((2, 2), 0.5, 1)
    run("types.inputs[0].set_real([0.25, -0.25, 1e9, float('-inf')])")
    assert value(run, "list(types.inputs[0].get())") == [2, 0, 127, -128]
    assert value(run, "list(types.inputs[0].get_real())") == [0.5, -0.5, 63.0, -64.5]
    output = GRAPH.outputs[0]
    real = value(run, "list(model.predict_real([(each + 3) * 0.5 for each in sample]))")
    np.testing.assert_allclose(real, (np.array(EXPECTED) - output.zero_point) * output.scale, rtol=1e-6)


def test_values_at_the_edge_of_the_range_are_not_outside(run):
    run("model.inputs[0].set_real([65.5] * 6 + [-63.0] * 6)")
    assert value(run, "list(model.inputs[0].get())") == [127] * 6 + [-128] * 6


def test_bytes_fill_tensors_that_cannot_mistake_them(run):
    run("frame = bytearray([200, 1, 2, 3])\ntypes.inputs[1].set(memoryview(frame))")
    assert value(run, "[list(each) for each in (frame, types.inputs[1].get())]") == [[200, 1, 2, 3]] * 2
    run("types.inputs[3].set(bytes([255] * 8))")
    assert value(run, "list(types.inputs[3].get())") == [-1] * 4


@pytest.mark.parametrize("weights", WAYS)
@pytest.mark.parametrize("keep_input", [False, True])
def test_a_second_run_gives_the_same_answer_or_an_error(weights, keep_input):
    graph = dense_model(sizes=(12, 12, 12, 12, 12))
    plan = Planner(graph, X64, PlanRequest(1024 if weights == "paged" else 0, keep_input)).smallest()
    image = write_image(plan)
    assert image.keeps_input == keep_input
    with Board(unix_with(romfs_bytes=65536)) as board:
        board.push(PushRequest(image, "model", weights=weights))
        with board.program() as run:
            run("import mcupack\nmodel = mcupack.load('model')")
            for _ in range(2):
                run("model.inputs[0].raw[:] = bytes(range(12))\nmodel.run()")
                with nullcontext() if keep_input else pytest.raises(BoardError, match=r"used up.*--keep-input"):
                    run("model.run()")
                assert value(run, "list(model.outputs[0].get())") == answer(graph)


def test_raw_views_and_results(run):
    run("model.inputs[0].raw[:] = array('b', sample)\nmodel.run()")
    assert value(run, "bytes(model.outputs[0].raw)") == np.int8(EXPECTED).tobytes()
    run("kept = model.predict(sample)\nmodel.predict([0] * 12)")
    assert value(run, "(list(kept), len(model.outputs[0]))") == (EXPECTED, 4)


def test_labels_and_names(run):
    assert value(run, "tuple(model.label(i) for i in range(4))") == LABELS
    assert value(run, "mcupack.models()") == ["copied", "in-place", "paged", "types"]


@pytest.mark.parametrize("weights", ["copied", "paged"])
def test_state_lasts_until_a_reset(weights):
    case = random_case("UNIDIRECTIONAL_SEQUENCE_LSTM-int8", 0)
    graph = prepare(case.graph)
    request = request_for(graph, weights=weights)
    with Board() as board, board.connect() as link:
        link.push(request, silent)
        for keep_state in (True, False):
            outputs = infer_all(link, request.image, case.inputs, keep_state)
            assert_same_outputs(outputs, run_reference(graph, case.inputs, keep_state))


@pytest.mark.parametrize("weights", ["copied", "paged"])
@pytest.mark.parametrize("damage", ["data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]", "data[:-99]", "b''"])
def test_a_damaged_file_is_refused(weights, damage):
    with Board() as board:
        board.push(request_for(GRAPH, weights=weights))
        with board.program() as run:
            run("import os\npath = '/lib/mcupack/' + [f for f in os.listdir('/lib/mcupack') if '.mpk' in f][0]")
            run(f"data = open(path, 'rb').read()\nwith open(path, 'wb') as f: f.write({damage})")
            with pytest.raises(BoardError, match="damaged"):
                run("import mcupack\nmcupack.load('model')")
        assert not board.push(request_for(GRAPH, weights=weights)).unchanged
