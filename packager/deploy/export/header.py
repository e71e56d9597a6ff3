"""A model's inputs and outputs as C definitions."""

import numpy as np

from packager.graph.model import Tensor
from packager.image.containers_c import c_string
from packager.image.reader import Image

_C_TYPES = {"float32": "float", "bool": "uint8_t"}


def port_definitions(image: Image, prefix: str) -> str:
    groups = []
    for role, tensors in (("input", image.inputs), ("output", image.outputs)):
        groups.append(f"#define {prefix.upper()}_{role.upper()}_COUNT {len(tensors)}")
        groups += [_definitions(f"{prefix}_{role}_{index}", tensor) for index, tensor in enumerate(tensors)]
    return "\n\n".join(groups)


def _definitions(stem: str, tensor: Tensor) -> str:
    shape = tensor.shape or (1,)  # C has no empty initializer
    macros = {
        "NAME": c_string(tensor.name),
        "RANK": len(shape),
        "SHAPE": f"{{{', '.join(map(str, shape))}}}",
        "ELEMENTS": tensor.size,
        "BYTES": tensor.nbytes,
    }
    if tensor.quantization:
        macros["SCALE"] = f"{np.format_float_scientific(tensor.quantization.scales[0], trim='0')}f"
        macros["ZERO_POINT"] = f"({tensor.zero_point})"
    lines = [f"typedef {_C_TYPES.get(tensor.dtype, f'{tensor.dtype}_t')} {stem}_t;"]
    return "\n".join(lines + [f"#define {stem.upper()}_{name} {value}" for name, value in macros.items()])
