"""Commands that need no target: inspect and quantize."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from packager.cli import flags
from packager.cli.command import command
from packager.cli.output import echo, note, print_json, progress_bar, say, shape_text, table

if TYPE_CHECKING:
    from packager.api import Description, Evaluation, TensorInfo

_WORST_LAYERS = 5


@command("inspect model.tflite", "inspect model.h5 --tensor conv1/kernel")
@flags.model(*flags.READING)
@click.option("--tensor", metavar="NAME", help="Show this constant's values instead.")
def inspect(source: flags.ModelFlags, tensor: str | None, as_json: bool) -> None:
    """Show a model's inputs, outputs and layers.

    It also lists everything in the model that mcupack cannot run.
    """
    import numpy as np

    from packager import api

    model = source.load()
    if tensor is None:
        show = print_json if as_json else _print_description
        show(api.inspect(model))
        return
    values = api.tensor_values(model, tensor)
    if as_json:
        print_json({"name": tensor, "shape": values.shape, "dtype": values.dtype.name, "values": values.tolist()})
    else:
        say(f"{values.dtype.name} {shape_text(values.shape)}")
        echo(np.array2string(values, threshold=sys.maxsize))


def _quantization_text(tensor: "TensorInfo") -> str:
    return "" if tensor.scale is None else f"scale {tensor.scale:.6g}, zero point {tensor.zero_point}"


def _print_description(model: "Description") -> None:
    interface = [("input", tensor) for tensor in model.inputs] + [("output", tensor) for tensor in model.outputs]
    table(
        ["Role", "Name", "Type", "Shape", "Quantization"],
        [(role, it.name, it.dtype, shape_text(it.shape), _quantization_text(it)) for role, it in interface],
    )
    say()
    rows = []
    for layer in model.layers:
        weights = " ".join(f"{it.dtype} {shape_text(it.shape)}" for it in layer.weights[:1])
        rows.append((layer.name, layer.kind, shape_text(layer.output_shape), weights, layer.macs or None))
    table(["Layer", "Kind", "Output", "Weights", ">MACs"], rows)
    counts = [(model.parameters, "parameters"), (model.weight_bytes, "bytes of weights"), (model.macs, "MACs")]
    say("\n" + ", ".join([f"{len(rows):,} layers", *(f"{count:,} {what}" for count, what in counts if count)]) + ".")
    if model.unsupported:
        say("\n- ".join(["\nmcupack cannot run this model:", *model.unsupported]))
    if model.departures:
        say("\n- ".join(["\nIts results differ from TFLite Micro's on purpose:", *model.departures]))
    note(model.notes)


@command(
    "quantize model.h5 --calibration train.npy --test test.npz -o model.tflite",
    "quantize model.h5 --calibration train.npy --shrink --target generic-m4 --flash 60K -o model.tflite",
)
@flags.model(*flags.PREPARING, *flags.SCORING, "keep_state", "flash")
@flags.target("For --shrink. By default, the recipe's.")
@click.option(
    "--test",
    type=flags.FILE,
    multiple=True,
    help="Samples to compare the float and the int8 model on. May be repeated.",
)
@flags.output("The .tflite file to write.")
def quantize(source: flags.ModelFlags, target: str | None, test: tuple[Path, ...], output: Path, as_json: bool) -> None:
    """Write a float model as a standard int8 .tflite.

    Give 100 or more real inputs as --calibration, and others as --test to see what is lost. The other commands take
    --calibration too, so you need this one only for the file.
    """
    import dataclasses

    from packager import api

    if output.suffix.lower() != ".tflite":
        raise click.BadParameter("End the name in .tflite. `pack --calibration` writes images.", param_hint="-o")
    if not test:
        source.warn_unused("without --test", "labels", *flags.SCORING)
    with progress_bar() as progress:
        model = api.quantize(source.path, target=target, progress=progress, **source.given)
    note(model.notes)
    if not model.options.shrink:
        source.warn_unused("without --shrink", "flash")
        note(["Warning: --target has no effect without --shrink."] if target else [])
    evaluation = None
    if test:
        with progress_bar() as progress:
            evaluation = api.evaluate(model, test, progress=progress)
        note(evaluation.notes)
    written = api.pack(model, None, output)
    note(written.notes)
    if as_json:
        found = dataclasses.asdict(evaluation) if evaluation else {}
        for name, finding in (("raised", model.raised), ("shrunk", model.shrunk)):
            if finding:
                found[name] = dataclasses.asdict(finding)
        print_json(found, path=written.path, bytes=written.bytes)
        return
    say(f"Wrote {written.path} ({written.bytes:,} bytes).")
    saved = api.load(written.path)  # without a front end, whose input is not the file's
    if others := [f"{it.name!r} is {it.dtype}" for it in (*saved.inputs, *saved.outputs) if it.dtype != "int8"]:
        say(f"Not all of its inputs and outputs are int8: {', '.join(others)}.")
    if model.shrunk:
        rows = [(layer.name, layer.kind, layer.weights, layer.bits) for layer in model.shrunk.layers]
        table(["Layer", "Kind", ">Weights", ">Bits"], rows)
        say()
    if evaluation:
        before = "Float" if model.original.is_float or model.original.is_aware else "Original"
        is_plain = not (model.shrunk or model.raised or model.options.activations == "int16")
        _print_evaluation(evaluation, before, after="int8" if is_plain else "Quantized")


def _print_evaluation(found: "Evaluation", before: str, after: str) -> None:
    """`before` and `after` name the two models."""
    shares = [
        (f"{before} accuracy", found.float_accuracy),
        (f"{after} accuracy", found.int8_accuracy),
        ("Top-1 agreement", found.top1_agreement),
    ]
    rows = [(what, f"{share:.2%}") for what, share in shares if share is not None]
    errors = [(f"{before} mean error", found.float_mean_error), (f"{after} mean error", found.int8_mean_error)]
    rows += [(what, f"{error:.4g}") for what, error in errors if error is not None]
    table([f"On {found.samples:,} test samples", ">"], [*rows, ("Output SQNR", f"{found.output_sqnr_db:.1f} dB")])
    worst = sorted((layer for layer in found.layers if layer.loss_db > 0), key=lambda layer: -layer.loss_db)
    if not worst:
        return
    say()
    table(
        ["Layers that lose most", "Kind", ">Loss", ">SQNR after"],
        [(it.name, it.kind, f"{it.loss_db:.1f} dB", f"{it.sqnr_db:.1f} dB") for it in worst[:_WORST_LAYERS]],
    )


COMMANDS = [inspect, quantize]
