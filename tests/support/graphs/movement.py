"""Random movement and resizing. LiteRT judges the types that TFLite Micro's kernel for an operator lacks."""

import math

from tests.support.graphs.cases import ALL_TYPES, generator

TYPES = "int8 uint8 int16 int32 float32"
RARE = "uint8 int16 int32"


def _source(b, dtype, lowest_rank=1, highest_rank=5):
    return b.source(b.shape(lowest_rank, highest_rank, 5), dtype)


def _sibling(b, source, shape):
    return b.pick(b.source, b.source, b.random_constant)(shape, source.dtype, source.quantization)


def _resized(shape, axis, size):
    shape = list(shape)
    shape[axis] = size
    return shape


@generator("RESHAPE", TYPES)
def _reshape(b, kind, dtype):
    source = _source(b, dtype)
    b.add(kind, [source, b.constant(_resized(b.rng.permutation(source.shape), 0, -1))])


@generator("SQUEEZE", TYPES)
def _squeeze(b, kind, dtype):
    b.add(kind, [b.source((1, b.between(2, 5), 1, b.between(1, 3)), dtype)], squeeze_dims=b.pick((), (2,), (0, -2)))


@generator("EXPAND_DIMS", TYPES, litert="uint8 int32")
def _expand_dims(b, kind, dtype):
    source = _source(b, dtype, highest_rank=4)
    b.add(kind, [source, b.constant([b.axis(len(source.shape) + 1)])])


@generator("CONCATENATION", TYPES, litert="uint8")
def _concatenation(b, kind, dtype):
    source = _source(b, dtype)
    axis = b.axis(len(source.shape))
    others = [_sibling(b, source, _resized(source.shape, axis, b.between(1, 5))) for _ in range(b.between(0, 3))]
    b.add(kind, [source, *others], axis=axis)


@generator("PACK", TYPES, litert="uint8")
def _pack(b, kind, dtype):
    source = _source(b, dtype, highest_rank=4)
    operands = [source, *(_sibling(b, source, source.shape) for _ in range(b.between(0, 3)))]
    b.add(kind, operands, axis=b.axis(len(source.shape) + 1), values_count=len(operands))


@generator("UNPACK", TYPES, litert="uint8")
def _unpack(b, kind, dtype):
    source = _source(b, dtype, 2)
    axis = b.axis(len(source.shape))
    b.add(kind, [source], outputs=source.shape[axis], axis=axis, num=source.shape[axis])


@generator("SPLIT SPLIT_V", TYPES, litert="uint8")
def _split(b, kind, dtype):
    shape = b.shape(1, 5, 4)
    count = b.between(1, 4)
    axis = b.axis(len(shape))
    sizes = [b.between(1, 4)] * count if kind == "SPLIT" else [b.between(1, 4) for _ in range(count)]
    source = b.source(_resized(shape, axis, sum(sizes)), dtype)
    left_open = b.axis(count)
    sizes[left_open] = b.pick(sizes[left_open], -1)
    stated = b.constant(sizes)
    operands = [source, b.constant(axis)] if kind == "SPLIT" else [source, stated, b.constant(axis)]
    b.add(kind, operands, outputs=count, num_splits=count)


@generator("SLICE", TYPES, litert="uint8")
def _slice(b, kind, dtype):
    source = _source(b, dtype)
    begins = [b.between(0, size - 1) for size in source.shape]
    counts = [b.pick(-1, b.between(1, size - begin)) for size, begin in zip(source.shape, begins, strict=True)]
    b.add(kind, [source, b.constant(begins), b.constant(counts)])


def _slice_entry(b, size):
    """A begin, end and stride that take at least one index, counted from either end."""
    stride = b.pick(1, 1, 1, 2, 3, -1, -2)
    first, last = sorted((b.between(0, size - 1), b.between(0, size - 1)), reverse=stride < 0)
    end = last + 1 if stride > 0 else last - 1 - size
    return first - b.pick(0, size), end, stride


@generator("STRIDED_SLICE", TYPES, litert="uint8")
def _strided_slice(b, kind, dtype):
    source = _source(b, dtype, highest_rank=4)
    begins, ends, strides = zip(*(_slice_entry(b, size) for size in source.shape), strict=True)
    masks = {name: b.between(0, 2 ** len(begins) - 1) for name in ("begin_mask", "end_mask")}
    shrunk = sum(1 << axis for axis, stride in enumerate(strides) if stride == 1 and not b.between(0, 3))
    b.add(kind, [source, *map(b.constant, (begins, ends, strides))], shrink_axis_mask=shrunk, **masks)


