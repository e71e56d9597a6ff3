"""Embeddings and attention."""

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.keras.layers.registry import converts
from packager.formats.keras.topology import Call, Layer
from packager.formats.keras.values import Builder, Value
from packager.graph.model import Shape, Tensor

ATTENTION_OPERANDS = ("query", "value", "key")
_MASKED = -1e9


@converts("Embedding", "input_dim output_dim input_length")
def _embedding(build: Builder, layer: Layer, ids: Value) -> Value:
    table = layer.weight("embeddings", (layer.config["input_dim"], layer.config["output_dim"]))
    indices = build.emit("CAST", build.arranged(ids), dtype="int32")
    return Value.plain(build.emit("GATHER", table, indices, dtype="float32", axis=0))


def _project(build: Builder, layer: Layer, name: str, x: Tensor, inner: Shape, outer: Shape, gain: float = 1) -> Tensor:
    kernel = layer.weight(f"{name}_kernel", (*inner, *outer)).reshape(x.shape[-1], -1).T
    has_bias = f"{name}_bias" in layer.weights
    bias = layer.weight(f"{name}_bias", outer).ravel() if has_bias else np.zeros(len(kernel))
    return build.emit("FULLY_CONNECTED", x, kernel * gain, bias * gain, keep_num_dims=True)


def _swap_steps_and_heads(build: Builder, x: Tensor) -> Tensor:
    return build.arranged(Value.plain(x), (0, 2, 1, 3))


def _attend(build: Builder, query: Tensor, key: Tensor, value: Tensor, causal: bool) -> Tensor:
    scores = build.emit("BATCH_MATMUL", query, key, adj_y=True)
    if causal:
        with build.in_float():
            scores = build.emit("ADD", scores, np.triu(np.full(scores.shape[-2:], _MASKED), 1))
    return build.emit("BATCH_MATMUL", build.emit("SOFTMAX", scores, beta=1.0), value)


@converts(
    "MultiHeadAttention",
    "num_heads key_dim value_dim dropout use_bias output_shape attention_axes query_shape key_shape value_shape",
)
def _multi_head_attention(build: Builder, layer: Layer, call: Call) -> Value:
    given = dict(zip(ATTENTION_OPERANDS, call.args, strict=False)) | call.kwargs
    query, value, key = given["query"], given["value"], given.get("key") or given["value"]
    config, heads = layer.config, layer.config["num_heads"]
    output_shape = tuple(np.ravel(config.get("output_shape") or query.shape[-1]).tolist())
    if {query.rank, value.rank, key.rank} != {3} or np.ravel(config.get("attention_axes") or 1).tolist() != [1]:
        raise UnsupportedError("only attention over the steps of inputs shaped (batch, steps, features) is supported")

    def by_head(name: str, x: Value, size: int, gain: float = 1) -> Tensor:
        projected = _project(build, layer, name, build.arranged(x), x.shape[-1:], (heads, size), gain)
        return _swap_steps_and_heads(build, build.reshape(projected, (*x.shape[:2], heads, size)))

    key_size, value_size = config["key_dim"], config.get("value_dim") or config["key_dim"]
    queries, keys = by_head("query", query, key_size, key_size**-0.5), by_head("key", key, key_size)
    mixed = _attend(build, queries, keys, by_head("value", value, value_size), bool(given.get("use_causal_mask")))
    joined = build.reshape(_swap_steps_and_heads(build, mixed), (*query.shape[:2], heads * value_size))
    output = _project(build, layer, "output", joined, (heads, value_size), output_shape)
    return Value.plain(build.reshape(output, (*query.shape[:2], *output_shape)))


@converts("Attention", "use_scale score_mode dropout")
def _attention(build: Builder, layer: Layer, parts: list[Value]) -> Value:
    if layer.config.get("score_mode", "dot") != "dot":
        raise UnsupportedError("only score_mode='dot' is supported")
    query = build.affine(parts[0], layer.weight("scale", ()), 0) if "scale" in layer.weights else parts[0]
    value, key = build.arranged(parts[1]), build.arranged(parts[-1])
    return Value.plain(_attend(build, build.arranged(query), key, value, causal=False))
