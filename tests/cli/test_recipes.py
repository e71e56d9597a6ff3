"""A recipe, flags and keyword arguments are three ways to say the same thing."""

import dataclasses
import shutil

import numpy as np
import pytest

from packager import api
from packager.cli.app import mcupack as mcupack_group
from packager.cli.flags import MODEL_FLAGS
from packager.model.options import ModelOptions, Options
from tests.support.command import CALIBRATION, KERAS, MODEL, SAMPLES, TEST, mcupack

RECIPE = """\
version = 1
model = "models/shapes.keras"
calibration = "data/train.npy"
labels = ["circle", "square", "triangle", "cross"]
optimize = "ram"
"""


@pytest.fixture
def write_recipe(tmp_path, monkeypatch):
    """The project lies in a folder of its own, away from where the commands run."""
    project = tmp_path / "project"
    for name, source in {"models/shapes.keras": KERAS, "data/train.npy": CALIBRATION}.items():
        (project / name).parent.mkdir(parents=True)
        shutil.copy(source, project / name)
    monkeypatch.chdir(tmp_path)

    def write(text=RECIPE, encoding="utf-8"):
        (project / "shapes.toml").write_bytes(text.encode(encoding))
        return project / "shapes.toml"

    return write


def test_every_option_has_a_flag_and_a_keyword():
    fields = {field.name for field in dataclasses.fields(ModelOptions)}
    assert fields == set(MODEL_FLAGS), "each has a flag in MODEL_FLAGS, in packager/cli/flags.py"
    assert fields == set(Options.__annotations__) - {"input_shapes"}, "each has a line in Options"
    taken = {flag.name for command in mcupack_group.commands.values() for flag in command.params}
    assert not fields - taken, "no command takes this flag: add its name to a group in packager/cli/flags.py"


@pytest.mark.slow
def test_recipe_flags_and_keywords_pack_the_same_bytes(write_recipe, tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text("circle\nsquare\ntriangle\ncross\n")
    mcupack("pack", write_recipe(), "--target", "pico", "-o", "recipe.mpk")
    flags = ("--calibration", CALIBRATION, "--optimize", "ram", "--labels", labels)
    mcupack("pack", KERAS, *flags, "--target", "pico", "-o", "flags.mpk")
    api.pack(KERAS, "pico", "keywords.mpk", calibration=CALIBRATION, optimize="ram", labels=labels)
    assert len({path.read_bytes() for path in tmp_path.glob("*.mpk")}) == 1


def test_a_flag_overrules_the_recipe(write_recipe):
    recipe = write_recipe(RECIPE + 'ram = "1K"\ntarget = "pico"\nkeep_input = true\n')
    assert "over the limit of --ram" in mcupack("check", recipe, status=1).err
    fit = mcupack("check", recipe, "--ram", "64K", "--target", "generic-m4", "--no-keep-input", "--json").json
    options = {"calibration": CALIBRATION, "labels": ["circle", "square", "triangle", "cross"], "optimize": "ram"}
    expected = dataclasses.asdict(api.check(KERAS, "generic-m4", ram="64K", **options))
    assert fit == expected | {"notes": fit["notes"]}  # a command adds those of the model


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ("inspect",),
        ("quantize", "--test", TEST, "-o", "int8.tflite"),
        ("export", "-o", "exported"),
        ("flash", "--port", "emu"),
        ("validate", "--port", "emu", "--input", TEST, "--min-accuracy", "0.8"),
        ("profile", "--port", "emu"),
        ("gate", "--baseline", "figures.json", "--update"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_recipe_stands_wherever_a_model_does(arguments, write_recipe):
    outcome = mcupack(arguments[0], write_recipe(RECIPE + 'target = "generic-m0plus"\n'), *arguments[1:])
    assert "no effect" not in outcome.err
    assert "generic-m4" not in outcome.out


def test_its_labels_name_the_answers(write_recipe):
    assert "1  square" in mcupack("run", write_recipe(), "--input", SAMPLES).out


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + RECIPE.replace("\n", "\r\n"),
        RECIPE.replace("model =", "Model =").replace("calibration", "CALIBRATION").replace('"ram"', '"RAM"'),
        RECIPE.replace('"data/train.npy"', "'data\\train.npy'"),
        RECIPE.replace("version = 1\n", "# Shapes\n\n"),
        RECIPE + "input-shape = [1, 24, 24, 1]\n",
    ],
    ids=["from Notepad", "letter case", "backslash", "no version", "a key as its flag spells it"],
)
def test_as_people_type_it(text, write_recipe):
    assert api.check(write_recipe(text), "pico") == api.check(write_recipe(), "pico")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RECIPE + "calibraton = 'x'\n", "Did you mean calibration"),
        (RECIPE + "traget = 'pico'\n", "Did you mean target"),
        (RECIPE.replace("model =", "modle ="), "Did you mean model"),
        (RECIPE + "ram = 12K\n", "That line is 'ram = 12K'. Text needs straight quotes, and so does a size"),
        (RECIPE + "shrink = True\n", "true or false, in lower case"),
        (RECIPE + "image_scale = 255\n", 'such as "0..1"'),
        (RECIPE + "port = 'COM3'\n", "no option 'port'"),
        (RECIPE + "keep_input = 'false'\n", "true or false"),
        (RECIPE + "Optimize = 'speed'\n", "given twice"),
        (RECIPE.replace("version = 1", "version = 2"), "Upgrade mcupack"),
        (RECIPE.replace("data/train", "data\\train"), "control character"),
        (RECIPE.replace('"ram"', "\u201cram\u201d"), "straight quotes"),
        (RECIPE.replace("models/shapes.keras", "shapes.toml"), "another recipe"),
        ('core = "cortex-m4"\n', "after --target"),
        pytest.param(RECIPE + f"ram = {'1' * 5000}\n", "not valid TOML", id="a number of 5,000 digits"),
    ],
)
def test_mistakes_are_named(text, cause, write_recipe):
    assert cause in mcupack("check", write_recipe(text), "--target", "pico", status=2).err


