"""Labels and class names that are numbers, however they are spelled."""

import numpy as np
import pytest

from packager.errors import InputError
from packager.graph.meaning import Reading
from packager.graph.model import Graph, Tensor
from packager.samples.loading import Answers, load_samples
from tests.samples.models import classes_of, taking, text_file

KERAS_ORDER = sorted(map(str, range(11)))


def scores(count):
    return taking((1, 1), scores=count)


def class_number(_count):
    return Graph(taking((1, 1)).inputs, [Tensor("class", (1,), "int32")], [])


def labelled(labels):
    return {"x": np.ones((len(labels), 1), np.float32), "y": labels}


def classes(samples, names, model=scores):
    return classes_of(load_samples(samples, model(len(names)), answers=Answers(names)))


@pytest.mark.parametrize("model", [scores, class_number])
@pytest.mark.parametrize(
    ("names", "labels", "expected"),
    [
        (["01", "02", "03"], [3, 1, 2], [2, 0, 1]),
        (["01", "02", "03"], ["3", "1"], [2, 0]),
        (["1", "2", "3"], ["03", "01"], [2, 0]),
        (["1.0", "2.0", "3.0"], [3.0, 1.0], [2, 0]),
        (["1", "2", "3"], [0, 2, 1], [0, 2, 1]),
        (["00", "01", "02"], [2, 1], [2, 1]),
        (["10", "20", "other"], [20, 10], [1, 0]),
        (["1", "01", "2"], ["01", "1"], [1, 0]),
        (KERAS_ORDER, ["2", "10"], [3, 2]),
    ],
)
def test_a_number_finds_its_class(names, labels, expected, model):
    assert classes(labelled(labels), names, model) == expected


def test_a_csv_file_may_pad_its_labels(tmp_path):
    assert classes(text_file(tmp_path, "a,label\n0.5,03\n0.7,01\n"), ["01", "02", "03"]) == [2, 0]


@pytest.mark.parametrize("model", [scores, class_number])
@pytest.mark.parametrize(
    ("names", "labels"), [(["01", "02", "03"], [1, 2]), (["1", "2", "other"], [1]), (KERAS_ORDER, list(range(11)))]
)
def test_numbers_that_could_be_names_or_places_are_refused(names, labels, model):
    with pytest.raises(InputError, match=r"may be the name of the class .* or the place .* Give --labels"):
        classes(labelled(labels), names, model)
    assert classes(labelled(labels), [f"class {name}" for name in names], model) == labels


@pytest.mark.parametrize("model", [scores, class_number])
def test_a_number_that_is_neither_is_refused(model):
    with pytest.raises(InputError, match=r"label 4 .* from 0 to 2"):
        classes(labelled([1, 4]), ["1", "2", "3"], model)


def test_places_in_one_source_keep_their_meaning_beside_names_in_another():
    assert classes([labelled(["dog", "cat"]), labelled([1, 0])], ["cat", "dog"]) == [1, 0, 1, 0]


def test_two_spellings_of_a_number_do_not_pass_for_two_classes():
    with pytest.raises(InputError, match="spells one class both '01' and '1'"):
        load_samples([labelled(["01", "02"]), labelled(["1"])], scores(3))


def test_one_score_tells_two_numbered_classes_apart():
    samples = load_samples(labelled([1, -1]), scores(1), answers=Answers(["-1", "1"]))
    assert samples.scoring.reading is Reading.LOGIT
    assert classes_of(samples) == [1, 0]
