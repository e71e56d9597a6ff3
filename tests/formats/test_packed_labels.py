"""Labels that are packed into a .tflite file's metadata."""

import io
import random
import zipfile

import flatbuffers
import numpy as np
import pytest

from packager import api
from packager.graph.emitter import Emitter
from packager.graph.model import Tensor
from tests.formats.tflite_files import editable, made, pack

# The values of AssociatedFileType, and below the slots of its tables, in TFLite's metadata_schema.fbs.
DESCRIPTIONS, AXIS_LABELS, VALUE_LABELS = 1, 2, 3
ANIMALS = ("cat", "dog", "fox")


def metadata(files, on_output):
    builder = flatbuffers.Builder()

    def table(slot, tables):
        builder.StartVector(4, len(tables), 4)
        for each in reversed(tables):
            builder.PrependUOffsetTRelative(each)
        vector = builder.EndVector()
        builder.StartObject(slot + 1)
        builder.PrependUOffsetTRelativeSlot(slot, vector, 0)
        return builder.EndObject()

    entries = []
    for name, kind in files:
        text = builder.CreateString(name)
        builder.StartObject(3)
        builder.PrependUOffsetTRelativeSlot(0, text, 0)
        builder.PrependInt8Slot(2, kind, 0)
        entries.append(builder.EndObject())
    builder.Finish(table(3, [table(3, [table(6, entries)])]) if on_output else table(6, entries), b"M001")
    return bytes(builder.Output())


def with_files(members, files=(("labels.txt", AXIS_LABELS),), on_output=True):
    """A model with three scores. `files` are the names and types in its metadata, and `members` its archive."""
    x = Tensor("x", (1, 3), "float32")
    emitter = Emitter()
    model = editable(emitter.graph([x], [emitter.emit("SOFTMAX", x, beta=1.0)]))
    model.buffers.append(made("Buffer", data=np.frombuffer(metadata(files, on_output), np.uint8)))
    model.metadata = [made("Metadata", name="TFLITE_METADATA", buffer=len(model.buffers) - 1)]
    content = io.BytesIO(pack(model))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


@pytest.mark.parametrize("on_output", [True, False])
@pytest.mark.parametrize("text", ["cat\ndog\nfox", "\ufeff0 cat\r\n1 dog\r\n2 fox\r\n\r\n"])
def test_packed_labels_are_the_models_unless_others_are_given(path, text, on_output):
    path.write_bytes(with_files({"labels.txt": text}, on_output=on_output))
    assert api.load(path).labels == ANIMALS
    assert api.load(path, labels=["a", "b", "c"]).labels == ("a", "b", "c")


def test_they_survive_quantizing_and_packing_and_a_c_array(path, tmp_path):
    content = with_files({"labels.txt": "\n".join(ANIMALS)})
    path.write_bytes(content)
    api.pack(path, "generic-m4", tmp_path / "model.mpk", calibration=np.eye(3, dtype="float32"))
    api.pack(path, None, tmp_path / "planned.tflite")
    (tmp_path / "model.h").write_text(f"const char model[] = {{{', '.join(map(str, content))}}};")
    for name in ("model.mpk", "planned.tflite", "model.h"):
        assert api.load(tmp_path / name).labels == ANIMALS


def test_the_first_label_file_counts_and_the_translations_are_named(path):
    members = {"de.txt": "Katze\nHund\nFuchs", "about.txt": "a\nb\nc", "en.txt": "\n".join(ANIMALS)}
    path.write_bytes(with_files(members, [("about.txt", DESCRIPTIONS), ("en.txt", 2), ("de.txt", 2)]))
    assert api.load(path).labels == ANIMALS
    assert "also holds 'de.txt'" in " ".join(api.inspect(path).notes)


def test_an_empty_line_keeps_its_class_and_values_may_have_any_number_of_names(path):
    path.write_bytes(with_files({"map.txt": "cat\n\ndog\nfox"}, [("map.txt", VALUE_LABELS)]))
    assert api.load(path).source.network.meaning.labels == ("cat", "1", "dog", "fox")


@pytest.mark.parametrize(
    ("cause", "members"),
    [
        ("There are 2 of them", {"labels.txt": "cat\ndog"}),
        ("does not hold it", {"other.txt": "cat"}),
        ("not UTF-8", {"labels.txt": b"\xff\n\xfe\n\xfd"}),
        ("the limit is", {"labels.txt": "a\n" * 2**20}),
    ],
    ids=range(4),
)
def test_a_model_with_unusable_labels_runs_with_a_warning(path, cause, members):
    path.write_bytes(with_files(members))
    model = api.load(path)
    assert model.labels == ()
    assert any(note.startswith("Warning") and cause in note for note in model.notes)


@pytest.mark.slow
def test_damage_to_the_metadata_or_the_archive_never_stops_the_model(path):
    content = with_files({"labels.txt": "\n".join(ANIMALS)})
    start = content.index(b"M001") - 4
    in_metadata = range(start, start + len(metadata([("labels.txt", AXIS_LABELS)], on_output=True)))
    positions = [*in_metadata, *range(content.index(b"PK\3\4"), len(content))]
    generator = random.Random(0)
    found = set()
    for _ in range(400):
        damaged = bytearray(content)
        damaged[generator.choice(positions)] = generator.randrange(256)
        path.write_bytes(damaged)
        found.add(api.load(path).labels)
    assert found == {ANIMALS, ()}
