"""Models exported from real PyTorch, with both exporters, give PyTorch's and onnxruntime's outputs."""

import onnx
import pytest

from packager import api
from packager.errors import InputError
from packager.image.writer import write_image
from packager.reference.execute import Reference
from packager.reference.samples import stack_samples
from packager.target.instruction_sets import ARMV7EM
from tests.onnx.models import assert_close, kinds_in, run_in_onnxruntime
from tests.onnx.torch_models import CASES, nn, torch, trained_looking
from tests.support.host import run_on_host
from tests.support.plans import random_plan

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def export_as_a_user_would(path, name, exporter):
    model = trained_looking(name)
    examples = CASES[name].examples
    names = [f"input_{index}" for index in range(len(examples))]
    open_batch = {each: {example.shape.index(1): "batch"} for each, example in zip(names, examples, strict=True)}
    settings = {
        "oldest": {"dynamo": False, "opset_version": CASES[name].oldest_opset},
        "legacy": {"dynamo": False, "input_names": names, "dynamic_axes": open_batch},
        "dynamo": {"dynamo": True, "verbose": False},
        "newest": {"dynamo": True, "verbose": False, "opset_version": 23, "optimize": False},
    }
    torch.onnx.export(model, examples, path, **settings[exporter])
    with torch.no_grad():
        outputs = model(*examples)
    return [output.numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]


@pytest.mark.parametrize("exporter", ["oldest", "legacy", "dynamo", "newest"])
@pytest.mark.parametrize("name", CASES)
def test_outputs(tmp_path, name, exporter):
    path = tmp_path / "model.onnx"
    expected = export_as_a_user_would(path, name, exporter)
    inputs = [example.numpy() for example in CASES[name].examples]
    graph = api.load(path).source.graph
    actual = Reference(graph).invoke(inputs)
    assert_close(actual, expected)
    if (name, exporter) != ("Text", "newest"):  # onnxruntime's Attention does not broadcast its mask
        assert_close(actual, run_in_onnxruntime(onnx.load(path), inputs))
    image = write_image(random_plan(graph, ARMV7EM, seed=0))
    assert_close(run_on_host(image, stack_samples([inputs])), stack_samples([expected]))
    if name == "Recurrent":
        unrolls_simple_rnn = exporter in ("dynamo", "newest")
        assert kinds_in(graph).count("RECURRENT") == (5 if unrolls_simple_rnn else 6)


def save_checkpoint(model, example, path):
    torch.save(model.state_dict(), path)


def save_old_checkpoint(model, example, path):
    torch.save(model, path, _use_new_zipfile_serialization=False)


def save_script(model, example, path):
    torch.jit.script(model).save(path)


def save_program(model, example, path):
    torch.export.save(torch.export.export(model, (example,)), path)


def save_safetensors(model, example, path):
    header = b'{"0.bias":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}'
    path.write_bytes(len(header).to_bytes(8, "little") + header + model[0].bias.detach().numpy().tobytes())


@pytest.mark.parametrize(
    ("save", "file_name", "called"),
    [
        (save_checkpoint, "model.pth", "PyTorch checkpoint"),
        (save_old_checkpoint, "model.pth", "PyTorch checkpoint"),
        (save_script, "model.pt", "TorchScript"),
        (save_program, "model.pt2", "torch.export"),
        (save_safetensors, "model.safetensors", "safetensors"),
    ],
)
def test_the_advice_for_pytorchs_own_files_ends_in_a_model_that_runs(tmp_path, monkeypatch, save, file_name, called):
    monkeypatch.chdir(tmp_path)
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(18, 3)).eval()
    example = torch.randn(1, 1, 5, 5)
    save(model, example, tmp_path / file_name)
    with pytest.raises(InputError, match=called) as refusal:
        api.load(file_name)

    (line,) = (line.strip() for line in str(refusal.value).splitlines() if line.startswith("  "))
    exec(line, {"torch": torch, "model": model, "example": example})
    assert_close(api.run("model.onnx", example.numpy()), [model(example).detach().numpy()])
