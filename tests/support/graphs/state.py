"""Random operators with state."""

from tests.support.graphs.cases import generator


def _weights(b, shape, dtype, largest):
    if dtype == "float32":
        return b.random_constant(shape, dtype, limits=(-largest, largest))
    top = 127 if dtype == "int8" else 2047
    return b.random_constant(shape, dtype, (b.scale(largest * b.spread(0.5, 2) / top), 0), (-top, top))


def _bias(b, units, dtype, scale):
    if dtype == "float32":
        return b.random_constant([units], dtype, limits=(-1, 1))
    return b.random_constant([units], dtype, (scale, 0), (-int(1 / scale), int(1 / scale)))


@generator("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _lstm(b, kind, dtype):
    batch = b.pick(1, 1, 2)
    steps = b.between(1, 5)
    depth, units = b.shape(2, 2, 11)
    time_major = b.flag()
    weight_type, bias_type, cell_type = {
        "int8": ("int8", "int32", "int16"),
        "int16": ("int8", "int64", "int16"),
        "float32": ("float32",) * 3,
    }[dtype]
    step = 256.0 ** -(1 if dtype == "int8" else 2)
    shape = (steps, batch, depth) if time_major else (batch, steps, depth)
    source = b.source(shape, dtype, b.quantization(dtype, step * b.spread(1, 20)))
    weights = [_weights(b, (units, width), weight_type, width**-0.5) for width in [depth] * 4 + [units] * 4]
    biases = [_bias(b, units, bias_type, source.scale * each.scale) for each in weights[:4]]
    hidden = b.state((batch, units), dtype, b.quantization(dtype, step * b.spread(1, 4)))
    cell = b.state((batch, units), cell_type, b.quantization(cell_type, 2.0 ** -b.between(9, 15)))
    b.add(
        kind,
        [source, *weights, None, None, None, *biases, None, None, hidden, cell, None, None, None, None],
        quantization=hidden.quantization,
        fused_activation_function="TANH",
        cell_clip=b.pick(0.0, 10.0, 0.7),
        time_major=time_major,
    )


@generator("SVDF", "int8 float32")
def _svdf(b, kind, dtype, state_type=None):
    batch = b.pick(1, 1, 2)
    rank = b.between(1, 3)
    (depth, units, memory) = b.shape(3, 3, 9)
    state_type = state_type or ("int16" if dtype == "int8" else dtype)
    source = b.source((batch, depth), dtype, b.quantization(dtype, b.spread(0.005, 0.02)))
    features = _weights(b, (units * rank, depth), dtype, depth**-0.5)
    times = _weights(b, (units * rank, memory), state_type, memory**-0.5)
    state_scale = b.spread(1, 8) / (128 if state_type == "int8" else 8192)
    state = b.state((batch, units * rank * memory), state_type, b.quantization(state_type, state_scale))
    bias = _bias(b, units, "int32" if dtype == "int8" else dtype, state.scale * times.scale)
    options = {"rank": rank, "fused_activation_function": b.pick("NONE", "RELU")}
    b.add(kind, [source, features, times, bias, state], quantization=b.near(dtype, 0.02), **options)


@generator("SVDF", "int8", "int8_state")
def _narrow_svdf(b, kind, dtype):
    _svdf(b, kind, dtype, "int8")


@generator("READ_VARIABLE ASSIGN_VARIABLE")
def _sliding_window(b, kind, dtype):
    """The buffer of a streaming model: the kept rows join the new ones, and the last of them are kept."""
    kept, fresh, depth = b.shape(3, 3, 5)
    source = b.source((1, fresh, depth), dtype)
    initial = b.pick(None, b.values((1, kept, depth), dtype))
    state = b.state((1, kept, depth), dtype, source.quantization, initial)
    joined = b.add("CONCATENATION", [b.add("READ_VARIABLE", [state]), source], axis=1)
    last = b.add("SLICE", [joined, b.constant([0, fresh, 0]), b.constant([1, kept, depth])])
    b.add("ASSIGN_VARIABLE", [state, last], outputs=0)
    b.add("MAXIMUM", [joined, b.random_constant([depth], dtype, source.quantization)])
