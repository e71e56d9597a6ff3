import tracemalloc

import numpy as np
import pytest
from PIL import Image

from packager.errors import InputError
from packager.graph.model import Graph, Quantization, Tensor
from packager.samples.labels import read_labels
from packager.samples.loader import load_samples

X = np.array([[1.5, -2, 3], [4, 0.25, -6]], np.float32)


def taking(*shapes, dtype="float32", quantization=None):
    inputs = [Tensor(f"in{index}", shape, dtype, quantization) for index, shape in enumerate(shapes)]
    return Graph(inputs, [Tensor("out", (1, 2), "float32")], [])


def everything(samples, size=None):
    batches = list(samples.batches(size))
    labels = np.concatenate([batch.labels for batch in batches]).tolist() if samples.has_labels else None
    return [np.concatenate(parts) for parts in zip(*(batch.inputs for batch in batches), strict=True)], labels


def csv_file(tmp_path, text):
    (path := tmp_path / "samples.csv").write_bytes(text.encode())
    return path


@pytest.mark.parametrize("array", [X, X.astype(">f8"), np.asfortranarray(X), X[:, None], X[..., None]])
def test_npy_in_any_layout(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    for source in (tmp_path / "x.npy", array, [array], {"X": array}):
        np.testing.assert_array_equal(everything(load_samples(source, taking((1, 3))), 1)[0][0], X, strict=True)


def test_npz_with_outputs_labels_and_strangers(tmp_path):
    arrays = {"input_0": X, "input_1": X[0], "output_0": X[:, :2], "y": [1, 0], "extra": np.array([{}], object)}
    np.savez_compressed(tmp_path / "x.npz", **arrays)
    samples = load_samples(tmp_path / "x.npz", taking((1, 3), (3,)))
    (first, shared), labels = everything(samples, 1)
    assert (first.tolist(), shared.tolist(), labels) == (X.tolist(), [X[0].tolist()] * 2, [1, 0])
    assert next(samples.batches()).outputs[0].tolist() == X[:, :2].tolist()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X.T}, r"shape \(3, 2\), but 'in0' takes \(samples, 3\)"),
        ({"x": X[:0]}, "no samples"),
        ({"x": np.where(X == 4, np.nan, X)}, "Sample 1 .* NaN"),
        ({"x": X * np.float64(1e300)}, "Sample 0 .* infinity"),
        ({"x": X, "y": [1]}, "different numbers of samples"),
        ({"x": np.array([[], [1]], object)}, "Python objects"),
        ({"x": X.astype(str)}, "not real numbers"),
        ({"a": X, "b": X}, r"found: a, b"),
        ({"input_0": X, "input_1": X}, "has 1 inputs, but .* holds 2"),
    ],
)
def test_bad_arrays_are_refused_by_name(tmp_path, arrays, message):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_samples(tmp_path / "x.npz", taking((1, 3)))


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_missing_and_cut_off_files(tmp_path, save):
    with pytest.raises(InputError, match="No such file"):
        load_samples(tmp_path / "x", taking((1, 3)))
    with (tmp_path / "x").open("wb") as file:
        save(file, X)
    content = (tmp_path / "x").read_bytes()
    for size in range(len(content)):
        (tmp_path / "x").write_bytes(content[:size])
        with pytest.raises(InputError):
            load_samples(tmp_path / "x", taking((1, 3)))


def test_real_values_are_quantized_for_an_integer_input():
    graph = taking((1, 3), dtype="int8", quantization=Quantization.per_tensor(1 / 32, 10))
    samples = load_samples(X, graph)
    assert everything(samples)[0][0].tolist() == [[58, -54, 106], [127, 18, -128]]
    assert "scale 0.03125" in samples.notes[0]
    assert "2 of 6 values" in samples.notes[0]
    stored = load_samples(X.astype(np.int8), graph)
    assert (everything(stored)[0][0].tolist(), stored.notes) == (X.astype(int).tolist(), [])
    with pytest.raises(InputError, match="no int32"):
        load_samples(X, taking((1, 3), dtype="int32"))


