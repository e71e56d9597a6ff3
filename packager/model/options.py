"""A model's options: one record, whether they come from flags, from keyword arguments or from a recipe.

docs/extending.md has the steps for a new one.
"""

# ruff: noqa: RUF009  (_option makes a dataclass field)

import dataclasses
import difflib
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

from packager.arguments import PathLike, as_path, as_switch, as_text
from packager.errors import InputError
from packager.graph.model import Shape
from packager.model.columns import Columns
from packager.model.preprocessing import Preprocessing
from packager.model.samples import Labels, SamplesLike, listed_labels
from packager.quantize.findings import Activations
from packager.samples.pixels import parse_image_scale
from packager.samples.scoring import ScoreKind, ScoringOptions
from packager.stages.options import Decoder, StageOptions
from packager.target.sizes import parse_size
from packager.wording import series

if TYPE_CHECKING:
    from packager.audio.settings import FrontEnd

Optimize = Literal["speed", "ram", "flash"]
Size = int | str | None  # bytes, or text such as "64K"
LISTS_OF_NAMES = ("labels", "columns")  # the options that are either a file, or a list of what that file would hold


class SampleOptions(TypedDict, total=False):
    """Those that say how samples are read and run. They may change from call to call, since they change no plan."""

    image_scale: str | None
    labels: Labels
    scored_output: str | int | None
    score_kind: ScoreKind | None
    keep_state: bool | None


class Options(SampleOptions, total=False):
    """The keyword arguments of every function that takes a model. None means that one was not given."""

    architecture: PathLike | None
    input_shape: str | Sequence[str] | Sequence[int] | None
    input_shapes: Mapping[str | int, Sequence[int]] | None
    array: str | None
    signature: str | None
    columns: Columns
    image_mean: Sequence[float] | float | str | None
    image_std: Sequence[float] | float | str | None
    bgr: bool | None
    calibration: SamplesLike | None
    activations: Activations | None
    shrink: bool | None
    front_end: str | Mapping[str, object] | None
    decode: Decoder | None
    min_score: float | None
    max_overlap: float | None
    max_objects: int | None
    hop: int | None
    features: int | None
    integer_io: bool | None
    feed_rows: bool | None
    name: str | None
    ram: Size
    flash: Size
    optimize: Optimize | None
    keep_input: bool | None
    replace: bool | None
    romfs: bool | None
    drop_labels: bool | None


def as_size(value: object, what: str) -> int:
    return parse_size(str(value))


def _as_given(value: object, what: str) -> object:
    """For values that only their reader can judge, such as samples."""
    return value


def _as_front_end(value: object, what: str) -> "FrontEnd":
    from packager.audio.parsing import as_front_end

    return as_front_end(value, what)


def _one_of(literal: Any, remark: str = "") -> Callable[[object, str], str]:
    """A check for the choices of a `Literal`, in any letter case."""
    choices = get_args(literal)

    def check(value: object, what: str) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise InputError(f"{what} is {series(map(repr, choices), 'or')}, not {value!r:.40}. {remark}".rstrip())
        return value.lower()

    return check


