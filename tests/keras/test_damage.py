"""Whatever happens to a Keras file, it is read or refused. A fault of our own is never blamed on the file."""

import json
import random
import zipfile

import h5py
import pytest

from packager.errors import InputError, UnsupportedError
from packager.formats.keras import hdf5
from packager.formats.keras.reader import read_keras
from packager.formats.keras.values import KerasBuilder
from tests.keras.handmade import config, write_h5, write_keras_3, write_zip
from tests.keras.mutations import count_accepted
from tests.support.command import KERAS, mcupack


def overwrite(path, marker, distance, content):
    """Puts `content` at a distance from the first `marker` in the file."""
    data = bytearray(path.read_bytes())
    start = data.index(marker) + distance
    data[start : start + len(content)] = content
    path.write_bytes(data)


@pytest.mark.parametrize("write", [lambda path: write_h5(path, config()), write_zip], ids=["hdf5", "zip"])
def test_cut_off_files_are_refused(tmp_path, write):
    path = write(tmp_path / "model.keras")
    content = path.read_bytes()
    for size in (0, 8, len(content) // 2, len(content) - 2):
        path.write_bytes(content[:size])
        with pytest.raises(InputError):
            read_keras(path)


@pytest.mark.parametrize("structure", [b"TREE", b"HEAP", b"SNOD"])
def test_a_damaged_group_is_refused(tmp_path, structure):
    """The last such structure belongs to an inner group, which the library meets only while it walks the file."""
    path = write_h5(tmp_path / "model.h5", config())
    before, _, after = path.read_bytes().rpartition(structure)
    path.write_bytes(before + b"????" + after)
    assert "damaged" in mcupack("inspect", path, status=2).err


def test_damage_to_an_index_is_refused_though_the_weights_could_be_found(tmp_path):
    path = write_h5(tmp_path / "model.h5", config())
    overwrite(path, b"TREE", 16, b"\x4b")  # the address of the root index's right sibling, of which it has none
    assert "damaged" in mcupack("inspect", path, status=2).err


@pytest.mark.parametrize("listed", ["model_weights/head", "model_weights/head/head/kernel:0"])
def test_weights_that_are_listed_must_be_there(tmp_path, listed):
    with h5py.File(path := write_h5(tmp_path / "model.h5", config()), "r+") as file:
        del file[listed]
    with pytest.raises(InputError, match=f"lists the weights {listed}, and lacks them"):
        read_keras(path)


def with_text_attribute(path):
    """Keras writes its architecture as text of variable length, which HDF5 keeps in a *global heap*."""
    with h5py.File(write_h5(path, config()), "r+") as file:
        file.attrs["model_config"] = json.dumps(config())
    return path


def test_a_file_that_crashes_the_hdf5_library_is_refused(tmp_path):
    path = with_text_attribute(tmp_path / "model.h5")
    # The attribute's type follows its name: variable length, and then whether it is a text or a sequence.
    overwrite(path, b"model_config\0\0\0\0\x19", 17, b"\x0f")
    assert "damaged" in mcupack("inspect", path, status=2).err


@pytest.mark.slow
def test_a_file_that_sends_the_hdf5_library_round_a_loop_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(hdf5, "_SECONDS", 1)
    path = with_text_attribute(tmp_path / "model.h5")
    overwrite(path, b"GCOL", 16, bytes(16))  # the heap's first object becomes free space of no size
    assert "damaged" in mcupack("inspect", path, status=2).err


def test_wrong_bytes_in_a_zip_are_refused_or_harmless(tmp_path):
    path = write_zip(tmp_path / "model.keras")
    content = path.read_bytes()
    generator = random.Random(0)
    # Damage to the dates and attributes in the headers is harmless, but each such file takes a whole reading.
    directory = content.index(b"PK\x01\x02")
    header_fields = [directory + offset for offset in (6, 8, 10, 16, 20, 24, 28, 30, 42, 46)]
    refused = 0
    for position in [
        *header_fields,
        *generator.sample(range(45, 150), 40),
        *range(len(content) - 10, len(content) - 2),
    ]:
        path.write_bytes(content[:position] + bytes([content[position] ^ 0x61]) + content[position + 1 :])
        try:
            assert read_keras(path).outputs[0].shape == (1, 2)
        except InputError:
            refused += 1
    assert refused > 45


def test_a_method_of_compression_that_cannot_be_bounded_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.keras", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("config.json", "{}")
        archive.writestr("model.weights.h5", "")
    with pytest.raises(UnsupportedError, match="another method than Deflate"):
        read_keras(tmp_path / "model.keras")


@pytest.mark.parametrize(
    ("settings", "cause"), [({"units": "two"}, "units is 'two'"), ({"units": None}, "units is None")]
)
def test_a_setting_of_the_wrong_form_is_named_with_its_layer(tmp_path, settings, cause):
    with pytest.raises(UnsupportedError, match=f"'head' .Dense.: its {cause}, and must be a positive whole number"):
        read_keras(write_h5(tmp_path / "model.h5", config(**settings)))


def test_an_architecture_that_is_nested_too_deeply_is_refused(tmp_path):
    nested = []
    for _ in range(500):
        nested = [nested]
    with pytest.raises(InputError, match="levels of nesting in its architecture; the limit is"):
        read_keras(write_keras_3(tmp_path / "model.keras", config(units=nested)))


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_any_wrong_value_in_an_architecture_is_refused_or_harmless():
    assert 0 < count_accepted(KERAS, rounds=150) < 150


@pytest.mark.parametrize("fault", [TypeError, KeyError, ValueError])
def test_our_own_fault_is_not_called_damage(monkeypatch, fault):
    def broken(*arguments):
        raise fault

    monkeypatch.setattr(KerasBuilder, "arranged", broken)
    with pytest.raises(fault):
        read_keras(KERAS)
