"""Embeddings and attention."""

import math
from dataclasses import replace

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.keras.forms import COUNT, COUNTS, INTEGERS, as_list, is_in_use, one_of
from packager.formats.keras.layers.registry import converts, listed_inputs, whole_call
from packager.formats.keras.masks import is_nonzero
from packager.formats.keras.topology import KerasCall, KerasLayer
from packager.formats.keras.values import TENSOR, KerasBuilder, Value
from packager.graph.model import Shape, Tensor

ATTENTION_OPERANDS = ("query", "value", "key")  # in the order of Keras's call
_MASKED = -1e9  # a score that the softmax turns into 0


@converts("Embedding", "input_dim output_dim input_length mask_zero")
def _embedding(build: KerasBuilder, layer: KerasLayer, ids: Value) -> Value:
    table = layer.weight("embeddings", (layer.setting("input_dim", COUNT), layer.setting("output_dim", COUNT)))
    indices = build.emit("CAST", build.arranged(ids), dtype="int32")  # `take_ids_as_integers` removes it
    vectors = Value.plain(build.emit("GATHER", table, indices, dtype="float32", axis=0))
    return replace(vectors, mask=is_nonzero(build, ids)) if layer.is_on("mask_zero") else vectors


def _attend(build: KerasBuilder, query: Tensor, key: Tensor, value: Tensor, causal: bool) -> Tensor:
    """Dot-product attention: softmax(query @ key.T) @ value."""
    scores = build.emit("BATCH_MATMUL", query, key, adj_y=True)
    if causal:
        later_steps = np.triu(np.full(scores.shape[-2:], _MASKED, np.float32), 1)
        with build.in_float():
            scores = build.emit("ADD", scores, later_steps)
    return build.emit("BATCH_MATMUL", build.emit("SOFTMAX", scores, beta=1.0), value)


@converts("Attention", "use_scale score_mode dropout", takes=listed_inputs)
def _attention(build: KerasBuilder, layer: KerasLayer, parts: list[Value]) -> Value:
    layer.setting("score_mode", one_of("dot"), default="dot")
    if len(parts) not in (2, 3):
        raise UnsupportedError("its inputs must be a query, a value and perhaps a key")
    query = parts[0]
    if "scale" in layer.weights:
        query = build.affine(query, scale=layer.weight("scale", ()))
    value = build.arranged(parts[1])
    key = build.arranged(parts[-1])  # the value, where there is no key
    return Value.plain(_attend(build, build.arranged(query), key, value, causal=False))


@converts(
    "MultiHeadAttention",
    "num_heads key_dim value_dim dropout use_bias output_shape attention_axes query_shape key_shape value_shape",
    takes=whole_call,
)
def _multi_head_attention(build: KerasBuilder, layer: KerasLayer, call: KerasCall) -> Value:
    given = dict(zip(ATTENTION_OPERANDS, call.args, strict=False)) | call.kwargs
    query = TENSOR.check("query", given.get("query"))
    value = TENSOR.check("value", given.get("value"))
    key = value if given.get("key") is None else TENSOR.check("key", given["key"])
    attention_axes = as_list(layer.setting("attention_axes", INTEGERS, default=1))
    if {query.rank, value.rank, key.rank} != {3} or attention_axes != [1]:
        raise UnsupportedError("only attention over the steps of inputs shaped (batch, steps, features) is supported")
    heads = layer.setting("num_heads", COUNT)
    key_size = layer.setting("key_dim", COUNT)
    value_size = layer.setting("value_dim", COUNT, default=key_size)
    output_shape = tuple(map(int, as_list(layer.setting("output_shape", COUNTS, default=query.shape[-1]))))

    def project(name: str, x: Tensor, inner: Shape, outer: Shape, gain: float = 1) -> Tensor:
        """A dense layer whose kernel Keras stores with the shape `inner + outer`."""
        kernel = layer.weight(f"{name}_kernel", inner + outer).reshape(math.prod(inner), math.prod(outer)).T
        bias = layer.bias(outer, f"{name}_bias").ravel()
        return build.emit("FULLY_CONNECTED", x, kernel * gain, bias * gain, keep_num_dims=True)

    def by_head(name: str, x: Value, size: int, gain: float = 1) -> Tensor:
        projected = project(name, build.arranged(x), x.shape[-1:], (heads, size), gain)
        return _swap_steps_and_heads(build, build.reshape(projected, (*x.shape[:2], heads, size)))

    queries = by_head("query", query, key_size, gain=key_size**-0.5)  # scaling the weights scales the scores
    keys = by_head("key", key, key_size)
    values = by_head("value", value, value_size)
    mixed = _attend(build, queries, keys, values, causal=is_in_use(given.get("use_causal_mask")))
    joined = build.reshaped(Value.plain(_swap_steps_and_heads(build, mixed)), (*query.shape[:2], heads * value_size))
    output = project("output", joined.tensor, (heads, value_size), output_shape)
    return Value.plain(build.reshape(output, (*query.shape[:2], *output_shape)))


def _swap_steps_and_heads(build: KerasBuilder, x: Tensor) -> Tensor:
    return build.transpose(x, (0, 2, 1, 3))
