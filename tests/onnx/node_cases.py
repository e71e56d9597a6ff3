"""ONNX's own node tests, for the operators that mcupack claims.

Each gives all its operands as inputs of the model, also those that are constants in any real one. So a case is tried
in several forms: with all inputs computed at run time, then with the last one as an initializer, the last two, and so
on down to none, which tests the folding of constants.
"""

import functools
import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper

from packager.formats.onnx.operators.registry import CONVERTERS, OPSETS


@dataclass(frozen=True)
class NodeForm:
    model: onnx.ModelProto
    inputs: list
    expected: list


@functools.cache
def cases_by_operator():
    """A test that spells its operator out with others counts for the one that it is named after."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    kinds = {case.name: case.model.graph.node[0].op_type for case in cases if len(case.model.graph.node) == 1}
    found = defaultdict(list)
    for case in cases:
        kind = kinds.get(case.name.partition("_expanded")[0])
        if kind in CONVERTERS:
            found[kind].append(case)
    return found


def forms(case):
    """The one with the most inputs first."""
    given, expected = ([_as_array(value) for value in values] for values in case.data_sets[0])
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for opset in model.opset_import:
        if not opset.domain:  # a test has the oldest opset in which its operator is as today
            opset.version = max(opset.version, OPSETS[""][0])
    for count in reversed(range(len(given) + 1)):
        yield NodeForm(model, [_as_computed(value) for value in given[:count]], list(map(_as_computed, expected)))
        if count == 0 or not isinstance(given[count - 1], np.ndarray):
            return
        model = onnx.ModelProto.FromString(model.SerializeToString())
        model.graph.initializer.append(numpy_helper.from_array(given[count - 1], model.graph.input[count - 1].name))


def _as_array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def has_short_floats(case):
    """Those are computed in float32, so results are more exact than the expected ones."""
    values = [_as_array(value) for values in case.data_sets[0] for value in values]
    return any(isinstance(value, np.ndarray) and value.dtype.name in ("float16", "bfloat16") for value in values)


def _as_computed(value):
    is_other_float = isinstance(value, np.ndarray) and value.dtype.name in ("float16", "bfloat16", "float64")
    return value.astype(np.float32) if is_other_float else value
