"""A layout's params have one definition, and the words that Python writes are those that C reads."""

import subprocess
from dataclasses import fields
from enum import Enum
from itertools import count
from types import NoneType, UnionType
from typing import get_args, get_origin

import numpy as np
import pytest

from packager.plan.layouts import FOLDERS, LAYOUT_IDS, LAYOUTS, layout_mask
from packager.plan.layouts.armv81m import HeliumFilterParams, HeliumMode, HeliumSharedRescale
from packager.plan.layouts.definition import Params
from packager.plan.layouts.elementwise import DequantizeLayout
from packager.plan.layouts.int8 import FilterParams
from tests.support.outside import require_program
from tools.generate_layouts import KERNELS, generated_files


def test_no_header_is_left_over():
    assert set(KERNELS.rglob("params.h")) <= set(generated_files())


def test_ids_and_names_are_unique_and_fit_the_header():
    assert len(LAYOUTS) == len(LAYOUT_IDS) == len(set(LAYOUT_IDS.values()))
    assert all(0 < layout.id < 128 for layout in LAYOUTS)
    assert {layout.__module__ for layout in LAYOUTS} == {module.__name__ for module in FOLDERS}
    assert layout_mask(frozenset({"copy", "product_int8", "scalar_add"})) == [1 << 1, 1, 0, 1 << 11]


def numbered(kind, path, numbers, expected):
    """A value of this type with another number in each word. `expected` gets the number of each C expression."""
    if get_origin(kind) is tuple:
        elements = [get_args(kind)[0]] * (2 if Ellipsis in get_args(kind) else len(get_args(kind)))
        return tuple(numbered(each, f"{path}[{index}]", numbers, expected) for index, each in enumerate(elements))
    if not (isinstance(kind, type) and issubclass(kind, Params)):
        expected[path] = next(numbers)
        return expected[path]
    required = [field for field in fields(kind) if get_origin(field.type) is not UnionType]
    values = {field.name: numbered(field.type, f"{path}.{field.name}", numbers, expected) for field in required}
    for field in fields(kind)[len(required) :][:1]:
        (optional,) = set(get_args(field.type)) - {NoneType}
        values[field.name] = numbered(optional, f"{path}.optional.{field.name}", numbers, expected)
    return kind(**values)


def test_c_finds_every_param_under_its_name(tmp_path):
    lines = [f'#include "{path}"' for path in generated_files() if path.name == "params.h"]
    lines += ["#include <stdio.h>", "int main(void) {"]
    expected = {}
    for layout in LAYOUTS:
        declared = fields(layout)
        if not declared or Ellipsis in get_args(declared[0].type):  # C has no struct for these
            continue
        path = f"(*(const mpk_{layout.name}_params *){layout.name})"
        words = numbered(layout, path, count(1), expected).words()
        lines.append(f"static const uint32_t {layout.name}[] = {{{', '.join(map(str, words))}}};")
    lines += [f'printf("%d\\n", (int){path});' for path in expected]
    (tmp_path / "read.c").write_text("\n".join([*lines, "}"]))
    subprocess.run([require_program("gcc"), "-std=c99", "-pedantic-errors", "read.c"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "a.out"], capture_output=True, check=True).stdout.split()
    assert len(expected) > 250
    assert dict(zip(expected, map(int, printed), strict=True)) == expected


def test_enums_have_no_two_names_for_a_number():
    for module in FOLDERS:
        for kind in vars(module).values():
            if isinstance(kind, type) and issubclass(kind, Enum):
                assert len(kind.__members__) == len(list(kind)), kind


def test_a_float_param_holds_bits_even_when_it_is_given_a_whole_number():
    assert DequantizeLayout(input_zero=-3, scale=2).words() == (-3, np.float32(2).view(np.uint32))


def test_params_are_never_nameless_nor_silently_cut():
    with pytest.raises(TypeError):
        DequantizeLayout(-3, 2.0)
    with pytest.raises(AssertionError, match="fraction"):
        DequantizeLayout(input_zero=0.5, scale=1.0).words()


def test_optional_params_exclude_each_other():
    common = {"filter": FilterParams(input_zero=1, output_zero=2, low=3, high=4), "mode": HeliumMode.WEIGHT_ZERO}
    assert HeliumFilterParams(**common).words() == (1, 2, 3, 4, 3)
    assert HeliumFilterParams(**common, weight_offset=-9).words() == (1, 2, 3, 4, 3, -9)
    rescale = HeliumSharedRescale(multipliers=(5, 6, 7, 8), shifts=0)
    with pytest.raises(AssertionError, match="share one place"):
        HeliumFilterParams(**common, weight_offset=-9, shared_rescale=rescale).words()
