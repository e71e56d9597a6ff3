"""The image against its schema, as flatc reads it, and the validator's answers."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from packager.errors import InputError, UnsupportedError
from packager.files import FIRMWARE_DIR
from packager.image.reader import read_image
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.target.instruction_sets import ARMV7EM
from tests.support.host import HostFailure, run_on_host
from tests.support.images import edited
from tests.support.networks import tower
from tests.support.outside import require_program

INPUTS = [np.zeros((1, 24, 8, 4), np.int8)]

# What the host's driver prints for each mcupack_status.
WRONG_VERSION = "refused: 2"
BAD_CHECKSUM = "refused: 3"
MISSING_FEATURE = "refused: 5"
MISSING_LAYOUT = "refused: 6"
MALFORMED = "refused: 7"


@pytest.fixture(scope="module")
def image():
    return write_image(Planner(tower([32, 2]), ARMV7EM).smallest(), alignment=32)


def test_flatc_reads_the_same_values(image, tmp_path):
    (tmp_path / "model.mpk").write_bytes(image.data)
    command = [require_program("flatc"), "--json", "--strict-json", FIRMWARE_DIR / "image.fbs", "--", "model.mpk"]
    subprocess.run(command, cwd=tmp_path, check=True)
    read = json.loads((tmp_path / "model.json").read_text())
    assert (read["header"]["core"], read["header"]["arena_bytes"]) == ("Armv7em", image.arena_bytes)
    assert bytes(read["constants"]) == image.data[image.head_bytes :]
    for vector, field in (
        ("layers", "lag"),
        ("layers", "layout"),
        ("operands", "ring_rows"),
        ("outputs", "zero_point"),
    ):
        assert [record[field] for record in read[vector]] == image.records[vector][field].tolist()


def test_weights_are_aligned(image):
    large = image.records["layers"][image.records["layers"]["block_bytes"] >= 64]
    assert len(large)
    assert not ((image.head_bytes + large["constants"]) % 32).any()


def a_ring(operands):
    return np.flatnonzero(operands["ring_rows"] < operands["height"])[0]


def a_chain(loops):
    return loops["iterations"].argmax()


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        (("header", "version", 2), WRONG_VERSION),
        (("header", "features", 0x80), MISSING_FEATURE),
        (("header", "layouts", [1, 0, 0, 0]), MISSING_LAYOUT),
        (("header", "arena_bytes", 64), MALFORMED),
        (("header", "self_test_checksum", 1), "self-test failed"),
        (("loops", "iterations", 1, a_chain), MALFORMED),
        (("loops", "layer_count", 99), MALFORMED),
        (("layers", "lag", 10**6), MALFORMED),
        (("layers", "constants", 2), MALFORMED),
        (("layers", "layout", 0), MALFORMED),
        (("operands", "offset", 0), MALFORMED),
        (("operands", "offset", 50), MALFORMED),
        (("operands", "ring_rows", 0, a_ring), MALFORMED),
        (("operands", "ring_rows", 999, a_ring), MALFORMED),
        (("outputs", "bytes", 10**6), MALFORMED),
    ],
)
def test_validator_names_the_fault(image, edit, status):
    run_on_host(image, INPUTS)
    with pytest.raises(HostFailure, match=status):
        run_on_host(edited(image, *edit), INPUTS)


def test_ring_shorter_than_its_window_is_refused(image):
    layers = image.records["layers"]
    operands = image.records["operands"]
    sources = layers["first_operand"] + 1
    rings = operands["ring_rows"][sources] < operands["height"][sources]
    reader = np.flatnonzero(rings & (layers["window"]["height"] > 1))[0]
    with pytest.raises(HostFailure, match=MALFORMED):
        run_on_host(edited(image, "operands", "ring_rows", 1, lambda _: sources[reader]), INPUTS)


@pytest.mark.parametrize("position", [60, -1])
def test_flipped_bit_is_refused_on_both_sides(image, position):
    data = bytearray(image.data)
    data[position] ^= 4
    with pytest.raises(HostFailure, match=BAD_CHECKSUM):
        run_on_host(replace(image, data=bytes(data)), INPUTS)
    with pytest.raises(InputError, match="damaged"):
        read_image(bytes(data))


@pytest.mark.parametrize(("vector", "field"), [("header", "version"), ("header", "core"), ("layers", "layout")])
def test_image_from_a_later_release_asks_for_an_upgrade(image, vector, field):
    with pytest.raises(UnsupportedError, match="Upgrade mcupack"):
        read_image(edited(image, vector, field, 127).data)
