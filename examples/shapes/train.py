"""Trains a model on drawn shapes, and writes the other files of this folder: `python train.py`.

It needs Keras: pip install tensorflow. The model takes 24x24 grey pixels from 0 to 255.
The README and the tests use it.
"""

from pathlib import Path

import keras
import numpy as np
from PIL import Image, ImageDraw

from packager import api

FOLDER = Path(__file__).parent
CLASSES = ("circle", "square", "triangle", "cross")
SIDE = 24
OVERSAMPLING = 4  # drawing larger and then reducing gives smooth edges


def draw(kind: str, rng: np.random.Generator) -> np.ndarray:
    side = SIDE * OVERSAMPLING
    image = Image.new("L", (side, side), int(rng.integers(0, 90)))
    pen = ImageDraw.Draw(image)
    ink = int(rng.integers(150, 256))
    turn = rng.uniform(0, 360)
    radius = rng.uniform(0.25, 0.4) * side
    x, y = rng.uniform(0.4, 0.6, 2) * side
    if kind == "circle":
        pen.circle((x, y), radius, fill=ink)
    elif kind == "cross":
        for angle in np.radians([turn, turn + 90]):
            across = radius * np.cos(angle)
            down = radius * np.sin(angle)
            pen.line([(x - across, y - down), (x + across, y + down)], fill=ink, width=side // 9)
    else:
        pen.regular_polygon((x, y, radius), 4 if kind == "square" else 3, rotation=turn, fill=ink)
    pixels = np.asarray(image.reduce(OVERSAMPLING)) + rng.normal(0, 8, (SIDE, SIDE))
    return np.clip(pixels, 0, 255).astype(np.uint8)[..., np.newaxis]


def dataset(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % len(CLASSES)
    return np.stack([draw(CLASSES[label], rng) for label in labels]), labels


def train() -> keras.Model:
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((SIDE, SIDE, 1), name="pixels"),
            layers.Rescaling(1 / 255, name="rescale"),
            layers.Conv2D(12, 3, padding="same", activation="relu", name="edges"),
            layers.Conv2D(16, 3, strides=2, padding="same", activation="relu", name="corners"),
            layers.DepthwiseConv2D(3, strides=2, padding="same", activation="relu", name="spread"),
            layers.Conv2D(32, 3, padding="same", activation="relu", name="parts"),
            layers.GlobalAveragePooling2D(name="pool"),
            layers.Dense(len(CLASSES), activation="softmax", name="scores"),
        ],
        name="shapes",
    )
    trainer = keras.Sequential([model])  # keeps the optimizer's state out of the saved file
    trainer.compile(keras.optimizers.Adam(5e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
    trainer.fit(*dataset(6000, seed=1), batch_size=32, epochs=14, verbose=2)
    return model


def main() -> None:
    train().save(FOLDER / "shapes.keras")
    np.save(FOLDER / "calibration.npy", dataset(100, seed=2)[0])
    for name, count, seed in (("samples", 8, 3), ("test", 200, 4)):
        pixels, labels = dataset(count, seed)
        np.savez_compressed(FOLDER / f"{name}.npz", x=pixels, y=labels)
    (FOLDER / "labels.txt").write_text("".join(f"{name}\n" for name in CLASSES), "utf-8")
    model = api.quantize(FOLDER / "shapes.keras", FOLDER / "calibration.npy")
    api.pack(model, None, FOLDER / "shapes.tflite")
    print(f"Accuracy as int8: {api.evaluate(model, FOLDER / 'test.npz').int8_accuracy}")


if __name__ == "__main__":
    main()
