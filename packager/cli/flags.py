"""Flags that several commands share. A model's flags reach a command as one object, and so do a port's."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from packager.cli.output import note, progress_bar, say

if TYPE_CHECKING:
    from packager.api import Board, Model

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(path_type=Path, readable=False)  # the library explains what is wrong with a file
TARGET_HELP = "The kind of board: a name from `mcupack targets`, or a TOML file."
SAMPLES_HELP = ".npy, .npz (input_0, ... or x), CSV, .wav, or a folder of pictures or recordings. May be repeated."


def _switch(name: str, text: str) -> Decorator:
    """It has no default, so that a recipe's value holds unless one of its two spellings is given."""
    return click.option(f"--{name}/--no-{name}", default=None, help=text)


# One flag for each field of ModelOptions.
MODEL_FLAGS: dict[str, Decorator] = {
    "architecture": click.option(
        "--architecture",
        type=FILE,
        help="For a file of Keras weights: the JSON file or the whole model that has their layers.",
    ),
    "input_shape": click.option(
        "--input-shape",
        multiple=True,
        metavar="[NAME=]SHAPE",
        help="The shape of an input whose size is left open, such as 1,96,96,3.",
    ),
    "array": click.option("--array", metavar="NAME", help="The array to read, where C source holds several models."),
    "signature": click.option(
        "--signature", metavar="NAME", help="The signature to read, where a .tflite model has several."
    ),
    "calibration": click.option(
        "--calibration",
        type=FILE,
        multiple=True,
        help=f"Real inputs, from which a float model is quantized to int8: {SAMPLES_HELP}",
    ),
    "activations": click.option(
        "--activations",
        type=click.Choice(["auto", "int8", "int16"], case_sensitive=False),
        help="The precision between layers. The default, auto, goes beyond int8 only where that loses the signal.",
    ),
    "shrink": _switch("shrink", "Give weights fewer bits, as far as the flash requires. It needs --calibration."),
    "front_end": click.option(
        "--front-end",
        metavar="NAME",
        help="Take sound, and turn it into the features that the model was trained on: "
        "micro-speech, micro-wake-word, mlperf-kws or mlperf-wakeword.",
    ),
    "hop": click.option(
        "--hop",
        type=int,
        metavar="N",
        help="Take sensor readings step by step, and give a result for every N new steps.",
    ),
    "features": click.option(
        "--features",
        type=int,
        metavar="N",
        help="The values in one step, such as 3 for an accelerometer, where the model does not show it.",
    ),
    "integer_io": _switch("integer-io", "Drop an integer model's float conversions at its inputs and outputs."),
    "feed_rows": _switch("feed-rows", "Take the input a few rows at a time, so that it is never whole in RAM."),
    "image_scale": click.option(
        "--image-scale",
        metavar="LOW..HIGH",
        help="Take pictures, whose pixels had this range in training, such as 0..1.",
    ),
    "image_mean": click.option(
        "--image-mean",
        metavar="R,G,B",
        help="The mean that training subtracted from the scaled pixels, as in Normalize.",
    ),
    "image_std": click.option("--image-std", metavar="R,G,B", help="The deviation that training then divided them by."),
    "bgr": _switch("bgr", "The model was trained with blue first, as OpenCV reads pictures."),
    "columns": click.option("--columns", type=FILE, help="A CSV file with the columns in the order of training."),
    "labels": click.option("--labels", type=FILE, help="A text file with one class name a line."),
    "scored_output": click.option(
        "--scored-output", metavar="NAME", help="The output that the samples' labels belong to, by name or number."
    ),
    "score_kind": click.option(
        "--score-kind",
        type=click.Choice(["logit", "probability", "value"], case_sensitive=False),
        help="What a single score is, where the model does not show it.",
    ),
    "decode": click.option(
        "--decode",
        type=click.Choice(["fomo", "yolo"], case_sensitive=False),
        help="Turn the outputs of this kind of detector into a list of objects.",
    ),
    "min_score": click.option("--min-score", type=float, help="The least score of an object, from 0 to 1."),
    "max_overlap": click.option("--max-overlap", type=float, help="For YOLO: how far boxes of a class may overlap."),
    "max_objects": click.option("--max-objects", type=int, help="The most objects in a result. The default is 20."),
    "keep_state": click.option(
        "--keep-state/--reset-state",
        default=None,
        help="Carry a model's state from one sample to the next, or not. By default, a streaming model keeps it.",
    ),
    "name": click.option("--name", help="The model's name. By default, its file's."),
    "ram": click.option("--ram", metavar="SIZE", help="The most RAM, such as 64K. On MicroPython, the free heap."),
    "flash": click.option("--flash", metavar="SIZE", help="The most flash, for the runtime and one image."),
    "optimize": click.option(
        "--optimize",
        type=click.Choice(["speed", "ram", "flash"], case_sensitive=False),
        help="What to aim for among the plans that fit. The default is speed.",
    ),
    "keep_input": _switch("keep-input", "Keep the input readable after a run. That can take more RAM."),
    "replace": _switch(
        "replace", "Let the model take the room of the one before it, which leaves none to fall back on."
    ),
    "romfs": _switch(
        "romfs", "On MicroPython, keep the weights in the read-only filesystem, even if it holds your files."
    ),
    "drop_labels": _switch("drop-labels", "Let a model without labels replace one that has them."),
}
READING = ("architecture", "input_shape", "array", "signature")
AS_TRAINED = ("image_scale", "image_mean", "image_std", "bgr", "columns", "labels")
PREPARING = (*READING, "calibration", "activations", "shrink", "front_end", "hop", "features", *AS_TRAINED)
SCORING = ("scored_output", "score_kind")
SAVING_RAM = ("integer_io", "feed_rows")
DECODING = ("decode", "min_score", "max_overlap", "max_objects")
BUDGET = ("ram", "flash", "optimize", "keep_input")
PLANNING = (*PREPARING, *SCORING, *DECODING, *SAVING_RAM, *BUDGET)
PLACING = ("replace", "romfs")


