"""A file is recognised by its content, and whatever is no model is named."""

import gzip
import io
import os
import pickle
import zipfile
import zlib

import numpy as np
import pytest

from packager.errors import InputError
from packager.formats.model_file import ReadOptions
from packager.graph.limits import MAX_FILE_BYTES
from packager.model.source import open_source

TFLITE = b"\x1c\0\0\0TFL3" + bytes(32)


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, "{}")
    return content.getvalue()


def saved_by(save):
    content = io.BytesIO()
    save(content, np.zeros(3))
    return content.getvalue()


def recognise(path):
    return open_source(path, ReadOptions()).file.format


KERAS_ZIP = zipped("metadata.json", "config.json", "model.weights.h5")
MODELS = [
    ("tflite", TFLITE + zipped("labels.txt")),
    ("image", b"\x10\0\0\0MPK1" + bytes(32)),
    ("keras", b"\x89HDF\r\n\x1a\n" + bytes(32)),
    ("keras", KERAS_ZIP),
    ("onnx", b"\x08\x08\x12\x07pytorch\x1a\x052.1.0"),
    ("onnx", b"\x08\x0a\x3a\x10"),
    ("c-array", b"const unsigned char model[] = {"),
]
OTHERS = [
    ("empty", b""),
    ("web page", b"\n\n\n<!DOCTYPE html>\n<html>"),
    ("web page", b"\xef\xbb\xbf<HTML>"),
    ("Git LFS", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
    ("SavedModel", b"\x08\x01\x12\xd4\x8e\x03\x0a\xb2\x15"),
    ("TF.js", b'{"format": "layers-model", "modelTopology": {}}'),
    ("TF.js", b'{"weightsManifest": []}'),
    ("TF.js.* graph model", b'{"format": "graph-model", "modelTopology": {}}'),
    ("scikit-learn", b"ccopy_reg\n_reconstructor\np0\n(csklearn.tree\n"),
    ("joblib", zlib.compress(pickle.dumps([]), 3)),
    ("frozen TensorFlow graph", b"\x0a\x3e\x0a\x05input\x12\x0bPlaceholder"),
    ("PyTorch", zipped("archive/data.pkl", "archive/version")),
    ("PyTorch", pickle.dumps({"weight": 1})),
    ("UTF-16", "const char model[] = {0x1c};".encode("utf-16")),
    ("gzip", gzip.compress(TFLITE, mtime=0)),
    ("zip archive", zipped("model.tflite")),
    ("cut off", KERAS_ZIP[:-30]),
    ("Intel hex", b":020000040000FA\r\n:00000001FF\r\n"),
    ("UF2", b"UF2\nWQ]\x9e" + bytes(504)),
    ("NumPy", saved_by(np.save)),
    ("NumPy", saved_by(np.savez)),
    ("--architecture", b'{"class_name": "Sequential"}'),
    ("is not a .tflite", TFLITE[:6]),
    ("is not a .tflite", b"hello"),
]


@pytest.mark.parametrize(("expected", "content"), MODELS, ids=range(len(MODELS)))
def test_models_are_recognised_whatever_their_name(tmp_path, expected, content):
    (tmp_path / "model.onnx").write_bytes(content)
    assert recognise(tmp_path / "model.onnx") == expected


@pytest.mark.parametrize(("cause", "content"), OTHERS, ids=range(len(OTHERS)))
def test_other_files_are_named(tmp_path, cause, content):
    (tmp_path / "model.tflite").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        recognise(tmp_path / "model.tflite")


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        recognise(tmp_path / "absent.tflite")
    with pytest.raises(InputError, match="is a folder"):
        recognise(tmp_path)
    (tmp_path / "saved_model.pb").touch()
    with pytest.raises(InputError, match="SavedModel"):
        recognise(tmp_path)


@pytest.mark.parametrize(
    ("cause", "main", "part"),
    [
        ("SavedModel", "saved_model.pb", "keras_metadata.pb"),
        ("SavedModel", "saved_model.pb", "variables/variables.index"),
        ("TF.js", "model.json", "group1-shard1of1.bin"),
    ],
)
def test_the_parts_of_a_model_in_a_folder_are_named(tmp_path, cause, main, part):
    (tmp_path / "variables").mkdir()
    (tmp_path / main).touch()
    (tmp_path / part).write_bytes(bytes(40))
    for path in (tmp_path / part, tmp_path):
        with pytest.raises(InputError, match=cause):
            recognise(path)


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "large").write_bytes(TFLITE)
    os.truncate(tmp_path / "large", MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="the limit is"):
        recognise(tmp_path / "large")
