"""Short layer names from the tensor names that converters write."""

import re
from collections import Counter

from packager.graph.model import Operator

_MAX_LENGTH = 48
# Names that the converter makes up, and the empty one.
_ANONYMOUS = re.compile(r"(Identity|(Stateful)?PartitionedCall|tfl\.\w+|arith\.constant)[\d_:]*|")
# Among the steps that were fused into an operator, the one that its own layer contributed.
_OWN_STEP = {
    "CONV_2D": re.compile(r"/(Conv[12]D|conv1d|convolution|separable_conv2d)\d*$"),
    "DEPTHWISE_CONV_2D": re.compile(r"/depthwise\d*$"),
    "FULLY_CONNECTED": re.compile(r"/MatMul\d*$"),
}


def name_layers(operators: list[Operator]) -> None:
    """Gives each operator a name of its own."""
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    for op in operators:
        stem = _layer_name(op) or op.kind.lower()[:_MAX_LENGTH]
        name = stem
        while name in taken:
            repeats[stem] += 1
            name = f"{stem}#{repeats[stem] + 1}"
        taken.add(name)
        op.name = name


def _layer_name(op: Operator) -> str:
    """From "model/relu/Relu;model/conv1/Conv2D", the fused steps of one operator, takes "conv1"."""
    steps = op.output.name.split(";") if op.outputs else [""]
    own = _OWN_STEP.get(op.kind)
    step = next((step for step in reversed(steps) if own and own.search(step)), steps[0])
    if _ANONYMOUS.fullmatch(step):
        return ""
    scopes = step.split("/")
    if len(scopes) > 2:
        # The first is the model's name, which may be repeated, and the last is the step's.
        model, *layer_scopes = dict.fromkeys(scopes[:-1])
        scopes = layer_scopes or [model]
    name = "/".join(scopes)
    if len(name) <= _MAX_LENGTH:
        return name
    return name[-_MAX_LENGTH:].split("/", 1)[-1]  # its end, less the scope that was cut through
