"""The starter program for a model that takes whole tensors."""

from packager.deploy.starters.results import result_in_c, result_in_micropython
from packager.deploy.starters.starter import Starter
from packager.graph.model import Tensor
from packager.image.containers_c import c_string
from packager.image.reader import Image

# A larger input is written in place: as real values it would take more RAM than the verdict leaves.
_MOST_IN_A_LIST = 128
_MOST_FLOATS_IN_C = 1024


def _takes_real_values(tensor: Tensor, most: int) -> bool:
    return (tensor.is_quantized or tensor.dtype == "float32") and tensor.size <= most


def _shape(tensor: Tensor) -> str:
    return " x ".join(map(str, tensor.shape)) or "1"


def _in_micropython(image: Image) -> list[str]:
    lines = []
    if columns := image.meaning.feature_names:
        lines.append(f"# The columns are {', '.join(map(ascii, columns))}.")
    for index, tensor in enumerate(image.inputs):
        if _takes_real_values(tensor, _MOST_IN_A_LIST):
            lines.append(f"values = [0.0] * {tensor.size}  # your {_shape(tensor)} values, scaled as in training")
            lines.append(f"model.inputs[{index}].set_real(values)")
        else:
            lines.append(
                f"# Call model.inputs[{index}].set_real(values), or fill its .raw with {_shape(tensor)} {tensor.dtype}."
            )
    return [*lines, "model.run()", *result_in_micropython(image)]


def _in_c(image: Image) -> list[str]:
    lines = []
    if columns := image.meaning.feature_names:
        lines.append(f"/* The columns are {', '.join(map(c_string, columns))}. */")
    for index, tensor in enumerate(image.inputs):
        name = f"input_{index}"
        if _takes_real_values(tensor, _MOST_FLOATS_IN_C):
            lines.append(
                f"static float {name}[{tensor.size}]; /* your {_shape(tensor)} values, scaled as in training */"
            )
            lines.append(f"if (mcupack_set_real(model, {index}, {name}, {tensor.size})) return 1;")
        else:
            lines += [
                f"/* Write {_shape(tensor)} {tensor.dtype} here. mcupack_describe_input gives their scale. */",
                f"uint32_t bytes_{index} = 0;",
                f"uint8_t *{name} = (uint8_t *)mcupack_input(model, {index}, &bytes_{index});",
                f"for (uint32_t at = 0; at < bytes_{index}; at++) {name}[at] = 0;",
            ]
    return [*lines, "mcupack_run(model);", *result_in_c(image)]


TENSORS = Starter(suits=lambda image: True, micropython=_in_micropython, c=_in_c)
