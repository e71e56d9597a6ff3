import numpy as np
import pytest

from packager import api
from packager.errors import InputError, UnsupportedError
from packager.notes import is_loud
from packager.quantize.export import export_tflite
from packager.quantize.quantizer import calibrate
from packager.quantize.raising import FAITHFUL_DB
from packager.samples.loading import load_samples
from tests.quantize.nets import Net, random_net, sqnr_in_tflite_micro

RELU = {"fused_activation_function": "RELU"}
SPREADS = np.array([0.5, 0.5, 0.5, 200, 200, 200])  # as accelerations in g and rotations in degrees a second


def readings(count, centres=0, seed=0):
    return (np.random.default_rng(seed).normal(0, 1, (count, 1, 12, 6)) * SPREADS + centres).astype(np.float32)


def sensor_net(centres=0, padding="VALID"):
    net = Net((1, 12, 6))
    normalized = net.op("MUL", net.op("SUB", net.x, np.zeros(6) + centres), 1 / SPREADS)
    filters = net.normal(8, 1, 3, 6) / 4
    hidden = net.op("CONV_2D", normalized, filters, net.normal(8), padding=padding, stride_h=1, stride_w=1, **RELU)
    return net.done(net.dense(net.op("RESHAPE", hidden, np.array([1, -1])), 3))


def bottleneck_net(gives_class=False):
    """In the middle of six layers, a small signal rides on a large offset, which the next layer takes off again."""
    net = Net((16,))
    x = net.dense(net.dense(net.x, 16), 16)
    offset = np.full(16, 300.0)
    x = net.op("SUB", net.op("ABS", net.dense(x, 16, bias=offset)), offset)
    x = net.dense(net.dense(net.op("TANH", x), 16), 4)
    if gives_class:
        x = net.op("ARG_MAX", x, np.array(1, np.int32), dtype="int32")
    return net, net.done(x)


def automatic(graph, x):
    return calibrate(graph, load_samples(x, graph), activations="auto")


@pytest.mark.parametrize("seed", range(5))
def test_a_model_that_int8_serves_is_left_alone(seed):
    net, graph = random_net(seed)
    samples = net.samples(graph, 100)
    found = calibrate(graph, samples, activations="auto")
    assert found.raised is None
    assert export_tflite(found.graph) == export_tflite(calibrate(graph, samples, activations="int8").graph)


@pytest.mark.parametrize("padding", ["VALID", "SAME"])
@pytest.mark.parametrize("centres", [0, np.array([0, 0, 1, 0, 0, 101_325])])
def test_an_input_of_unlike_features_stays_float_up_to_its_normalization(centres, padding):
    graph = sensor_net(centres, padding)
    found = automatic(graph, readings(200, centres))
    assert found.raised.int8_sqnr_db < 15
    assert found.raised.interface == {"in0": "float32"}
    assert found.raised.int16_layers == []
    assert found.warnings == []
    assert sqnr_in_tflite_micro(graph, found.graph, [readings(30, centres, seed=1)]) > 30


@pytest.mark.parametrize("shape", [(72,), (12, 6), (12, 6, 1), (6, 12)])
def test_small_features_are_kept_where_int8_seems_faithful_without_them(shape):
    """The accelerations carry a thousandth of the output's energy here, and all of it while nothing rotates."""

    def arranged(windows):
        windows = windows.reshape(-1, 12, 6)
        return (windows.swapaxes(1, 2) if shape == (6, 12) else windows).reshape(-1, *shape).astype(np.float32)

    net = Net(shape)
    gains = arranged(np.tile(np.array([0.03, 0.03, 0.03, 1, 1, 1]) / SPREADS, 12))
    flat = net.op("RESHAPE", net.op("MUL", net.x, gains[0]), np.array([1, -1]))
    graph = net.done(net.dense(flat, 3))
    found = automatic(graph, arranged(readings(400)))
    assert found.raised.int8_sqnr_db > FAITHFUL_DB
    assert found.raised.interface == {"in0": "float32"}
    assert found.warnings == []
    still = arranged(readings(50, seed=1) * [2, 2, 2, 0, 0, 0])
    assert sqnr_in_tflite_micro(graph, found.in_int8, [still]) < 8
    assert sqnr_in_tflite_micro(graph, found.graph, [still]) > 12


