"""The headers that describe the exported models."""

from collections.abc import Sequence

import numpy as np

from packager.deploy.export.contents import ExportedModel, fill
from packager.graph.model import Tensor
from packager.image.containers_c import c_string
from packager.image.reader import Image
from packager.target.model import Target

_C_TYPES = {"float32": "float", "bool": "uint8_t"}


def model_header(model: ExportedModel, target: Target) -> str:
    image = model.image
    return fill(
        "image.h",
        prefix=model.prefix,
        PREFIX=model.prefix.upper(),
        target=target.name,
        image_bytes=len(image.data),
        checksum=f"0x{image.checksum:08X}",
        arena_bytes=image.arena_bytes,
        interface=_interface(image, model.prefix),
    )


def models_header(models: Sequence[ExportedModel]) -> str:
    sharing = [model for model in models if not model.image.has_state]
    apart = [model for model in models if model.image.has_state]
    shared_arena = ""
    if sharing:
        shared_arena = f"#define MCUPACK_SHARED_ARENA_BYTES {max(model.image.arena_bytes for model in sharing)}\n"
    return fill(
        "mcupack_models.h",
        includes="\n".join(f'#include "{model.prefix}_image.h"' for model in models),
        sharing=", ".join(model.prefix for model in sharing) or "none",
        apart=", ".join(model.prefix for model in apart) or "none",
        shared_arena=shared_arena,
    )


def _interface(image: Image, prefix: str) -> str:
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
