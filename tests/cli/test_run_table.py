"""The table that `run` prints, or saves as CSV."""

import csv

import numpy as np
from PIL import Image

from tests.samples.models import Tiny, X, identity, int8_picture_from_0_to_1, largest_of_three, npy_file, text_file
from tests.support.command import mcupack


def printed(*arguments):
    return [line.split() for line in mcupack("run", *arguments).out.splitlines()]


def saved(folder, *arguments):
    assert mcupack("run", *arguments, "-o", folder / "results.CSV").err == ""
    with (folder / "results.CSV").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_samples_are_numbered_within_their_files(tmp_path):
    model = identity(tmp_path, 3)
    both = npy_file(tmp_path, X)
    assert printed(model, "--input", both) == [["Sample", "Output"], ["0", "1.5", "-2", "3"], ["1", "4", "0.25", "-6"]]
    one = npy_file(tmp_path, X[0], "one.npy")
    rows = printed(model, "--input", both, "--input", one)
    assert [row[:2] for row in rows] == [["File", "Sample"], [str(both), "0"], [str(both), "1"], [str(one), "0"]]


def test_each_picture_is_named(tmp_path):
    (tmp_path / "photos").mkdir()
    for name, level in (("dark.png", 0), ("light.png", 255)):
        Image.new("L", (4, 4), level).save(tmp_path / "photos" / name)
    rows = printed(int8_picture_from_0_to_1(tmp_path), "--input", tmp_path / "photos", "--image-scale", "0..1")
    assert [row[:2] for row in rows] == [
        ["File", "Output"],
        [str(tmp_path / "photos" / "dark.png"), "0"],
        [str(tmp_path / "photos" / "light.png"), "1"],
    ]


def test_a_csv_file_has_a_column_for_each_label(tmp_path):
    names = ["größe, alt", ">5", "fish"]
    labels = text_file(tmp_path, "\n".join(names), "labels.txt")
    arguments = (largest_of_three(tmp_path), "--input", npy_file(tmp_path, X), "--labels", labels)
    heading, *rows = saved(tmp_path, *arguments)
    assert heading == ["Sample", "Class", *names]
    assert [row[:2] for row in rows] == [["0", "fish"], ["1", "größe, alt"]]
    (exact,) = mcupack("run", *arguments, "--json").json["outputs"]
    np.testing.assert_array_equal(np.float32([row[2:] for row in rows]), np.float32(exact))
    assert ">5" in printed(*arguments)[0]


def test_a_csv_file_has_every_value_of_every_output(tmp_path):
    net = Tiny(3)
    wide = net.dense(net.x, np.tile(np.eye(3), (30, 1)), "wide")
    model = net.save(tmp_path / "two.tflite", wide, net.dense(net.x, [[1, 1, 1]], "sum"))
    heading, first, _ = saved(tmp_path, model, "--input", npy_file(tmp_path, X))
    assert heading == ["Sample", *(f"Output 0[{index}]" for index in range(90)), "Output 1"]
    assert list(map(float, first)) == [0, *[1.5, -2, 3] * 30, 2.5]


def test_results_replace_no_file_that_is_read(tmp_path):
    table = "a,b,c\n1,2,3\n"
    model = identity(tmp_path, 3)
    (tmp_path / "recordings").mkdir()
    recording = text_file(tmp_path / "recordings", table, "walk.csv")
    for output in (recording, recording.with_name("new.csv")):
        assert "among the samples" in mcupack("run", model, "--input", recording.parent, "-o", output, status=2).err
    training = text_file(tmp_path, table, "train.csv")
    recipe = text_file(tmp_path, f'version = 1\nmodel = "{model.name}"\ncolumns = "train.csv"\n', "model.toml")
    assert "another name" in mcupack("run", recipe, "--input", recording, "-o", training, status=2).err
    assert recording.read_text() == training.read_text() == table
