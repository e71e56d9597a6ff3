"""Folders of images, against Keras's own loader."""

import numpy as np
import pytest
from PIL import Image

from packager.errors import InputError
from packager.samples.loading import Answers, load_samples
from tests.samples.models import classes_of, taking, values_of
from tests.support.outside import require_module

RGB = taking((1, 5, 6, 3))
EXIF_ORIENTATION = 0x0112


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


@pytest.fixture
def pictures(tmp_path):
    root = tmp_path / "pictures"
    for name, colour in (("dog/a.PNG", (255, 0, 51)), ("cat/b.bmp", (0, 255, 0)), ("cat/.hidden.png", (1, 1, 1))):
        save(root / name, Image.new("RGB", (9, 7), colour))
    return root


def test_pictures_are_scaled_resized_and_labelled(pictures):
    samples = load_samples(pictures, RGB, "-1..1")
    assert values_of(samples).shape == (2, 5, 6, 3)
    np.testing.assert_allclose(values_of(samples)[:, 2, 3], [[-1, 1, -1], [1, -1, -0.6]])
    assert classes_of(samples) == [0, 1]


def test_channels_may_come_first_or_be_grey(pictures):
    planes = load_samples(pictures, taking((1, 3, 5, 6)), "0..255", answers=Answers(["dog", "cat"]))
    assert values_of(planes)[1, :, 0, 0].tolist() == [255, 0, 51]
    assert classes_of(planes) == [1, 0]
    assert values_of(load_samples(pictures / "cat/b.bmp", taking((1, 7, 9, 1)), "0..255")).max() == 150


def test_pictures_need_a_scale_and_must_be_readable(pictures):
    for scale in (None, "255", "1..0"):
        with pytest.raises(InputError, match="--image-scale"):
            load_samples(pictures, RGB, scale)
    (pictures / "dog/broken.jpg").write_text("no image")
    with pytest.raises(InputError, match=r"broken\.jpg"):
        load_samples(pictures, RGB, "0..1")


def test_linked_and_empty_folders_are_classes(pictures, tmp_path):
    save(tmp_path / "elsewhere/c.png", Image.new("RGB", (2, 2)))
    (pictures / "cow").symlink_to(tmp_path / "elsewhere")
    (pictures / "ant").mkdir()
    assert classes_of(load_samples(pictures, taking((1, 5, 6, 3), scores=4), "0..1")) == [1, 2, 3]


@pytest.mark.parametrize(("target", "message"), [("..", "the same folder"), ("gone", "a link to nothing")])
def test_links_that_loop_or_dangle_are_refused(pictures, target, message):
    (pictures / "cat/link").symlink_to(target)
    with pytest.raises(InputError, match=message):
        load_samples(pictures, RGB, "0..1")


def test_an_image_outside_the_class_folders_is_refused_only_where_labels_count(pictures):
    save(pictures / "stray.png", Image.new("RGB", (2, 2)))
    assert load_samples(pictures, RGB, "0..1", answers=None).count == 3
    with pytest.raises(InputError, match=r"stray\.png is in no class's subfolder"):
        load_samples(pictures, RGB, "0..1")


def noise(width, height, mode, seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 4), np.uint8)
    return Image.fromarray(pixels).convert(mode)


def assert_same_as_keras(root, colour_mode, channels, classes, levels):
    keras = require_module("keras")
    dataset = keras.utils.image_dataset_from_directory(
        root, image_size=(12, 10), color_mode=colour_mode, shuffle=False, batch_size=100, verbose=False
    )
    ((pixels, labels),) = dataset.as_numpy_iterator()
    samples = load_samples(root, taking((1, 12, 10, channels), scores=classes), "0..255")
    assert classes_of(samples) == labels.tolist()
    np.testing.assert_allclose(values_of(samples), pixels, rtol=0, atol=levels)


@pytest.mark.slow
@pytest.mark.parametrize(("colour_mode", "channels", "levels"), [("rgb", 3, 0.01), ("grayscale", 1, 1.01)])
def test_pixels_order_and_classes_are_those_of_keras(tmp_path, colour_mode, channels, levels):
    root = tmp_path / "root"
    save(root / "2/large.png", noise(97, 61, "RGB", 0))
    save(root / "2/deeper/small.PNG", noise(3, 5, "RGBA", 1))
    save(root / "2/Same size.png", noise(10, 12, "L", 2))
    save(root / "10/palette.png", noise(31, 7, "RGB", 3).quantize())
    save(root / "a/wide.png", noise(40, 1, "RGB", 4))
    save(root / "a-b/tall.png", noise(1, 40, "RGB", 5))
    save(tmp_path / "elsewhere/linked.png", noise(20, 24, "RGB", 6))
    (root / "Z").symlink_to(tmp_path / "elsewhere")
    (root / "empty").mkdir()
    (root / "a/notes.txt").write_text("no image")
    if channels == 3:  # Keras reads no grey from these
        save(root / "a/plain.bmp", noise(13, 9, "RGB", 9))
        save(root / "a/moving.gif", noise(16, 16, "RGB", 7), save_all=True, append_images=[noise(16, 16, "RGB", 8)])
    assert_same_as_keras(root, colour_mode, channels, classes=6, levels=levels)


@pytest.mark.slow
def test_a_photograph_is_not_turned_and_differs_from_keras_only_by_its_decoder(tmp_path):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    for seed, name in enumerate(["a/turned.jpg", "b/turned.jpeg"]):
        save(tmp_path / name, noise(8, 6, "RGB", seed).resize((80, 60)), exif=exif)
    assert_same_as_keras(tmp_path, "rgb", channels=3, classes=2, levels=5)
