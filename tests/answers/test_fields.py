"""The validator refuses each optional field that points outside its place."""

import numpy as np
import pytest

from packager.errors import InputError
from packager.graph.meaning import ImageScale, Meaning
from packager.image.reader import has_labels, read_descriptions, read_image
from packager.image.writer import with_meaning
from packager.samples.scoring import ScoringOptions
from tests.answers.detectors import revealing
from tests.support.c_api import MALFORMED, open_in_c, try_opening
from tests.support.host import fuzz_on_host, run_on_host
from tests.support.images import changed
from tests.support.small_models import image_of, passing_through


def described():
    graph = passing_through(((1, 3), "int8", (0.5, 0)), ((1, 3), "int8", (0.5, 0)))
    graph.inputs[0].feature_names = ("x", "y", "z")
    return image_of(graph, labels=("a", "", "ç"), image_scale=ImageScale(-1, 1), scoring=ScoringOptions(1))


def detector():
    return image_of(revealing(np.zeros((1, 4, 4, 2)), "int8")[0], decode="fomo", max_objects=3)


def setting(*path, to):
    def change(records):
        *parts, last = path
        for part in parts:
            records = records[part]
        records[last] = to

    return change


@pytest.mark.parametrize(
    ("make", "field", "change"),
    [
        (described, "labels", setting("offset", to=1 << 20)),
        (described, "labels", setting("offset", to=2)),
        (described, "labels", setting("bytes", to=1000)),
        (described, "labels", setting("bytes", to=21)),  # it then ends inside a text
        (described, "labels", setting("count", to=2**32 - 1)),
        (described, "feature_names", setting("count", to=5)),
        (described, "constants", setting(slice(-28, -27), to=200)),  # the first label's start
        (described, "answer", setting("output", to=2)),
        (detector, "objects", setting("rows", to=4)),
        (detector, "objects", setting("rows", to=0)),
        (detector, "objects", setting("columns", "output", to=2)),
        (detector, "objects", setting("columns", "first", to=6)),
    ],
)
def test_an_unsound_field_is_refused(make, field, change):
    image = make()
    assert try_opening(changed(image, field, lambda records: None), image.arena_bytes)[0] == 0
    assert try_opening(changed(image, field, change), image.arena_bytes)[0] == MALFORMED


def test_the_host_refuses_them_too():
    for field, change in (("answer", setting("output", to=2)), ("labels", setting("count", to=99))):
        with pytest.raises(InputError, match="damaged"):
            read_image(changed(described(), field, change))


def test_damage_anywhere_is_refused_or_harmless():
    assert fuzz_on_host(described(), seed=2, count=20000) > 1000


def test_a_packed_image_takes_other_descriptions():
    image = described()
    plain = with_meaning(image, Meaning())
    assert plain.meaning == Meaning()
    assert len(plain.data) < len(image.data)
    again = with_meaning(plain, image.meaning)
    assert again.meaning == image.meaning
    assert open_in_c(again).labels() == ["a", "", "ç"]
    run_on_host(again, [np.zeros((1, 3), np.int8)] * 2)  # which passes the self-test
    assert [has_labels(len(it.data)) for it in (image, plain, again)] == [True, False, True]
    for each in (image, again):
        assert (
            read_descriptions(lambda at, count, data=each.data: data[at : at + count], len(each.data)) == image.meaning
        )


def test_a_zero_byte_in_a_label_is_refused():
    with pytest.raises(InputError, match="zero byte"):
        image_of(passing_through(((1, 2), "float32")), labels=("a\0b", "c"))