@dataclasses.dataclass(frozen=True)
class ModelFlags:
    path: Path
    given: dict[str, Any]  # only the flags that the user typed

    def load(self) -> "Model":
        """Quantized, where there are calibration samples."""
        from packager.api import load

        with progress_bar() as progress:
            return load(self.path, progress=progress, **self.given)

    def ready(self, samples: tuple[Path, ...] = ()) -> "Model":
        """Also checks that it can run, and passes its notes on. `samples` are those that it is about to run."""
        from packager.api import with_steps_of

        model = with_steps_of(self.load(), samples) if samples else self.load()
        if not self.given and (recipe := model.unused_recipe):
            note([f"Warning: The options in {recipe} are not used. Give {recipe} in place of {self.path} for those."])
        note(model.notes)
        return model

    def shrunk(self, model: "Model", target: str | None) -> "Model":
        """For a command that uses the model itself, and not only a job that plans it."""
        from packager.api import shrink

        with progress_bar() as progress:
            result = shrink(model, target, progress=progress)
        note(result.source.shrinking_notes)
        return result

    def warn_unused(self, reason: str, *names: str) -> None:
        """A recipe serves many commands, so only flags are warned of."""
        flags = [f"--{name.replace('_', '-')}" for name in names if name in self.given]
        note(f"Warning: {flag} has no effect {reason}." for flag in flags)


def model(*names: str) -> Decorator:
    """The MODEL argument and these of its flags, passed as `source`."""

    def gather(values: dict[str, Any]) -> ModelFlags:
        return ModelFlags(values.pop("model"), _given(values, names))

    return _grouped("source", gather, click.argument("model", type=FILE), *(MODEL_FLAGS[name] for name in names))


