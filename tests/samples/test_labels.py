"""Files of class names."""

import pytest

from packager.errors import InputError
from packager.samples.labels import MAX_BYTES, number_classes, read_labels
from tests.samples.models import text_file


@pytest.mark.parametrize(
    "text",
    [
        "cat\nbig dog",
        "\ufeff cat \r\n\r\nbig dog\r\n",
        "cat\rbig dog\r",
        '"cat",,\n"big dog",,\n,,\n',
        "0 cat\n1 big dog\n",
        "1 big dog\n0 cat\n",
        "0,cat\n1,big dog\n",
        "0\tcat\n1\tbig dog\n",
        "1. cat\n2. big dog\n",
        '2: "big dog"\n1: cat\n',
    ],
)
def test_label_files_as_people_save_them(tmp_path, text):
    assert read_labels(text_file(tmp_path, text)) == ["cat", "big dog"]


@pytest.mark.parametrize(
    "names",
    [
        ["1 finger", "2 fingers", "3 fingers"],
        ["1 person", "2 people"],
        ["0 fingers", "1 finger", "2 fingers"],
        ["5 km", "10 km", "7"],
        ["1,5 kg", "2,5 kg"],
        ["0.5 V", "1.5 V"],
        ["1:30", "2:45"],
    ],
)
def test_numbers_that_belong_to_the_names_stay(tmp_path, names):
    assert read_labels(text_file(tmp_path, "\n".join(names))) == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "no class names"),
        ("2 fingers\n1 finger\n", "may give the order"),
        ("cat\n".encode("utf-16"), "UTF-8"),
        pytest.param("a" * (MAX_BYTES + 1), "too large", id="large"),
    ],
)
def test_doubtful_label_files_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_labels(text_file(tmp_path, text))


def test_samples_find_their_class_however_they_spell_it():
    found = number_classes(dict.fromkeys(["CAT", "dog", "ba\u0308r"], "test"), ["1 dog", "cat", "b\xe4r"])
    assert found == {"dog": 0, "CAT": 1, "ba\u0308r": 2}
    assert number_classes({"a": "test", "A": "test"}, ["a", "A"]) == {"a": 0, "A": 1}


@pytest.mark.parametrize(("names", "message"), [(["cat", "dog"], "lacks"), (["crane", "crane"], "more than once")])
def test_a_class_must_be_in_the_list_once(names, message):
    with pytest.raises(InputError, match=message):
        number_classes({"crane": "test"}, names)