@generator("STRIDED_SLICE", "int8", "ellipsis", litert="int8")
def _slice_with_ellipsis(b, kind, dtype):
    source = _source(b, dtype, 3, 4)
    entries = [_slice_entry(b, source.shape[0]), (0, 0, 1), (0, 0, 1), _slice_entry(b, source.shape[-1])]
    ellipsis, new_axis = b.pick((2, 4), (4, 2))
    operands = [source, *map(b.constant, zip(*entries, strict=True))]
    b.add(kind, operands, ellipsis_mask=ellipsis, new_axis_mask=new_axis)


@generator("DYNAMIC_UPDATE_SLICE", "int8 int32 float32")
def _update_slice(b, kind, dtype):
    """Some rows are long enough to stream, and some starts lie outside the input."""
    source = b.source((*b.shape(0, 3, 5), b.pick(b.between(1, 5), 40)), dtype)
    update = _sibling(b, source, [b.pick(size, b.between(1, size)) for size in source.shape])
    b.add(kind, [source, update, b.constant([b.between(-1, size) for size in source.shape])])


@generator("PAD PADV2", TYPES, litert="uint8")
def _pad(b, kind, dtype):
    source = _source(b, dtype)
    operands = [source, b.random_constant((len(source.shape), 2), "int32", limits=(0, 2))]
    value = b.random_constant([1], dtype, source.quantization)
    b.add(kind, [*operands, value] if kind == "PADV2" else operands)


@generator("MIRROR_PAD", TYPES, litert=RARE)
def _mirror_pad(b, kind, dtype):
    source = _source(b, dtype, highest_rank=4)
    mode = b.pick("REFLECT", "SYMMETRIC")
    skipped = 1 if mode == "REFLECT" else 0
    pads = [[b.between(0, min(2, size - skipped)) for _ in range(2)] for size in source.shape]
    b.add(kind, [source, b.constant(pads)], mode=mode)


@generator("TRANSPOSE", TYPES, litert="uint8 int32")
def _transpose(b, kind, dtype):
    source = _source(b, dtype)
    b.add(kind, [source, b.constant(b.rng.permutation(len(source.shape)))])


@generator("REVERSE_V2", TYPES)
def _reverse(b, kind, dtype):
    source = _source(b, dtype)
    first = b.between(0, len(source.shape) - 1)
    b.add(kind, [source, b.constant(range(first, b.between(first + 1, len(source.shape))))])


@generator("TILE", TYPES, litert=TYPES)
def _tile(b, kind, dtype):
    source = b.source(b.shape(1, 5, 3), dtype)
    b.add(kind, [source, b.random_constant([len(source.shape)], "int32", limits=(1, 3))])


@generator("GATHER", TYPES, litert=RARE)
def _gather(b, kind, dtype):
    source = _source(b, dtype, highest_rank=4)
    axis = b.between(0, len(source.shape) - 1)
    shared = b.pick(0, 0, b.between(0, axis))
    shape = (*source.shape[:shared], *b.shape(0, 2, 4))
    make = b.pick(b.source, b.random_constant) if math.prod(shape) > 1 else b.random_constant
    indices = make(shape, "int32", limits=(0, source.shape[axis] - 1))
    b.add(kind, [source, indices], axis=axis - b.pick(0, len(source.shape)), batch_dims=shared)


@generator("DEPTH_TO_SPACE SPACE_TO_DEPTH", "int8 uint8 int32 float32", litert=RARE)
def _blocks(b, kind, dtype):
    (batch, height, width, depth) = b.shape(4, 4, 3)
    block = b.between(1, 3)
    spread = (1, block**2) if kind == "DEPTH_TO_SPACE" else (block, 1)
    source = b.source((batch, height * spread[0], width * spread[0], depth * spread[1]), dtype)
    b.add(kind, [source], block_size=block)


@generator("RESIZE_NEAREST_NEIGHBOR", ALL_TYPES)
@generator("RESIZE_BILINEAR", ALL_TYPES, litert="int16")
def _resize(b, kind, dtype):
    source = b.source((b.pick(1, 1, 2), *b.shape(2, 2, 9), b.between(1, 5)), dtype)
    size = b.pick(b.shape(2, 2, 20), [2 * size for size in source.shape[1:3]])
    b.add(kind, [source, b.constant(size)], **b.pick({}, {"align_corners": True}, {"half_pixel_centers": True}))