def models(*names: str) -> Decorator:
    """One or more MODEL arguments, passed as `sources`. A flag holds for all, but --name is given once for each."""
    shared = [name for name in names if name != "name"]
    options = [MODEL_FLAGS[name] for name in shared]
    if "name" in names:
        options.append(click.option("--name", multiple=True, help="Each model's name. By default, its file's."))

    def gather(values: dict[str, Any]) -> list[ModelFlags]:
        given = _given(values, shared)
        paths = values.pop("model")
        model_names = values.pop("name", ())
        if not model_names:
            return [ModelFlags(path, given) for path in paths]
        if len(model_names) != len(paths):
            raise click.UsageError("Give --name once for each model, in their order.")
        return [ModelFlags(path, given | {"name": name}) for path, name in zip(paths, model_names, strict=True)]

    return _grouped("sources", gather, click.argument("model", type=FILE, nargs=-1, required=True), *options)


def _given(values: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Takes these flags out of a command's arguments, and returns those that the user typed."""
    flags = {name: values.pop(name) for name in names}
    return {name: value for name, value in flags.items() if value not in (None, ())}


@dataclasses.dataclass(frozen=True)
class PortFlags:
    port: str | None
    target: str | None
    baud: int
    dtr: bool | None
    rts: bool | None
    trace: bool

    @property
    def is_emulated(self) -> bool:
        return self.port == "emu"

    @contextmanager
    def connected(self, model: "Model | None" = None) -> Iterator["Board"]:
        """The model's options shape an emulated board, and its recipe may name the target."""
        from packager.api import connect

        assert self.port is not None
        settings: dict[str, Any] = {"target": self.target, "baud": self.baud, "dtr": self.dtr, "rts": self.rts}
        if self.trace:
            settings["trace"] = functools.partial(say, err=True)
        if model:
            settings.update(target=self.target or model.target, ram=model.options.ram, romfs=model.options.romfs)
        with connect(self.port, **settings) as board:
            note(board.notes)
            yield board


class _PortName(click.types.StringParamType):
    def get_missing_message(self, param: click.Parameter, ctx: click.Context | None) -> str:
        return "`mcupack ports` lists the serial ports, and --port emu is an emulated board."


def port(required: bool = True) -> Decorator:
    """--port and the flags that go with it, passed as `line`."""

    def gather(values: dict[str, Any]) -> PortFlags:
        return PortFlags(**{field.name: values.pop(field.name) for field in dataclasses.fields(PortFlags)})

    return _grouped(
        "line",
        gather,
        click.option(
            "--port",
            type=_PortName(),
            required=required,
            metavar="PORT",
            help="A serial port from `mcupack ports`, a pyserial URL, or emu for an emulated board.",
        ),
        click.option("--target", metavar="BOARD", help=f"{TARGET_HELP} By default, what the board says."),
        click.option(
            "--baud",
            type=click.IntRange(min=1),
            metavar="N",
            default=115200,
            help="Bits a second. The default is 115200.",
        ),
        click.option("--dtr/--no-dtr", default=None, help="Hold the DTR line on or off. Some boards reset by it."),
        click.option("--rts/--no-rts", default=None, help="Hold the RTS line on or off. Some boards reset by it."),
        click.option("--trace", is_flag=True, help="Show the bytes on the wire."),
    )


def _grouped(name: str, gather: Callable[[dict[str, Any]], object], *flags: Decorator) -> Decorator:
    """Adds flags to a command. `gather` takes their values out of its arguments, and makes the one argument `name`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(**values: Any) -> Any:
            values[name] = gather(values)
            return function(**values)

        decorated: Callable[..., Any] = wrapper
        for flag in reversed(flags):
            decorated = flag(decorated)
        return decorated

    return decorate


def output(text: str) -> Decorator:
    return click.option("-o", "--output", type=FILE, required=True, help=text)


def target(default: str = "", required: bool = False) -> Decorator:
    return click.option("--target", metavar="BOARD", required=required, help=f"{TARGET_HELP} {default}".strip())