def test_where_int16_cannot_hold_unlike_features_the_refusal_leads_to_the_default():
    """As a gas sensor's ohms beside three ratios, with the normalization in the first weights."""
    spreads = np.array([8000, 0.2, 0.2, 0.2])
    net = Net((4,))
    graph = net.done(net.op("FULLY_CONNECTED", net.x, net.normal(3, 4) / spreads, np.zeros(3)))
    x = (net.normal(200, 4) * spreads).astype(np.float32)
    with pytest.raises(UnsupportedError, match="If you gave --activations, leave it out"):
        calibrate(graph, load_samples(x, graph), activations="int16")
    assert sqnr_in_tflite_micro(graph, automatic(graph, x).graph, [x]) > FAITHFUL_DB


def test_only_the_layers_around_the_loss_go_to_int16():
    net, graph = bottleneck_net()
    found = automatic(graph, net.arrays(200))
    dense = [op.output.dtype for op in found.graph.operators if op.kind == "FULLY_CONNECTED"]
    assert dense[2] == "int16"
    assert dense.count("int8") >= 2
    assert sqnr_in_tflite_micro(graph, found.graph, net.arrays(30)) > 26


def test_a_class_number_is_judged_by_the_scores_before_it():
    net, graph = bottleneck_net(gives_class=True)
    assert automatic(graph, net.arrays(200)).raised.sqnr_db >= 30


def test_a_result_far_from_zero_is_judged_by_its_variation():
    net = Net((8,))
    graph = net.done(net.dense(net.x, 1, bias=np.array([2000.0])))
    found = automatic(graph, net.arrays(200))
    assert found.graph.outputs[0].dtype == "int16"


def test_a_model_that_nothing_serves_is_refused_unless_the_user_insists():
    """Its result is the small difference between two sums, which the rounding of their weights drowns."""
    net = Net((64,))
    weights = net.normal(1, 64)
    first = net.op("FULLY_CONNECTED", net.x, weights, np.zeros(1))
    second = net.op("FULLY_CONNECTED", net.x, weights + 0.002 * net.normal(1, 64), np.zeros(1))
    graph = net.done(net.op("SUB", first, second))
    samples = net.samples(graph, 200)
    with pytest.raises(UnsupportedError, match=r"even with int16 activations.*--activations int8"):
        calibrate(graph, samples, activations="auto")
    assert "Much of the signal is lost" in calibrate(graph, samples, activations="int8").warnings[-1]


@pytest.fixture
def sensor_file(tmp_path):
    path = tmp_path / "sensor.tflite"
    path.write_bytes(export_tflite(sensor_net()))
    return path


def test_auto_is_the_default_and_a_recipe_or_keyword_overrules_it(sensor_file, tmp_path):
    np.save(tmp_path / "samples.npy", readings(200))
    recipe = tmp_path / "sensor.toml"
    recipe.write_text('version = 1\nmodel = "sensor.tflite"\ncalibration = "samples.npy"\nactivations = "INT8"\n')
    assert api.load(sensor_file, calibration=readings(200)).inputs[0].dtype == "float32"
    assert api.load(recipe).inputs[0].dtype == "int8"
    assert api.load(recipe, activations="int16").inputs[0].dtype == "int16"
    with pytest.raises(InputError, match="'auto', 'int8' or 'int16'"):
        api.load(recipe, activations="int4")
    with pytest.raises(InputError, match="needs --calibration"):
        api.load(sensor_file, activations="int16")


@pytest.mark.parametrize("options", [{}, {"hop": 4}])
def test_raw_counts_for_an_input_that_stayed_float(sensor_file, options):
    model = api.load(sensor_file, calibration=readings(200), **options)
    assert model.inputs[0].dtype == "float32"
    assert not any(map(is_loud, api.load_samples(model, readings(20, seed=1)).notes))
    (warning,) = filter(is_loud, api.load_samples(model, 100 * readings(20, seed=1)).notes)
    assert "lie outside the range that the input 'in0' had in calibration" in warning


@pytest.mark.parametrize("activations", ["auto", "int16"])
def test_a_raised_stream_runs_on_a_board(sensor_file, activations):
    recording = readings(40).reshape(-1, 6)
    model = api.load(sensor_file, calibration=recording, hop=4, activations=activations)
    with api.connect("emu", "generic-m0plus") as board:
        board.flash(model)
        np.testing.assert_array_equal(board.run(recording[:60])[0], api.run(model, recording[:60])[0])
