"""A program that follows docs/python.md of version 1, and uses each name that it shows."""

import dataclasses
import threading

from packager import api


def progress(activity, done, total):
    assert done <= total


keras = api.load("best.weights.h5", architecture="model.keras", input_shapes={0: (1, 24, 24, 1)})
assert (keras.name, keras.inputs[0].shape, keras.outputs[0].dtype) == ("best", (1, 24, 24, 1), "float32")
assert isinstance(keras.inputs[0], api.TensorInfo)
assert isinstance(keras.notes, list)
description = api.inspect(keras)
assert isinstance(description, api.Description)
assert isinstance(description.layers[0], api.LayerInfo)
assert api.tensor_values(keras, "scores/bias").shape == (4,)

model = api.quantize("model.keras", "train.npz", image_scale=None, progress=progress)
assert isinstance(model, api.Model)
evaluation = api.evaluate(model, "test.npz", labels="labels.txt", progress=progress)
assert isinstance(evaluation, api.Evaluation)
assert isinstance(evaluation.layers[0], api.LayerLoss)
assert evaluation.int8_accuracy > 0.8
(expected,) = api.run(model, "samples.npz", keep_state=False, progress=progress)

fit = api.check(model, "nrf52840-dk", ram="32K", flash=200_000, optimize="ram", replace=False, romfs=False).require()
assert isinstance(fit, api.Fit)
assert isinstance(fit.ram, api.RamUse)
assert isinstance(fit.flash, api.FlashUse)
assert isinstance(fit.plans["speed"], api.Alternative)
assert dataclasses.asdict(fit)["ram"]["total"] == fit.ram.total
assert not api.check(model, "nrf52840-dk", ram=100)
assert isinstance(api.check_boards(model, ram="64K", progress=progress)[0], api.BoardFit)

assert isinstance(api.pack(model, None, "int8.tflite"), api.Written)
assert api.pack(model, "nrf52840-dk", "model.hex", name="shapes", replace=True).address
assert api.pack(model, "nrf52840-dk-micropython", "model.romfs", labels=["a", "b", "c", "d"]).bytes
assert api.export(model, "nucleo-f401re", "exported", name="shapes", with_loader=True).bytes
assert api.report(model, "generic-m4", "report.html", evaluation=evaluation, progress=progress).bytes
assert api.firmware("microbit-v1", "loader.hex", models=["model.tflite"]).bytes
api.gate(model, "figures.json", ["generic-m4"], update=True)
comparison = api.gate(model, "figures.json", margin=1, check=False)
assert isinstance(comparison, api.Comparison)
assert isinstance(comparison.figures[0], api.Figure)
assert "generic-m4" in comparison.markdown()

with api.connect("emu", "nrf52840-dk", baud=115200) as board:
    assert isinstance(board, api.Board)
    assert (board.target, list(board.notes)) == ("nrf52840-dk", board.notes)
    board.flash("model.tflite", name="earlier")
    assert isinstance(board.flash(model, ram="32K", progress=progress), api.Flashed)
    (scores,) = board.run("samples.npz", keep_state=False)
    assert (scores == expected).all()
    validation = board.validate("test.npz", min_accuracy=0.8, tolerance=0, check=False)
    assert isinstance(validation, api.Validation)
    assert validation.passed
    profile = board.profile("samples.npz")
    assert isinstance(profile, api.Profile)
    assert isinstance(profile.layers[0], api.LayerCost)
    assert profile.instructions
    board.rollback()
    assert isinstance(board.info(), api.BoardInfo)
    assert isinstance(board.info().models[0], api.StoredModel)
    board.remove("earlier")
    assert not board.info().models

stop = threading.Event()
api.emulate("generic-m4", lambda port, notes: stop.set(), stop=stop)
assert isinstance(api.targets()[0], api.TargetInfo)
assert all(isinstance(port, api.PortInfo) for port in api.ports())
assert dataclasses.is_dataclass(api.Difference)
assert issubclass(api.UnsupportedError, api.InputError)
for error in (api.InputError, api.DoesNotFitError, api.MismatchError, api.DeviceError):
    assert issubclass(error, api.McupackError)
