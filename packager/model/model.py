"""A model with its options: what every job starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packager.arguments import PathLike, as_path
from packager.errors import InputError
from packager.formats.model_file import ReadOptions
from packager.graph.meaning import WHITE, ImageScale, Reading
from packager.graph.model import Graph
from packager.image.reader import Image
from packager.model.columns import column_names
from packager.model.options import ModelOptions
from packager.model.quantizing import as_int8_model, quantized, quantized_by_training
from packager.model.recipe import Recipe, is_recipe, read_recipe, recipe_beside
from packager.model.samples import SamplesLike, class_names, features_recorded_in
from packager.model.source import Source, TensorInfo, open_source, tensor_info
from packager.progress import Progress, silent
from packager.quantize.findings import RaisedPrecision, Shrunk
from packager.reference.answers import answer_of
from packager.stream.windows import AmbiguousWindow


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `load` or `quantize`."""

    original: Source  # as its file holds it
    source: Source  # as it will run: with its stages, and quantized where the options have calibration samples
    options: ModelOptions
    recipe: Recipe | None
    warnings: tuple[str, ...] = ()  # of options that the calibration's labels show to be wrong
    is_from_quantize: bool = False  # so its caller holds the integer model itself, whatever options it gets later

    def __repr__(self) -> str:
        return f"<Model {self.name!r}>"

    @property
    def name(self) -> str:
        """The one in the options, or else the file's name without its suffix."""
        return self.options.name or self.source.name

    @property
    def inputs(self) -> list[TensorInfo]:
        return [tensor_info(tensor) for tensor in self.source.interface.inputs]

    @property
    def outputs(self) -> list[TensorInfo]:
        return [tensor_info(tensor) for tensor in self.source.interface.outputs]

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of its classes, or nothing."""
        return class_names(self.source, self.options.labels)

    @property
    def gives_classes(self) -> bool:
        """Whether `top` has an answer for it."""
        interface = self.source.interface
        return answer_of(interface.meaning, interface.outputs).reading is not Reading.VALUE

    @property
    def gives_objects(self) -> bool:
        return self.source.interface.meaning.objects is not None

    @property
    def target(self) -> str | None:
        """The board that its recipe names."""
        return self.recipe.target if self.recipe else None

    @property
    def unused_recipe(self) -> Path | None:
        """One that lies beside its file and names it, where the file was given in its place."""
        return None if self.recipe else recipe_beside(self.original.path)

    @property
    def is_float(self) -> bool:
        """Whether calibration samples could quantize it."""
        return self.source.is_float

    @property
    def raised(self) -> RaisedPrecision | None:
        """Where it has more precision than int8, which would lose its signal."""
        return self.source.quantized.raised if self.source.quantized else None

    @property
    def shrunk(self) -> Shrunk | None:
        """Its bits by layer and what they lose, once `shrink` has taken some away."""
        return self.source.shrunk

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the model was read or changed."""
        return [*self.source.notes, *self.warnings]

    @property
    def subject(self) -> Graph | Image:
        """What a verdict is about: a graph to plan, or the image that the user brought."""
        return self.source.image or self.source.graph

    @property
    def files(self) -> list[Path]:
        """All that it was made from."""
        recipe = [self.recipe.path] if self.recipe else []
        return [*recipe, self.source.path, *self.source.file.other_paths, *self.options.files]


ModelLike = Model | PathLike


def as_model(model: ModelLike, given: Mapping[str, object], progress: Progress = silent) -> Model:
    """The model, with the given options in place of its own or its recipe's."""
    if isinstance(model, Model):
        return _with_options(model, given, progress)
    path = as_path(model, "the model")
    recipe = read_recipe(path) if is_recipe(path) else None
    options = (recipe.options if recipe else ModelOptions()).overruled_by(given)
    original = _read(recipe.model if recipe else path, options)
    return _made(original, options, recipe, progress)


def _with_options(model: Model, given: Mapping[str, object], progress: Progress) -> Model:
    """Reading and quantizing take time, so they are done again only for options that change them."""
    options = model.options.overruled_by(given)
    if model.options.must_repeat("reading", given):
        original = _read(model.original.path, options)
    elif model.options.must_repeat("quantizing", given) or _scales_calibration_otherwise(model, options):
        original = model.original
    else:
        return with_same_network(model, options)
    remade = _made(original, options, model.recipe, progress)
    return as_integer_model(remade) if model.is_from_quantize else remade


