"""Seeded random graphs for each operator that is restated with others."""

import numpy as np

from packager.graph.model import Operator, Quantization
from packager.graph.operators.host import COMPARISONS
from tests.support.graphs import GENERATORS
from tests.support.graphs.cases import RandomBuilder
from tests.support.oracles import run_in_litert, run_in_tflite_micro

EXACT = {}  # compared with an interpreter's own kernel
NEAR = {}  # compared with the same operator in float
SCALE = (1 / 16, 3)


class RewriteCase(RandomBuilder):
    def put(self, kind, inputs, dtype=None, quantization=None, **options):
        """An operator that need have no rule. Interpreters work out its shape themselves."""
        if dtype is None:
            dtype = inputs[0].dtype
            quantization = quantization or inputs[0].quantization
        output = self.tensor((), dtype, quantization)
        self.operators.append(Operator(kind, f"layer_{len(self.operators)}", inputs, [output], options))
        return output

    def thinned(self, shape):
        return tuple(self.pick(size, size, 1) for size in shape)

    def position(self, count):
        """An int32 of known range."""
        scores = self.source((2, 3, count), "float32")
        return self.put("ARG_MAX", [scores, self.constant(2)], "int32", output_type="INT32")

    def samples(self, count=3):
        return [self.values((count, *x.shape), x.dtype, self.limits[x]) for x in self.inputs]


def case(table, kinds, dtypes="float32"):
    def register(build):
        for kind in kinds.split():
            for dtype in dtypes.split():
                table[f"{kind}-{dtype}-{build.__name__}"] = (build, kind, dtype)
        return build

    return register


def built(name, seed):
    build, kind, dtype = (EXACT | NEAR)[name]
    net = RewriteCase(np.random.default_rng(seed))
    net.oracle = run_in_litert
    build(net, kind, dtype)
    return net


@case(EXACT, "FAKE_QUANT")
def learned_ranges(net, kind, dtype):
    ends = {"min": net.pick(-1.3, 0.0, 0.2), "max": net.pick(0.7, 2.9)}
    net.put(kind, [net.source((2, 7), dtype)], num_bits=net.pick(2, 4, 8, 9), narrow_range=False, **ends)


@case(EXACT, " ".join(COMPARISONS), "float32 int8 int32")
def comparison(net, kind, dtype):
    shape = net.shape()
    scale = SCALE if dtype == "int8" else None
    first = net.source(shape, dtype, scale, (-3, 3))
    first = net.put("FLOOR", [first]) if dtype == "float32" else first
    net.put(kind, [first, net.constant(net.values(net.thinned(shape), "int8", (-2, 2)), dtype, scale)], "bool")


@case(EXACT, "LOGICAL_AND LOGICAL_OR LOGICAL_NOT", "bool")
def logic(net, kind, dtype):
    shape = net.shape()
    net.put(kind, [net.source(net.thinned(shape), dtype) for _ in range(1 if kind == "LOGICAL_NOT" else 2)])


@case(EXACT, "REDUCE_ANY REDUCE_ALL", "bool")
def truth_along_an_axis(net, kind, dtype):
    net.put(kind, [net.source(net.shape(2, 2, 3), dtype), net.constant([net.axis(2)])], keep_dims=net.flag())


@case(EXACT, "SELECT_V2", "float32 int8 int32")
def selection(net, kind, dtype):
    shape = net.shape()
    scale = net.quantization(dtype)
    sides = [net.source(shape, dtype, scale), net.random_constant(net.thinned(shape), dtype, scale)]
    net.put(kind, [net.source(net.thinned(shape), "bool"), *sides[:: net.pick(1, -1)]], dtype, scale)


@case(EXACT, "SELECT")
def selection_beside_nan(net, kind, dtype):
    x = net.source((4, 3), dtype)
    condition = net.put("GREATER", [net.put("REDUCE_MIN", [x, net.constant([1])]), net.constant(0, dtype)], "bool")
    net.put(kind, [condition, net.put("SQRT", [x]), x], dtype)


@case(EXACT, "SIGN SIN COS")
def function(net, kind, dtype):
    limit = net.pick(2, 10, 1e5)
    x = net.source((4, 50), dtype, limits=(-limit, limit))
    net.put(kind, [net.put("FLOOR", [x]) if net.flag() else x])


@case(EXACT, "POW")
def power(net, kind, dtype):
    for exponent in (1, 2, 3, 6, -1, -2, 0.5, -0.5, 1.5, -0.3):
        x = net.source((5,), dtype, limits=(-3, 3) if exponent == int(exponent) else (0.01, 9))
        net.put(kind, [x, net.constant(exponent, dtype)])
    net.put("CONCATENATION", [op.output for op in net.operators], axis=0)


@case(EXACT, "CUMSUM")
def running_sum(net, kind, dtype):
    x = net.source(net.shape(longest=9), dtype)
    net.put(kind, [x, net.constant(net.axis(len(x.shape)))], exclusive=net.flag(), reverse=net.flag())


@case(EXACT, "FLOOR_DIV")
def float_division(net, kind, dtype):
    net.put(kind, [net.source((3, 4), dtype), net.source((4,), dtype, limits=(0.1, 1))])


@case(EXACT, "ADD SUB MUL MINIMUM MAXIMUM FLOOR_DIV FLOOR_MOD ABS NEG", "int32")
def positions(net, kind, dtype):
    x = net.put("SUB", [net.position(40), net.constant(15)])
    net.put(kind, [x] if kind in ("ABS", "NEG") else [x, net.constant([7, -3, 1000])])


