"""Readings that are copied from a serial monitor: the same samples as from a table, or a refusal with the cause."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packager.errors import InputError
from packager.samples.loading import load_samples
from tests.samples.models import X, classes_of, taking, text_file, values_of

THREE = taking((1, 3))


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("(1.5, -2, 3)\n(4, 0.25, -6)\n", None),
        ("MPY: soft reboot\r\n[1.5, -2, 3]\r\n[4, 0.25, -6]\r\n", None),
        ("[ 1.5  -2.    3.  ]\n[ 4.    0.25 -6.  ]", None),
        ("ax:1.5,ay:-2,az:3\nax:4,ay:0.25,az:-6\n", None),
        ("X: 1.5\tY: -2\tZ: 3\t\nX: 4\tY: 0.25\tZ: -6\t\n", None),
        ("Accel X = 1.5, Accel Y = -2, Accel Z = 3\nAccel X = 4, Accel Y = 0.25, Accel Z = -6\n", None),
        ("Started\nRate: 104\nax:1.5 ay:-2 az:3\n\n# a pause\nAZ:-6 AX:4 AY:0.25\n", None),
        ("14:02:59.113 -> t:0,a:1.5,b:-2,c:3\n14:02:59.146 -> t:33,a:4,b:0.25,c:-6\n14:02:59.146 -> ", None),
        ("a=1.5 b=-2 c=3 label=wave\na=4 b=0.25 c=-6 label=rest\n", [1, 0]),
        # Titles that look like named values do not make a table into a log.
        ("Device: nano\nRate: 100\nUnit: g\na,b,c\n1.5,-2,3\n4,0.25,-6\n", None),
    ],
)
def test_logs_as_programs_print_them(tmp_path, text, classes):
    samples = load_samples(text_file(tmp_path, text), THREE)
    assert values_of(samples).tolist() == X.tolist()
    assert classes_of(samples) == classes


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    separator=st.sampled_from([",", ", ", " ", "\t", ";", " | "]),
    mark=st.sampled_from([":", ": ", "=", " = "]),
    title=st.sampled_from(["", "Ready\n", "Rate: 100\n"]),
    orders=st.lists(st.permutations(["time", "a", "b", "c"]), min_size=1, max_size=4),
    seed=st.integers(0, 99),
)
def test_named_values_go_by_name(tmp_path_factory, separator, mark, title, orders, seed):
    values = np.random.default_rng(seed).integers(-20, 20, (len(orders), 3)) / 8
    text = title
    for index, (order, row) in enumerate(zip(orders, values, strict=True)):
        cells = dict(zip("abc", row, strict=True)) | {"time": 10 * index}
        text += separator.join(f"{name}{mark}{cells[name]}" for name in order) + "\n"
    folder = tmp_path_factory.mktemp("log")
    first = text_file(folder, "a,b,c\n0,0,0\n", "first.csv")
    assert values_of(load_samples([first, text_file(folder, text)], THREE))[1:].tolist() == values.tolist()


READINGS = "a:1,b:2,c:3\n" * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"b:2,c:3\n{READINGS}", "Line 1 .* one value each for a, b, c"),
        (f".5,b:2,c:3\n{READINGS}", "Line 1 .* one value each"),
        (f"a:1,b:,c:3\n{READINGS}", "Line 1 .* one value each"),
        (f"{READINGS}a:1,b:", "Line 4 .* 'a:1,b:'"),
        (f"{READINGS}Started\n{READINGS}", "Line 4 .* start it with #"),
        (f"{READINGS}a:1,b:2,b:3\n", "Line 4"),
        (f"{READINGS}a:1,b:ovf,c:3\n", "Line 4, column 2 .* 'ovf'"),
        ("a:1\nb:2\nc:3\n" * 2, "Print each reading on one line"),
        ("(1, 2, 3)\n(4, 5\n", "Line 2 .* has 2 values"),
    ],
)
def test_a_damaged_reading_is_refused_and_never_skipped(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_samples(text_file(tmp_path, text), THREE)


def test_a_spreadsheets_negative_number_is_no_tuple(tmp_path):
    one = taking((1, 1))
    assert values_of(load_samples(text_file(tmp_path, "(5,)\n[6]\n"), one)).tolist() == [[5], [6]]
    with pytest.raises(InputError, match=r"Line 3, column 1 .* '\(5\)'"):
        values_of(load_samples(text_file(tmp_path, "3\n4\n(5)\n"), one))


@pytest.mark.parametrize("name", ["wave.json", "wave.JSONL", "wave.cbor"])
def test_other_formats_are_refused_by_name_also_in_a_folder(tmp_path, name):
    path = text_file(tmp_path, "[1, 2, 3]\n[4, 5, 6]\n", name)
    for source in (path, tmp_path):
        with pytest.raises(InputError, match=f"{name} is {name[5:].upper()}, .* as CSV"):
            load_samples(source, THREE)