def test_memory_does_not_grow_with_the_file(tmp_path):
    np.savez_compressed(tmp_path / "x.npz", x=np.zeros((10_000, 1000), np.float32))
    tracemalloc.start()
    count = sum(len(batch.inputs[0]) for batch in load_samples(tmp_path / "x.npz", taking((1, 1000))).batches())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 10_000
    assert peak < 10e6


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("1.5,-2,3\n4,.25,-6", None),
        ("\ufeffsep=;\r\nRun 7;;\r\n\r\na;b;c;\r\n1,5;-2;3;\r\n;;;\r\n4;0,25;\u22126;\r\n", None),
        ("# x y z\n1.5e0   -2 3\n 4 2.5E-1 -6\n", None),
        ("1.5, -2, 3\n4, 0.25, -6\n", None),
        ("a,b,c,class,note\n1.5,-2,3,1,good\n4,0.25,-6,0,bad\n", [1, 0]),
        ("1,5 -2 3\n4 0,25 -6,0\n", None),
        ('x,y,z\r"1,5","-2","3"\r"4","0,25","-6"\r', None),
        (",0,1,2\n0,1.5,-2,3\n1,4,0.25,-6\n", None),
        ("Time (s)\tx\ty\tz\n12:00:01\t1.5\t-2\t3\n12:00:02\t4\t0.25\t-6\n", None),
        ("Exported,2024\n Label ,a,b,c\n1,1.5,-2,3\n0,4,0.25,-6\n", [1, 0]),
        ("a,b,c,y\n1.5,-2,3,1\n4,0.25,-6,0\n", [1, 0]),
        ("1.5,-2,3,wave\n4,0.25,-6,rest\n", [1, 0]),
    ],
)
def test_csv_as_people_save_it(tmp_path, text, labels):
    (values,), found = everything(load_samples(csv_file(tmp_path, text), taking((1, 3))), 1)
    assert (values.tolist(), found) == (X.tolist(), labels)


def test_csv_says_in_which_order_it_takes_named_columns(tmp_path):
    samples = load_samples(csv_file(tmp_path, "gz,label,gx,gy\n1,0,2,3\n"), taking((1, 3)))
    assert samples.notes[0].endswith("in their order: gz, gx, gy.")
    assert not load_samples(csv_file(tmp_path, "1,2,3\n"), taking((1, 3))).notes


def test_csv_rows_may_be_the_steps_of_a_sample(tmp_path):
    samples = load_samples(csv_file(tmp_path, "1.5,-2,3\n4,0.25,-6\n" * 2), taking((1, 2, 3)))
    assert everything(samples)[0][0].tolist() == [X.tolist()] * 2
    assert "Every 2 consecutive rows" in samples.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no samples"),
        ("a,b,c\n", "no samples"),
        ("1,2,3,0\n4,5,6,1\n", "4 columns.*name it 'label'"),
        ("1,2,3\n4,5\n7,8,9\n", "Line 2 .* has 2 values"),
        ("1,2,3\n4,,6\n", "Line 2, column 2 .* is empty"),
        ("#DIV/0!,2,3\n4,5,6\n", "Line 1, column 1 .* '#DIV/0!'"),
        ("1,2,3,Walk\n4,5,6,walk\n", "both 'Walk' and 'walk'"),
        ("1,x,3\n4,5,6\n", "Line 1, column 2 .* 'x'"),
        ("1,2,3\n4,NaN,6\n", "Sample 1 .* NaN"),
        ("1,234;2;3\n", "'1,234' on line 1"),
        ("1,5;2.5;3\n", "thousands"),
        ("1,2,3\n".encode("utf-16-le").decode(), "UTF-8"),
    ],
)
def test_doubtful_csv_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_samples(csv_file(tmp_path, text), taking((1, 3)))


@pytest.fixture
def pictures(tmp_path):
    for name, colour in (("dog/a.PNG", (255, 0, 51)), ("cat/b.bmp", (0, 255, 0)), ("cat/.hidden.png", (1, 1, 1))):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (9, 7), colour).save(tmp_path / name)
    return tmp_path


def test_images_are_scaled_resized_and_labelled(pictures):
    (pixels,), labels = everything(load_samples(pictures, taking((1, 5, 6, 3)), "-1..1"))
    assert (pixels.shape, labels) == ((2, 5, 6, 3), [0, 1])
    np.testing.assert_allclose(pixels[:, 2, 3], [[-1, 1, -1], [1, -1, -0.6]])
    (planes,), labels = everything(load_samples(pictures, taking((1, 3, 5, 6)), "0..255", ["dog", "cat"]))
    assert (planes[1, :, 0, 0].tolist(), labels) == ([255, 0, 51], [1, 0])
    assert everything(load_samples(pictures / "cat/b.bmp", taking((1, 7, 9, 1)), "0..255"))[0][0].max() == 150


def test_images_need_a_scale_and_must_be_readable(pictures):
    for scale in (None, "255", "1..0"):
        with pytest.raises(InputError, match="--image-scale"):
            load_samples(pictures, taking((1, 5, 6, 3)), scale)
    (pictures / "dog/broken.jpg").write_text("no image")
    with pytest.raises(InputError, match=r"broken\.jpg"):
        load_samples(pictures, taking((1, 5, 6, 3)), "0..1")


@pytest.mark.parametrize(
    "text", ["cat\nbig dog", "\ufeff cat \r\n\r\nbig dog\r\n", "0 cat\n1 big dog\n", '2: "big dog"\n1: cat\n']
)
def test_label_files(tmp_path, text):
    assert read_labels(csv_file(tmp_path, text)) == ["cat", "big dog"]


def test_label_files_keep_numbers_that_are_names_and_refuse_emptiness(tmp_path):
    assert read_labels(csv_file(tmp_path, "5 km\n10 km\n7\n")) == ["5 km", "10 km", "7"]
    with pytest.raises(InputError, match="no class names"):
        read_labels(csv_file(tmp_path, "\n"))