@case(EXACT, "GATHER_ND", "float32 int8")
def gathering(net, kind, dtype):
    table = net.source((4, 3, 5, 2), dtype)
    shape = (*net.shape(1, 2), net.between(1, 3))
    net.put(kind, [table, net.pick(net.source, net.random_constant)(shape, "int32", limits=(0, 2))])


@case(EXACT, "EMBEDDING_LOOKUP", "float32 int8")
def lookup(net, kind, dtype):
    table = net.random_constant((9, 4), dtype, (0.1, 0) if dtype == "int8" else None)
    net.put(kind, [net.source((5,), "int32", limits=(0, 8)), table], "float32")


@case(EXACT, "GATHER")
def keras_embedding(net, kind, dtype):
    ids = net.source((2, 6), "int32", limits=(-9, 8))
    negative = net.put("LESS", [ids, net.constant(0)], "bool")
    wrapped = net.put("ADD", [ids, net.constant(9)])
    net.put(kind, [net.random_constant((9, 4), dtype), net.put("SELECT_V2", [negative, wrapped, ids], "int32")], axis=0)


@case(EXACT, "DYNAMIC_UPDATE_SLICE", "float32 int8 int32")
def update_at_a_computed_start(net, kind, dtype):
    x = net.source((1, 6, *net.shape(1, 2)), dtype)
    update = net.source([net.pick(size, net.between(1, size)) for size in x.shape], dtype, x.quantization)
    net.put(kind, [x, update, net.source((len(x.shape),), "int32", limits=(-1, 6))])


@case(EXACT, "BROADCAST_TO", "float32 int8")
def broadcast(net, kind, dtype):
    shape = net.shape()
    net.put(kind, [net.source(net.thinned(shape), dtype), net.constant((2, *shape))])


@case(EXACT, "FULLY_CONNECTED", "float32 int8")
def computed_weights(net, kind, dtype):
    scale = SCALE if dtype == "int8" else None
    x = net.source((2, 3, 5), dtype, scale)
    weights = net.source((4, 5), dtype, scale and (1 / 128, 0))
    bias = None if scale else net.source((4,), dtype)
    options = {"keep_num_dims": net.flag(), "fused_activation_function": net.activation()}
    net.add(kind, [x, weights, bias], dtype, scale and (1 / 8, -5), **options)
    net.oracle = run_in_tflite_micro


@case(EXACT, "UNIDIRECTIONAL_SEQUENCE_LSTM", "int8")
def lstm_with_a_scale_of_its_own(net, kind, dtype):
    GENERATORS[f"{kind}-{dtype}"][0](net, kind, dtype)
    output = net.operators[-1].output
    output.quantization = Quantization.per_tensor(output.scale * 1.2, 3)
    net.add("DEQUANTIZE", [output], "float32")
    net.oracle = run_in_tflite_micro


@case(NEAR, "ADD SUB MUL", "int8 int16")
def zeros_with_the_scale_0(net, kind, dtype):
    inputs = [net.source((2, 5), dtype, other_scale(net, dtype)), net.constant(np.zeros(5), dtype, (0, 0))]
    net.add(kind, inputs[:: net.pick(1, -1)], dtype, other_scale(net, dtype))


@case(EXACT, "CAST", "float32 int32")
def cast_of_an_int64_position(net, kind, dtype):
    position = net.put("ARG_MIN", [net.source((3, 9), "float32"), net.constant(1)], "int64", output_type="INT64")
    net.put(kind, [position], dtype)


def other_scale(net, dtype):
    return net.quantization(dtype, net.spread(6, 12) / 256 ** np.dtype(dtype).itemsize)


@case(NEAR, "CONCATENATION PACK MINIMUM MAXIMUM ADD_N", "int8 int16")
def joining(net, kind, dtype):
    parts = [net.source((3, 4), dtype, other_scale(net, dtype)) for _ in range(2)]
    options = {"CONCATENATION": {"axis": 1}, "PACK": {"axis": 1, "values_count": 2}}.get(kind, {})
    net.put(kind, parts, dtype, other_scale(net, dtype), **options)


@case(NEAR, "PAD PADV2 AVERAGE_POOL_2D MAX_POOL_2D REDUCE_MAX REDUCE_MIN RESIZE_BILINEAR", "int8 uint8")
def moving(net, kind, dtype):
    margins = net.constant([[0, 0], [1, 0], [0, 1], [0, 2]])
    others = {
        "PAD": [margins],
        "PADV2": [margins, net.random_constant((), dtype, other_scale(net, dtype))],
        "RESIZE_BILINEAR": [net.constant([8, 8])],
        "REDUCE_MAX": [net.constant([1])],
        "REDUCE_MIN": [net.constant([1])],
    }
    pool = {"filter_height": 2, "filter_width": 2, "stride_h": 2, "stride_w": 2, "padding": "VALID"}
    inputs = [net.source((1, 4, 4, 2), dtype, other_scale(net, dtype)), *others.get(kind, [])]
    net.put(kind, inputs, dtype, other_scale(net, dtype), **(pool if "POOL" in kind else {}))


@case(NEAR, "ELU GELU EXP LOG NEG SQRT HARD_SWISH DIV LOG_SOFTMAX L2_NORMALIZATION SQUARE", "int16")
@case(NEAR, "SQUARE", "int8")
def wide_function(net, kind, dtype):
    limits = (500, 32767) if kind in ("LOG", "SQRT", "DIV") else None
    inputs = [net.source((3, 7), dtype, other_scale(net, dtype), limits) for _ in range(2 if kind == "DIV" else 1)]
    net.put(kind, inputs, dtype, other_scale(net, dtype))