def as_integer_model(model: Model) -> Model:
    """What `quantize` returns, for a model that has calibration samples or was trained for int8."""
    source = model.source
    if model.options.calibration is None:
        if not source.is_aware:
            raise InputError("Quantizing needs samples of the model's input. Give them with --calibration.")
        source = quantized_by_training(source)
    return replace(model, source=as_int8_model(source), is_from_quantize=True)


def with_same_network(model: Model, options: ModelOptions) -> Model:
    """Nothing is read or quantized again, so it stays the network that a board may hold."""
    source = model.source.with_stages(options.stages)
    options.preprocessing.require_suits(source.stages.image_scale)
    warnings = model.warnings
    if source.stages.labels != model.source.stages.labels:
        warnings = _warnings(model.original.with_stages(options.stages), options)
    return replace(model, source=source, options=options, warnings=warnings)


def _scales_calibration_otherwise(model: Model, options: ModelOptions) -> bool:
    """Whether a new --image-scale gives the calibration's pixels other values than the model was quantized for."""
    if options.calibration is None or options.image_scale == model.options.image_scale:
        return False
    scale = options.stages.image_scale
    before = model.source.stages.image_scale
    if before is None and scale and _may_have_had_pixels(model.source, scale):
        before = ImageScale(black=0, white=WHITE)  # they were taken as they are
    return before is not None and before != scale


def _may_have_had_pixels(calibrated: Source, scale: ImageScale) -> bool:
    """Floats within the scale's range are scaled already."""
    ranges = calibrated.quantized.input_ranges.values() if calibrated.quantized else ()
    has_integers = any("int" in name for name in calibrated.calibration_types)
    return has_integers or any(highest > scale.white for _, highest in ranges)


def _made(original: Source, options: ModelOptions, recipe: Recipe | None, progress: Progress) -> Model:
    staged = original.with_stages(options.stages)  # once, since it keeps the graph that it reads
    source = _as_it_runs(staged, options, progress)
    return Model(original, source, options, recipe, _warnings(staged, options))


def _warnings(staged: Source, options: ModelOptions) -> tuple[str, ...]:
    if options.calibration is None:
        return ()
    from packager.model.mistakes.calibration import calibration_warnings

    return tuple(calibration_warnings(staged, options.calibration, options.image_scale))


def _read(path: Path, options: ModelOptions) -> Source:
    reading = ReadOptions(
        architecture=options.architecture,
        input_shapes=dict(options.input_shape or {}),
        array=options.array,
        signature=options.signature,
    )
    source = open_source(path, reading)
    changing = [*options.preprocessing.flags, *(["--columns"] if options.columns else [])]
    if changing and source.image:
        raise InputError(f"{path} is a packed image, which {changing[0]} cannot change. Give the original model.")
    return replace(source, preprocessing=options.preprocessing, columns=column_names(options.columns))


def _as_it_runs(source: Source, options: ModelOptions, progress: Progress) -> Source:
    options.preprocessing.require_suits(source.stages.image_scale)
    if options.activations == "int16" and (options.calibration is None or not source.is_float):
        raise InputError("--activations int16 needs --calibration, and a float model that was not trained for int8.")
    if options.calibration is None:
        if options.shrink:
            raise InputError("--shrink chooses and fits the bits on samples. Give them with --calibration.")
        return source
    return quantized(
        source,
        options.calibration,
        image_scale=options.image_scale,
        activations=options.activations,
        shrink=options.shrink,
        progress=progress,
    )


def with_steps_of(model: Model, samples: SamplesLike) -> Model:
    """For a stream whose network does not show what a step is, the columns of its recordings say it."""
    if model.options.hop is None or model.source.image:
        return model
    try:
        model.source.graph  # noqa: B018  (making it shows whether it is ambiguous)
    except AmbiguousWindow:
        features = features_recorded_in(model.source, samples)
        if features is None:
            raise
        return as_model(model, {"features": features})
    return model