def test_no_output_replaces_a_file_that_the_recipe_names(write_recipe):
    recipe = write_recipe('model = "models/shapes.tflite"\n')
    model = shutil.copy(MODEL, recipe.parent / "models" / "shapes.tflite")
    assert "inputs" in mcupack("pack", recipe, "-o", model, status=2).err
    assert model.read_bytes() == MODEL.read_bytes()


def test_a_loaded_model_keeps_its_options_and_is_quantized_once():
    model = api.load(KERAS, calibration=CALIBRATION, ram="1K")
    assert not api.check(model, "pico")
    assert api.check(model, "pico", ram="64K")
    assert api.load(model, optimize="ram", activations="AUTO").source is model.source


def test_samples_that_are_given_again_are_read_again():
    pixels = np.load(CALIBRATION)[:8].astype(np.float32)
    model = api.quantize(KERAS, pixels)
    pixels /= 2
    assert api.quantize(model, pixels).inputs == api.quantize(KERAS, pixels).inputs != model.inputs


@pytest.mark.slow
@pytest.mark.parametrize(("first", "dtype"), [("-1..1", "uint8"), (None, "uint8"), (None, "float32")])
def test_another_image_scale_calibrates_a_loaded_model_again(first, dtype):
    pixels = np.load(CALIBRATION)[:8].astype(dtype)
    model = api.load(KERAS, calibration=pixels, image_scale=first)
    wanted = api.load(KERAS, calibration=pixels, image_scale="0..1").inputs
    assert wanted != model.inputs
    assert api.load(model, image_scale="0..1").inputs == wanted
    assert api.quantize(model, pixels, image_scale="0..1").inputs == wanted


@pytest.mark.parametrize(("divisor", "scale"), [(1, "0..255"), (255, "0..1")])
def test_an_image_scale_that_the_calibration_had_already_calibrates_nothing(divisor, scale):
    model = api.load(KERAS, calibration=np.load(CALIBRATION)[:8] / divisor)
    assert api.load(model, image_scale=scale).source.quantized is model.source.quantized


def test_samples_for_a_board_are_quantized_for_the_model_that_it_holds():
    pixels = np.load(CALIBRATION)[:8]
    with api.connect("emu") as board:
        board.flash(KERAS, calibration=pixels, image_scale="0..255")
        (halved,) = board.run(pixels // 2 * 2, image_scale="0..127.5")
        assert np.array_equal(halved, board.run(pixels // 2)[0])


def test_keep_input_counts_in_the_verdict(tmp_path):
    kept = api.check(MODEL, "pico", optimize="ram", keep_input=True)
    assert kept.ram.arena > api.check(MODEL, "pico", optimize="ram").ram.arena
    api.pack(MODEL, "pico", tmp_path / "plain.mpk", optimize="ram")
    with pytest.raises(api.InputError, match="without --keep-input"):
        api.check(tmp_path / "plain.mpk", "pico", keep_input=True)
