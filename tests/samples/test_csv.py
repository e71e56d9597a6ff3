"""CSV as people, loggers, spreadsheets and libraries save it: the same samples, or a refusal with the cause."""

import csv
import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packager.errors import InputError
from packager.samples.csv_rows import MAX_LINE_CHARACTERS
from packager.samples.loading import load_samples
from tests.samples.models import X, classes_of, identity, taking, text_file, values_of
from tests.support.command import mcupack

THREE = taking((1, 3))


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("1.5,-2,3\n4,.25,-6", None),
        ("\ufeffsep=;\r\nRun 7;;\r\n\r\na;b;c;\r\n1,5;-2;3;\r\n;;;\r\n4;0,25;\u22126;\r\n", None),
        ("# x y z\n1.5e0   -2 3\n 4 2.5E-1 -6\n", None),
        ("# time,a,b,c\n0,1.5,-2,3\n# a pause\n1,4,0.25,-6\n", None),
        ("1.5, -2, 3\n4, 0.25, -6\n", None),
        ("1.5,\t-2,\t3\n4,\t0.25,\t-6\n", None),
        ("1.5 ,-2 ,3\n4 ,0.25 ,-6\n", None),
        ("date,a,b,c\n3 May 2024 10:00,1.5,-2,3\n3 May 2024 10:01,4,0.25,-6\n", None),
        ("a,b,c,Comment\n1.5,-2,3,good\n4,0.25,-6,bad\n", None),
        ("14:02:59.113 -> a,b,c\n14:02:59.113 -> 1.5,-2,3\n14:02:59.146 -> 4,0.25,-6\n14:02:59.146 -> \n", None),
        ("14:02:59.113 -> 1.5\t-2\t3\n14:02:59.146 -> 4\t0.25\t-6\n", None),
        ("1.5|-2|3\n4|0.25|-6\n", None),
        ("1,5 -2 3\n4 0,25 -6,0\n", None),
        ("Bench test\n1.5,-2,3\n4,0.25,-6\n", None),
        ('x,y,z\r"1,5","-2","3"\r"4","0,25","-6"\r', None),
        (",0,1,2\n0,1.5,-2,3\n1,4,0.25,-6\n", None),
        ('"","a","b","c"\n"1",1.5,-2,3\n"2",4,0.25,-6\n', None),
        ("#,a,b,c\n1,1.5,-2,3\n2,4,0.25,-6\n", None),
        ("a,,b,c\n1.5,,-2,3\n4,,0.25,-6\n", None),
        ("Mg,Na,Al\n1.5,-2,3\n4,0.25,-6\n", None),
        ("Time (s)\tx\ty\tz\n12:00:01\t1.5\t-2\t3\n12:00:02\t4\t0.25\t-6\n", None),
        ("when,id,a,b,c,note\n2024-05-03 12:00,7,1.5,-2,3,a; b\n2024-05-03 12:01,8,4,0.25,-6,\n", None),
        ("a,b,c,class,note\n1.5,-2,3,1,good\n4,0.25,-6,0,bad\n", [1, 0]),
        ("Exported,2024\nRate,100\n Label ,a,b,c\n1,1.5,-2,3\n0,4,0.25,-6\n", [1, 0]),
        (",motion,,truth\nid,a,b,c,target\n7,1.5,-2,3,1.0\n8,4,0.25,-6,0.0\n", [1, 0]),
        ("a,b,c,y\n1.5,-2,3,1\n4,0.25,-6,0\n", [1, 0]),
        ("w,x,y,label\n1.5,-2,3,1\n4,0.25,-6,0\n", [1, 0]),
        ("0,1,2,y\n1.5,-2,3,1\n4,0.25,-6,0\n", [1, 0]),
        ("400,410,420,class\n1.5,-2,3,TRUE\n4,0.25,-6,FALSE\n", [1, 0]),
        ("12:00:01.5,1.5,-2,3,b\n12:00:02.0,4,0.25,-6,a\n", [1, 0]),
        ("Tag;a;b;c\n03.05.2024;1,5;-2;3\n04.05.2024;4;0,25;-6\n", None),
        ("1.5,-2,3,wave\n4,0.25,-6,rest\n", [1, 0]),
        ("y,1.5,-2,3\nt,4,0.25,-6\n", [1, 0]),
        ('id,species,a,b,c\n1,"big, old",1.5,-2,3\n2,ant,4,0.25,-6\n', [1, 0]),
    ],
)
def test_csv_as_people_save_it(tmp_path, text, classes):
    samples = load_samples(text_file(tmp_path, text), THREE)
    assert values_of(samples).tolist() == X.tolist()
    assert classes_of(samples) == classes


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    separator=st.sampled_from(",;\t| "),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], ["Readings"], ["Rate", "100"]]),
    spelling=st.sampled_from([str.lower, str.upper, str.title]),
    order=st.permutations(["time", "a", "b", "c", "label", "note"]),
    eighths=st.lists(st.lists(st.integers(-7, 7), min_size=3, max_size=3), min_size=2, max_size=4),
)
def test_no_way_of_saving_changes_the_samples(
    tmp_path_factory, separator, mark, quoting, line_end, title, spelling, order, eighths
):
    values = np.array(eighths) / 8
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows([title, map(spelling, order), []])
    for index, row in enumerate(values):
        cells = {name: str(value).replace(".", mark) for name, value in zip("abc", row, strict=True)}
        cells |= {"time": 10 * index, "label": ("cat", "dog")[index % 2], "note": "fine"}
        writer.writerow(cells[name] for name in order)
    folder = tmp_path_factory.mktemp("csv")
    first = text_file(folder, "a,b,c,label\n0,0,0,dog\n", "first.csv")
    samples = load_samples([first, text_file(folder, stream.getvalue())], THREE)
    assert values_of(samples)[1:].tolist() == values.tolist()
    assert classes_of(samples)[1:] == [index % 2 for index in range(len(values))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no samples"),
        ("a,b,c\n", "no samples"),
        ("1,2,3,0\n4,5,6,1\n", "4 columns.*name it 'label'"),
        ("1,2,3\n4,5\n7,8,9\n", "Line 2 .* has 2 values"),
        ("1,2,3\n4,,6\n", "Line 2, column 2 .* is empty"),
        ("1,2,3\n4,NaN,6\n", "Sample 1 .* NaN"),
        ("a,b,c\nm,m,s\n4,5,6\n7,8,9\n", "Line 2, column 1 .* start it with #"),
        ("a,b,c\n1,2,3\na,b,c\n4,5,6\n", "Line 3, column 1"),
        ("a,b\n1,2,3\n2,5,6\n", "Line 1 .* has 2 values"),
        ('a,b,c\n1,"2,3\n4,5,6\n', "Line 2 .* quotation marks"),
        ("1,2,3,Walk\n4,5,6,walk\n", "both 'Walk' and 'walk'"),
        ("a,b,c,label\n1,2,3,\n4,5,6,cat\n", "Line 2 .* has no label"),
        ("a,b,c,label\n1,2,3,NA\n4,5,6,1\n", "Line 2, column 4"),
        ("a,b,c,label,class\n1,2,3,0,1\n", "could hold the labels: label, class"),
        ("1,234;2;3\n", "'1,234' on line 1"),
        ("1.234;2;3\n", "'1.234' on line 1"),
        ("1,5;2.5;3\n", "thousands"),
        ('"1,234.5",2,3\n', "thousands"),
        ("1,2,3\n".encode("utf-16"), "UTF-8"),
        ("1,2,3\n".encode("utf-16-le"), "UTF-8"),
        ("1,2,3,b\xe4r\n4,5,6,b\xe9r\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_doubtful_csv_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_samples(text_file(tmp_path, text), THREE)


@pytest.mark.parametrize("header", ["", "a,b,c\n", "Readings\na,b,c\n"])
@pytest.mark.parametrize("row", ["NA,NA,3", "NA,NA,NA", "1,2,", ",2,3", "1,2", "#DIV/0!,2,3", "x,x,3", "1,2,3,4"])
def test_a_damaged_first_row_is_refused_and_never_skipped(tmp_path, header, row):
    path = text_file(tmp_path, f"{header}{row}\n4,5,6\n7,8,9\n")
    line = header.count("\n") + 1
    assert f"ine {line}" in mcupack("run", identity(tmp_path, 3), "--input", path, status=2).err


@pytest.mark.parametrize("text", ["label,a,b,c\ncat,1,2,\n", "cat,1,2,\n", "cat,,,\n"])
def test_a_class_does_not_vanish_with_its_damaged_row(tmp_path, text):
    with pytest.raises(InputError, match="is empty"):
        load_samples(text_file(tmp_path, text + "dog,4,5,6\nfish,7,8,9\n"), THREE)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_first_row_that_counts_from_0_is_ambiguous(tmp_path, size):
    model = identity(tmp_path, size)
    rows = ",".join(map(str, range(size))) + "\n" + ",".join("7" * size) + "\n"
    assert "pandas" in mcupack("run", model, "--input", text_file(tmp_path, rows), status=2).err
    named = text_file(tmp_path, ",".join("abcd"[:size]) + "\n" + rows)
    assert mcupack("run", model, "--input", named, "--json").json["samples"] == 2


@pytest.mark.parametrize("name", ["time", "Timestamp (ms)", "t", "id", "index", "", "label", "y"])
def test_no_other_column_makes_up_for_a_missing_feature(tmp_path, name):
    path = text_file(tmp_path, f"{name},a,b\n100,1,2\n200,3,4\n")
    assert "2 columns of features (a, b)" in mcupack("run", identity(tmp_path, 3), "--input", path, status=2).err


def test_y_beside_x_is_an_axis_unless_the_model_takes_one_value(tmp_path):
    path = text_file(tmp_path, "timestamp,x,y\n1000,0.5,0.25\n")
    assert mcupack("run", identity(tmp_path, 2), "--input", path, "--json").json["outputs"] == [[[0.5, 0.25]]]
    samples = load_samples(path, taking((1, 1), scores=1))
    assert values_of(samples).tolist() == [[0.5]]
    assert next(samples.batches()).labels.tolist() == [0.25]


@pytest.mark.parametrize("text", ["7\n8.5\n", "my value\n7\n8.5\n", '7\n"8,5"\n', "7 low\n8.5 high\n"])
def test_a_single_column(tmp_path, text):
    assert values_of(load_samples(text_file(tmp_path, text), taking((1, 1)))).tolist() == [[7], [8.5]]


def test_padding_before_a_comma_makes_no_fraction(tmp_path):
    assert values_of(load_samples(text_file(tmp_path, "1 ,2 ,3\n"), THREE)).tolist() == [[1, 2, 3]]


def test_csv_says_in_which_order_it_takes_named_columns(tmp_path):
    samples = load_samples(text_file(tmp_path, "gz,label,gx,gy\n1,0,2,3\n"), THREE)
    assert "in their order: gz, gx, gy." in samples.notes[0]
    assert not load_samples(text_file(tmp_path, "1,2,3\n"), THREE).notes


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [("a,b,c", "a,b,d", "no column called c"), ("a,a,b", "b,a,a", "a name repeats")],
)
def test_columns_that_cannot_be_matched_by_name_are_refused(tmp_path, first, second, message):
    paths = [text_file(tmp_path, f"{header}\n1,2,3\n", f"{header}.csv") for header in (first, second)]
    with pytest.raises(InputError, match=message):
        load_samples(paths, THREE)


def test_rows_may_be_the_steps_of_a_sample(tmp_path):
    steps = taking((1, 2, 3))
    rows = "x,y,z,label\n1.5,-2,3,b\n4,0.25,-6,b\n1.5,-2,3,a\n4,0.25,-6,\n"
    samples = load_samples(text_file(tmp_path, rows), steps)
    assert values_of(samples).tolist() == [X.tolist()] * 2
    assert classes_of(samples) == [1, 0]
    assert "Every 2 consecutive rows" in " ".join(samples.notes)
    assert load_samples(text_file(tmp_path, "5\n6\n7\n8\n"), taking((1, 2, 1))).count == 2
    with pytest.raises(InputError, match="takes 2 such rows"):
        load_samples(text_file(tmp_path, "1,2,3\n" * 3), steps)
    with pytest.raises(InputError, match=r"Lines 1 to 2 .* 'a' and 'b'"):
        load_samples(text_file(tmp_path, "1,2,3,a\n4,5,6,b\n"), steps)


def test_an_endless_line_is_refused(tmp_path):
    with pytest.raises(InputError, match="has a line of 16,777,216 characters or more"):
        load_samples(text_file(tmp_path, "1," * (MAX_LINE_CHARACTERS // 2)), THREE)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(tmp_path):
    def peak_for(rows):
        path = text_file(tmp_path, "1.5,2.5,3.5\n" * rows)
        tracemalloc.start()
        assert load_samples(path, THREE).count == rows
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert peak_for(8000) < 1.5 * peak_for(1000)


@pytest.mark.parametrize(
    ("heading", "first", "second", "caption"),
    [("time_ms", "0", "20", "Sum"), ("", "0", "1", "mean"), ("Timestamp", "10:00:01", "10:00:02", "Std. dev.")],
)
def test_a_row_of_totals_is_no_sample(tmp_path, heading, first, second, caption):
    text = f"{heading},a,b,c\n{first},1.5,-2,3\n{second},4,0.25,-6\n{caption},5.5,-1.75,-3\n"
    with pytest.raises(InputError, match=f"Line 4 .* starts with '{caption}'"):
        load_samples(text_file(tmp_path, text), THREE)


@pytest.mark.parametrize("ids", [("1", "2", "3a"), ("8", "9", "ff"), ("1", "2", "NULL"), ("ann", "bob", "eve")])
def test_an_odd_id_is_no_caption(tmp_path, ids):
    text = "id,a,b,c\n" + "".join(f"{each},1.5,-2,3\n" for each in ids)
    assert load_samples(text_file(tmp_path, text), THREE).count == 3
