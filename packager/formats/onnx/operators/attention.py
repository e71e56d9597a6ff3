"""Scaled dot-product attention, and rotary position embeddings."""

import math

import numpy as np

from packager.formats.onnx.builder import OnnxBuilder, broadcast_shape
from packager.formats.onnx.elementwise import affine, apply, cast, single_number
from packager.formats.onnx.node import OnnxNode, require
from packager.formats.onnx.operators.indexing import concatenate, look_up, take
from packager.formats.onnx.operators.reductions import reduced
from packager.formats.onnx.operators.registry import converts
from packager.graph.model import Array, Shape, Tensor

# It stands for minus infinity in a mask. A row that is masked throughout then gives numbers, which are set to zero.
_SHUT_OUT = -1e30


def _by_head(build: OnnxBuilder, node: OnnxNode, index: int, heads_attribute: str) -> Tensor:
    """An input as (batch, heads, steps, depth). With three dimensions, it has its heads side by side in the last."""
    x = node.float_input(index)
    require(len(x.shape) in (3, 4) and x.size > 0, f"its input {index} must have 3 or 4 dimensions")
    if len(x.shape) == 4:
        return x
    batch, steps, width = x.shape
    heads = node.integer(heads_attribute)
    require(heads > 0, f"its {heads_attribute} must be positive")
    return build.transpose(build.reshape(x, (batch, steps, heads, width // heads)), (0, 2, 1, 3))


def _like_input(build: OnnxBuilder, node: OnnxNode, result: Tensor) -> Tensor:
    if len(node.input().shape) == 4:
        return result
    batch, heads, steps, depth = result.shape
    return build.reshape(build.transpose(result, (0, 2, 1, 3)), (batch, steps, heads * depth))


@converts(
    "Attention",
    "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
    "softmax_precision",
    limits="`nonpad_kv_seqlen` must be constant, and `qk_matmul_output` must not be used.",
)
def _attention(build: OnnxBuilder, node: OnnxNode) -> list[Tensor]:
    queries = _by_head(build, node, 0, "q_num_heads")
    keys = _by_head(build, node, 1, "kv_num_heads")
    values = _by_head(build, node, 2, "kv_num_heads")
    new_steps = keys.shape[2]
    if node.optional(4) or node.optional(5):
        keys = concatenate(build, [node.float_input(4), keys], axis=2)
        values = concatenate(build, [node.float_input(5), values], axis=2)
    batch, heads, steps, depth = queries.shape
    _, groups, key_steps, _ = keys.shape
    require(keys.shape[:3] == values.shape[:3] and keys.shape[0] == batch, "its keys do not suit its other inputs")
    require(heads % groups == 0, f"{heads} heads of queries cannot share {groups} heads of keys")

    # The heads that share their keys are stacked, as if they were more steps of one head.
    stacked_steps = heads // groups * steps
    scaled = affine(build, queries, scale=node.number("scale", 1 / math.sqrt(depth)))
    stacked = build.reshape(scaled, (batch, groups, stacked_steps, depth))
    products = build.emit("BATCH_MATMUL", stacked, keys, adj_x=False, adj_y=True)
    logits = build.reshape(products, (batch, heads, steps, key_steps))
    if cap := node.number("softcap", 0.0):
        logits = affine(build, build.emit("TANH", affine(build, logits, scale=1 / cap)), scale=cap)

    with build.in_float():
        mask = _mask(build, node, logits.shape, past_steps=key_steps - new_steps)
    weights = build.reshape(_masked_softmax(build, logits, mask), products.shape)
    mixed = build.emit("BATCH_MATMUL", weights, values, adj_x=False, adj_y=False)
    return [_like_input(build, node, build.reshape(mixed, (batch, heads, steps, values.shape[3]))), keys, values]


def _masked_softmax(build: OnnxBuilder, logits: Tensor, mask: Tensor) -> Tensor:
    if single_number(mask) == 0:
        return build.emit("SOFTMAX", logits, beta=1.0)
    with build.in_float():
        masked = apply(build, "ADD", logits, mask)
        most_open = reduced(build, "REDUCE_MAX", mask, [len(mask.shape) - 1])
        sees_a_key = cast(build, apply(build, "GREATER", most_open, _SHUT_OUT), "float32")
    weights = build.emit("SOFTMAX", masked, beta=1.0)
    return weights if single_number(sees_a_key) == 1 else apply(build, "MUL", weights, sees_a_key)


def _mask(build: OnnxBuilder, node: OnnxNode, shape: Shape, past_steps: int) -> Tensor:
    """What is added to the logits."""
    by_position = _mask_by_position(build, node, shape, past_steps)
    given = node.optional(3)
    if given is None:
        return by_position
    require(given.shape and given.dtype in ("bool", "float32"), "its mask must be a tensor of bool or float")
    if given.dtype == "bool":
        given = affine(build, cast(build, given, "float32"), scale=-_SHUT_OUT, offset=_SHUT_OUT)
    else:
        given = apply(build, "MAXIMUM", given, _SHUT_OUT)
    missing_keys = max(shape[3] - given.shape[-1], 0)
    given = build.pad(given, [*[(0, 0)] * (len(given.shape) - 1), (0, missing_keys)], _SHUT_OUT)
    require(broadcast_shape(given.shape, shape) == shape, "its mask does not suit its other inputs")
    return given if single_number(by_position) == 0 else apply(build, "ADD", given, by_position)


def _mask_by_position(build: OnnxBuilder, node: OnnxNode, shape: Shape, past_steps: int) -> Tensor:
    """For causality, a sliding window and padded keys."""
    batch, _, steps, key_steps = shape
    lengths = np.array([key_steps])
    first_position = np.array([past_steps])  # of the first query, among the keys
    if node.optional(6):
        lengths = np.array(node.constant_integers(6, "nonpad_kv_seqlen"))
        require(len(lengths) == batch, "its nonpad_kv_seqlen must have one number for each entry of the batch")
        first_position = lengths - steps
    left = node.integer("left_window_size", -1)
    right = 0 if node.flag("is_causal") else node.integer("right_window_size", -1)

    def compute() -> Array:
        keys = np.arange(key_steps)
        ahead = keys - (first_position[:, None, None] + np.arange(steps)[:, None])
        is_seen = np.broadcast_to(keys < lengths[:, None, None], ahead.shape)
        if left >= 0:
            is_seen = is_seen & (ahead >= -left)
        if right >= 0:
            is_seen = is_seen & (ahead <= right)
        return np.where(is_seen, 0, _SHUT_OUT)

    return build.computed((len(lengths), 1, steps, key_steps), "float32", compute)


@converts("RotaryEmbedding", "interleaved num_heads rotary_embedding_dim")
def _rotary_embedding(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    """Turns pairs of channels by an angle that depends on the step. A pair is neighbours, or half the width apart."""
    x = _by_head(build, node, 0, "num_heads")
    depth = x.shape[3]
    width = node.integer("rotary_embedding_dim", 0) or depth
    require(0 < width <= depth and width % 2 == 0, "its rotary_embedding_dim does not suit its input")
    half = width // 2
    cosines, sines = (_angles(build, node, index, x.shape, half) for index in (1, 2))

    is_interleaved = node.flag("interleaved")
    parts = (slice(0, width, 2), slice(1, width, 2)) if is_interleaved else (slice(half), slice(half, width))
    first, second = (build.slice_axis(x, 3, part) for part in parts)
    real = apply(build, "SUB", apply(build, "MUL", first, cosines), apply(build, "MUL", second, sines))
    imaginary = apply(build, "ADD", apply(build, "MUL", first, sines), apply(build, "MUL", second, cosines))
    turned = build.join([real, imaginary], axis=3)
    if is_interleaved:
        turned = take(build, turned, np.arange(width).reshape(2, half).T.ravel(), axis=3)
    return _like_input(build, node, build.join([turned, build.slice_axis(x, 3, slice(width, None))], axis=3))


def _angles(build: OnnxBuilder, node: OnnxNode, index: int, shape: Shape, half: int) -> Tensor:
    """The cosines or the sines, shaped to broadcast over the heads."""
    table = node.float_input(index, least_rank=2)
    if node.optional(3):
        table = look_up(build, table, node.input(3), axis=0)
    batch, _, steps, _ = shape
    require(table.shape in ((batch, steps, half), (1, steps, half)), "its cosines or sines do not suit its input")
    return build.reshape(table, (table.shape[0], 1, steps, half))