def _as_share(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{what} is a number from 0 to 1, not {value!r:.40}.")
    return float(value)


def _as_count(value: Any, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{what} is a whole number from 1 up, not {value!r:.40}.")
    return int(value)


def _as_numbers(value: Any, what: str) -> tuple[float, ...]:
    """From one number, a list, or text as the flag takes it."""
    parts = re.findall(r"[^\s,()\[\]]+", value) if isinstance(value, str) else value
    try:
        numbers = tuple(map(float, parts if isinstance(parts, Iterable) else [parts]))
    except (TypeError, ValueError):
        numbers = ()
    if not numbers or not all(map(math.isfinite, numbers)):
        raise InputError(f"{what} has a number for each channel, as in [0.485, 0.456, 0.406], not {value!r:.40}.")
    return numbers


def _as_positive_numbers(value: Any, what: str) -> tuple[float, ...]:
    numbers = _as_numbers(value, what)
    if min(numbers) <= 0:
        raise InputError(f"Pixels are divided by {what}, so it must be above 0, and not {min(numbers):g}.")
    return numbers


def _as_image_scale(value: object, what: str) -> str:
    if isinstance(value, list | tuple) and len(value) == 2:
        return f"{value[0]}..{value[1]}"
    if not isinstance(value, str):
        raise InputError(f'Give {what} as what black and white were in training, such as "0..1", not as {value!r:.40}.')
    return value


def _is_shape(value: object) -> bool:
    return isinstance(value, Iterable) and all(isinstance(size, Integral) for size in value)


def _as_shapes(value: Any, what: str) -> dict[str | int, Shape]:
    """Shapes by input name or number: from a mapping, from one shape, or from text as the flag takes it."""
    if isinstance(value, str):
        value = [value]
    if isinstance(value, list | tuple) and all(isinstance(text, str) for text in value):
        return dict(_named_shape(position, text) for position, text in enumerate(value))
    if not isinstance(value, Mapping):
        value = {0: value}
    if not all(_is_shape(shape) for shape in value.values()):
        raise InputError(f"{what} maps an input's name or number to whole numbers, as in {{0: (1, 96, 96, 3)}}.")
    return {_input_key(key): tuple(map(int, shape)) for key, shape in value.items()}


def _named_shape(position: int, text: str) -> tuple[str | int, Shape]:
    name, _, shape = text.rpartition("=")
    if not re.fullmatch(r"[(\[ ]*\d+([ ,xX]+\d+)*[,)\] ]*", shape):
        raise InputError(f"{text!r} is no shape for --input-shape. Write 1,96,96,3 or NAME=1,96,96,3.")
    sizes = tuple(int(size) for size in re.findall(r"\d+", shape))
    return _input_key(name or position), sizes


def _input_key(key: str | int) -> str | int:
    return int(key) if isinstance(key, str) and key.isdecimal() else key


Phase = Literal["reading", "quantizing", "using"]  # of opening a model, in their order


def _option(default: Any, check: Callable[[Any, str], object], phase: Phase, names_files: bool = False) -> Any:
    """`phase` is the first one that the option changes. With `names_files`, a recipe gives it as paths."""
    return dataclasses.field(default=default, metadata={"check": check, "phase": phase, "names_files": names_files})


@dataclass(frozen=True, eq=False)
class ModelOptions:
    """Checked values. docs/recipes.md says what each means."""

    architecture: Path | None = _option(None, as_path, "reading", names_files=True)
    input_shape: Mapping[str | int, Shape] | None = _option(None, _as_shapes, "reading")
    array: str | None = _option(None, as_text, "reading")
    signature: str | None = _option(None, as_text, "reading")
    columns: Columns = _option(None, _as_given, "reading", names_files=True)
    image_mean: tuple[float, ...] | None = _option(None, _as_numbers, "reading")
    image_std: tuple[float, ...] | None = _option(None, _as_positive_numbers, "reading")
    bgr: bool = _option(False, as_switch, "reading")
    calibration: SamplesLike | None = _option(None, _as_given, "quantizing", names_files=True)
    activations: Activations = _option("auto", _one_of(Activations), "quantizing")
    shrink: bool = _option(False, as_switch, "quantizing")
    front_end: "FrontEnd | None" = _option(None, _as_front_end, "quantizing")
    hop: int | None = _option(None, _as_count, "quantizing")  # it says how recordings are cut
    features: int | None = _option(None, _as_count, "quantizing")
    integer_io: bool = _option(False, as_switch, "using")
    feed_rows: bool = _option(False, as_switch, "using")
    image_scale: str | None = _option(None, _as_image_scale, "using")
    labels: Labels = _option(None, _as_given, "using", names_files=True)
    scored_output: str | int | None = _option(None, _as_given, "using")
    score_kind: ScoreKind | None = _option(None, _as_given, "using")
    keep_state: bool | None = _option(None, as_switch, "using")
    decode: Decoder | None = _option(None, _one_of(Decoder, "An SSD model needs none."), "using")
    min_score: float | None = _option(None, _as_share, "using")
    max_overlap: float | None = _option(None, _as_share, "using")
    max_objects: int | None = _option(None, _as_count, "using")
    name: str | None = _option(None, as_text, "using")
    ram: int | None = _option(None, as_size, "using")
    flash: int | None = _option(None, as_size, "using")
    optimize: Optimize = _option("speed", _one_of(Optimize), "using")
    keep_input: bool = _option(False, as_switch, "using")
    replace: bool = _option(False, as_switch, "using")
    romfs: bool = _option(False, as_switch, "using")
    drop_labels: bool = _option(False, as_switch, "using")

    def __post_init__(self) -> None:
        if self.feed_rows and self.keep_input:
            raise InputError("--feed-rows never holds the whole input, and --keep-input keeps it. Give one of them.")

    def overruled_by(self, given: Mapping[str, object]) -> "ModelOptions":
        """These options, with each given value in place of its own. None changes nothing."""
        changes: dict[str, Any] = {}
        for key, value in given.items():
            field = option_field(key)
            if value is not None:
                changes[field.name] = field.metadata["check"](value, key)
        return dataclasses.replace(self, **changes)

    def must_repeat(self, phase: Phase, given: Mapping[str, object]) -> bool:
        """Whether a model that was made with these options goes through that phase again, for the given ones.

        A file or an array always counts as new, since it may have changed while its name has not.
        """
        later = self.overruled_by(given)
        fields = [option_field(key) for key, value in given.items() if value is not None]
        return any(
            field.metadata["names_files"] or getattr(later, field.name) != getattr(self, field.name)
            for field in fields
            if field.metadata["phase"] == phase
        )

    @property
    def stages(self) -> StageOptions:
        return StageOptions(
            labels=listed_labels(self.labels),
            image_scale=None if self.image_scale is None else parse_image_scale(self.image_scale),
            scoring=self.scoring,
            decode=self.decode,
            min_score=self.min_score,
            max_overlap=self.max_overlap,
            max_objects=self.max_objects,
            integer_io=self.integer_io,
            feed_rows=self.feed_rows,
            front_end=self.front_end,
            hop=self.hop,
            features=self.features,
            keep_state=self.keep_state if self.hop or self.front_end else None,
        )

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(bgr=self.bgr, mean=self.image_mean, std=self.image_std)

    @property
    def scoring(self) -> ScoringOptions:
        return ScoringOptions(self.scored_output, self.score_kind)

    @property
    def files(self) -> list[Path]:
        """The files and folders that these options name."""
        paths = []
        for field in dataclasses.fields(self):
            if field.metadata["names_files"]:
                value = getattr(self, field.name)
                is_list_of_paths = isinstance(value, list | tuple) and field.name not in LISTS_OF_NAMES
                values = value if is_list_of_paths else [value]
                paths += [Path(each) for each in values if isinstance(each, str | os.PathLike)]
        return paths


_FIELDS = {field.name: field for field in dataclasses.fields(ModelOptions)}
_FIELDS["input_shapes"] = _FIELDS["input_shape"]  # the plural reads better for a model with several inputs


def option_field(key: str, other_keys: Sequence[str] = ()) -> dataclasses.Field[Any]:
    """`other_keys` are no options, but stand beside them, so a misspelt key may mean one of those."""
    if key not in _FIELDS:
        near = difflib.get_close_matches(key, [*_FIELDS, *other_keys], n=1)
        remedy = f"Did you mean {near[0]}?" if near else f"The options are {', '.join(_FIELDS)}."
        raise InputError(f"A model has no option {key!r}. {remedy}")
    return _FIELDS[key]
