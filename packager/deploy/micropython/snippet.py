"""The program that `flash` prints: it runs the model as it stands, in no more heap than the verdict allows."""

from packager.device.board import PushRequest
from packager.graph.model import Tensor

_MOST_SHOWN = 16


def write_snippet(request: PushRequest) -> str:
    image = request.image
    lines = ["import mcupack", f'model = mcupack.load("{request.name}")']
    for index, tensor in enumerate(image.inputs):
        lines.append(
            f"# Fill model.inputs[{index}].raw, or call model.inputs[{index}].set(values): {_describe(tensor)}"
        )
    lines.append("model.run()")
    if request.labels and image.outputs[0].size == len(request.labels):
        lines += ["scores = model.outputs[0]", "print(model.label(max(range(len(scores)), key=lambda i: scores[i])))"]
        return "\n".join(lines)
    for index, tensor in enumerate(image.outputs):
        if tensor.size <= _MOST_SHOWN:
            lines.append(f"print(list(model.outputs[{index}].get_real()))")
        else:
            lines.append(f"print([model.outputs[{index}][i] for i in range({_MOST_SHOWN})])  # of {_describe(tensor)}")
    return "\n".join(lines)


def _describe(tensor: Tensor) -> str:
    return f"{' x '.join(map(str, tensor.shape)) or 1} {tensor.dtype}"
